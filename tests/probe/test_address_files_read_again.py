"""A command may plan many probes with the same address files."""

import os

from twinrun.probe.places.address_files import read_addresses


def test_an_unchanged_file_is_parsed_once(tmp_path):
    file = tmp_path / "names.txt"
    file.write_text("Roll 0x401000\n")
    assert read_addresses([file]) is read_addresses([file])


def test_a_change_is_seen_although_the_size_and_the_time_stay(tmp_path):
    file = tmp_path / "names.txt"
    file.write_text("Roll 0x401000\n")
    before = file.stat()
    assert read_addresses([file])["Roll"].value == 0x401000
    file.write_text("Roll 0x402000\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_addresses([file])["Roll"].value == 0x402000
