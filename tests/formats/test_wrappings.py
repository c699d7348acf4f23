"""Comparing and scoring files through compressions, archives, headers and UTF-16."""

import bz2
import gzip
import io
import json
import lzma
import random
import shutil
import tarfile
import zipfile
import zlib

import lz4.block
import lz4.frame
import pytest
import pyzstd
from hypothesis import given, settings
from hypothesis import strategies as st

import twinrun
from support.programs import CONFIGS, needs
from twinrun.captures.left_out import Rules, kept_of
from twinrun.compare.files import Difference, compare_contents, read_leaves
from twinrun.compare.score import score_contents
from twinrun.errors import UsageError
from twinrun.formats import room
from twinrun.formats.wrapping import MAX_DEPTH, MAX_HEADER, Content, read_content


def zipped(members, method=zipfile.ZIP_DEFLATED, year=2000):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name, (year, 1, 1, 0, 0, 0)), content, method)
    return buffer.getvalue()


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def legacy_lz4(data):
    blocks = [
        lz4.block.compress(data[at : at + (8 << 20)], store_size=False) for at in range(0, len(data), 8 << 20)
    ]
    return bytes.fromhex("02214c18") + b"".join(len(block).to_bytes(4, "little") + block for block in blocks)


STREAMS = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "xz": lambda data: lzma.compress(data, preset=0),
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE, preset=0),
    "bzip2": bz2.compress,
    "zstd": pyzstd.compress,
    "lz4": lz4.frame.compress,
    "legacy lz4": legacy_lz4,
    "zlib": zlib.compress,
}
ARCHIVES = {
    "zip": lambda data: zipped({"same": b"1", "map/units": data}),
    "zip behind a header": lambda data: b"SAV0102\n" + zipped({"map/units": data}),
    "tar.xz": lambda data: STREAMS["xz"](tarred([("map/units", data)])),
    "gzip in zip": lambda data: zipped({"map/units": STREAMS["gzip"](data)}),
}
WRAPPINGS = {
    **STREAMS,
    **ARCHIVES,
    **{
        f"{name} behind a header": lambda data, pack=pack: b"SAVE\1\0" + pack(data)
        for name, pack in STREAMS.items()
    },
    **{name: lambda data, name=name: data.decode().encode(name) for name in ("utf-16", "utf-16-le")},
    "utf-16-be": lambda data: f"\ufeff{data.decode()}".encode("utf-16-be"),
}


def content(data):
    return Content.unwrapped("file", data)


def diff(a, b):
    return compare_contents(content(a), content(b))


def units(word):
    return f"first unit\nsecond=é\nthird={word}\n".encode()


@pytest.mark.parametrize("name", WRAPPINGS)
def test_the_changed_line_is_named_and_scored_through_every_wrapping(name):
    wrap, member = WRAPPINGS[name], "map/units:" if name in ARCHIVES else ""
    a, b = wrap(units("alpha")), wrap(units("omega"))
    assert diff(a, b).differences == (Difference(f"{member}line 3", "third=alpha", "third=omega"),)
    score = score_contents(content(a), content(b), content(wrap(b"other unit\n" + units("omega"))))
    assert (score.baseline, score.closed, score.remaining_leaves) == (2, 1, (f"{member}line 3",))


@pytest.mark.parametrize("name", STREAMS)
def test_streams_that_follow_each_other_are_one_and_what_comes_after_them_is_compared(name):
    pack, noise = STREAMS[name], random.Random(1).randbytes(150_000)
    assert content(pack(noise) + pack(b"end") + b"CRC").parts == {"": noise + b"end", "(trailer)": b"CRC"}


@pytest.mark.parametrize(
    ("a", "b", "path"),
    [
        (b"OTTX\1" + zlib.compress(b"x"), b"OTTX\2" + zlib.compress(b"x"), "(header):bytes 0x4-0x4"),
        (b"OTTX\1" + zlib.compress(b"x"), zlib.compress(b"x"), "(header)"),
        (zipped({"a": b"x"}) + b"1", zipped({"a": b"x"}) + b"2", "(trailer):bytes 0x0-0x0"),
        (zipped({"a": b"x"}), zipped({"a": b"x", "empty": b""}), "empty"),
        (zipped({"a": b"x"}), b"x", "bytes 0x0-0x66"),
        (tarred([("a", b"1"), ("a", b"2")]), tarred([("a", b"3"), ("a", b"2")]), "a:line 1"),
        ("a b\n".encode("utf-16"), b"a b\n", "(encoding)"),
    ],
    ids=["header", "no header", "trailer", "member", "no archive", "namesakes", "encoding"],
)
def test_nothing_but_the_packing_counts_as_wrapping(a, b, path):
    assert [found.path for found in diff(a, b).differences] == [path]


@pytest.mark.parametrize("size", [8 << 20, (16 << 20) + 1])
def test_the_older_lz4_format_may_have_several_blocks_and_end_with_a_full_one(size):
    stored = legacy_lz4(bytes(size))
    assert content(stored).parts == {"": bytes(size)}
    with pytest.raises(UsageError, match="truncated"):
        content(stored[:-1])


def test_what_lies_between_the_members_of_a_zip_is_compared():
    def with_gap(gap):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("a", b"x")
            archive.start_dir += buffer.write(gap)
            archive.writestr("b", b"y")
        return buffer.getvalue()

    assert [found.path for found in diff(with_gap(b"1"), with_gap(b"2")).differences] == [
        "(unlisted):bytes 0x0-0x0"
    ]


def test_a_zip_that_was_written_as_a_stream_has_only_its_members():
    class Pipe(io.BytesIO):
        def seek(self, *where):
            raise OSError

    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        archive.writestr("a", b"x")
        with archive.open("b", "w", force_zip64=True) as member:
            member.write(b"y")
    assert content(pipe.getvalue()).parts == {"a": b"x", "b": b"y"}


def test_the_kinds_of_member_in_a_tar_do_not_pass_for_each_other():
    def one(kind, data=b"", link=""):
        entry = tarfile.TarInfo("a")
        entry.type, entry.size, entry.linkname = kind, len(data), link
        return entry.tobuf() + data.ljust(2048, b"\0")

    archives = [
        *(one(kind) for kind in (tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.FIFOTYPE)),
        *(one(kind, link="b") for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE)),
        *(one(b"Z", data) for data in (b"b", b"c")),
    ]
    assert len({tuple(content(archive).parts.items()) for archive in archives}) == len(archives)


def test_files_that_are_only_packed_differently_are_still_unequal():
    found = diff(zipped({"a": b"x"}), zipped({"a": b"x"}, zipfile.ZIP_STORED, 2001))
    assert (found.equal, found.differences) == (False, ())
    assert found.notes == ("Only the zip wrapping differs; the contents are identical.",)


def test_leaves_are_read_left_out_and_marked_as_copied_inside_members(tmp_path):
    def save(name, **state):
        (tmp_path / name).write_bytes(zipped({"state.json": json.dumps(state), "../map": b"\0\1"}))
        return tmp_path / name

    a, b = save("a", gold=1, date=1, turn=1), save("b", gold=1, date=2, turn=1)
    assert read_leaves(b, "/date") == {"state.json:/date": 2}
    kept = [
        kept_of(file, Rules((), ("/date",))).content.stored
        for file in (a, b, save("c", gold=2, date=1, turn=1))
    ]
    assert kept[0] == kept[1] != kept[2]
    score = score_contents(read_content(a), read_content(b), copied=["/date"])
    assert (score.remaining, score.copied.remaining) == (0, 1)
    assert score_contents(read_content(a), content(zipped({"../map": b"\0\2"}))).remaining >= 4
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c"]


def test_an_archive_that_cannot_be_opened_is_compared_as_bytes_with_the_cause():
    whole = zipped({"a": b"x" * 99})
    assert "is damaged or cut short" in diff(whole, whole[:-30]).notes[0]
    assert "method other than deflate" in diff(whole, zipped({"a": b"x"}, zipfile.ZIP_BZIP2)).notes[0]
    encrypted = bytearray(whole)
    encrypted[whole.index(b"PK\1\2") + 8] |= 1
    assert "is encrypted" in diff(whole, bytes(encrypted)).notes[0]
    cut = zipped({"a": STREAMS["gzip"](b"x" * 99)[:-3]})
    assert "gzip stream in file:a is damaged" in diff(whole, cut).notes[0]


def test_differences_are_listed_and_counted_up_to_their_limits_over_all_members():
    a, b = (zipped({name: "".join(f"{side}{n}\n" for n in range(7_000)) for name in "xyz"}) for side in "ab")
    found = diff(a, b)
    assert (len(found.differences), found.total) == (1_000, 20_000)
    assert "counting stopped" in found.notes[-1]


@pytest.mark.parametrize("name", ["gzip", "xz", "bzip2", "zstd", "lz4"])
def test_a_stream_that_is_cut_short_is_refused(name):
    with pytest.raises(UsageError, match=f"truncated: its {name} stream"):
        content(STREAMS[name](units("alpha"))[:-3])


@pytest.mark.parametrize("name", [name for name in WRAPPINGS if not name.startswith("utf")])
def test_no_wrapping_inflates_past_the_limit(name, monkeypatch):
    monkeypatch.setattr(room, "MAX_BYTES", 1 << 20)
    assert len(max(content(WRAPPINGS[name](b"a" * 1_000_000)).parts.values(), key=len)) == 1_000_000
    with pytest.raises(UsageError, match="inflates to more than 1 MiB"):
        content(WRAPPINGS[name](b"a" * ((1 << 20) + 1)))


def test_members_share_the_limit_and_their_number_has_one(monkeypatch):
    with pytest.raises(UsageError, match="more than 50,000 members"):
        content(zipped({"a": b""}) + b"PK\1\2" * room.MAX_PIECES)
    monkeypatch.setattr(room, "MAX_BYTES", 1 << 20)
    with pytest.raises(UsageError, match="inflates to more"):
        content(zipped({name: STREAMS["xz"](bytes(400_000)) for name in "abc"}))


def test_text_that_only_looks_like_the_start_of_a_stream_counts_against_no_limit(monkeypatch):
    monkeypatch.setattr(room, "MAX_PIECES", 10)
    members = dict.fromkeys("abc", b"y = x^2\n" * 20)
    assert content(zipped(members)).parts == members
    with pytest.raises(UsageError, match="more than 10 members or streams"):
        content(STREAMS["gzip"](b"x") * 11)


def test_headers_and_layers_are_looked_through_up_to_their_limits():
    for size, is_opened in ((MAX_HEADER, True), (MAX_HEADER + 1, False)):
        assert (content(bytes(size) + lzma.compress(b"x")).inflated == b"x") == is_opened
        assert (content(b"SAVE" + lzma.compress(b"x") + bytes(size)).inflated == b"x") == is_opened
    data = b"x"
    for layers in range(1, MAX_DEPTH + 2):
        data = bz2.compress(data)
        assert (content(data).inflated == b"x") == (layers <= MAX_DEPTH)


@settings(max_examples=400)
@given(st.sampled_from(sorted(WRAPPINGS)), st.randoms(use_true_random=True))
def test_a_damaged_file_is_explained_or_refused_and_never_equal(name, chance):
    whole = WRAPPINGS[name](units("alpha"))
    damaged = bytearray(whole)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(damaged))
        damaged[at : at + chance.choice([1, 1, 1, 4])] = chance.choice([b"\xff", b"\0", chance.randbytes(1)])
    try:
        found = diff(whole, bytes(damaged))
    except UsageError:
        return
    assert found.equal == (whole == damaged)
    assert found.differences or content(whole).parts == content(bytes(damaged)).parts


def test_one_changed_bit_in_a_real_save_of_openttd_is_one_byte(lab):
    needs("/usr/games/openttd", "openttd")
    shutil.copytree(CONFIGS / "openttd", "openttd")
    config = lab.folder / "openttd/openttd.cfg"
    config.write_text(config.read_text().replace("savegame_format = none", "savegame_format = lzma"))
    capture = twinrun.run("openttd/game.yaml", arm="bare", variables={"ticks": "1"}).capture
    save = capture.output("save/autosave/exit.sav")
    stored = save.read_bytes()
    body = bytearray(lzma.decompress(stored[8:]))
    body[0x9000] ^= 1
    (lab.folder / "changed.sav").write_bytes(stored[:8] + lzma.compress(body, preset=0))
    found = lab.json("diff", save, "changed.sav", status=1)
    assert [place["path"] for place in found["differences"]] == ["bytes 0x9000-0x9000"]
