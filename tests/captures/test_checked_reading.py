"""A capture's files are checked against their hashes before their values are shown or replayed."""

import shutil
from collections import Counter

import pytest

import twinrun
from twinrun.captures.events import read_events
from twinrun.captures.log import EventLog
from twinrun.compare.captures import compare_outputs
from twinrun.errors import UsageError
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.runner import digests
from twinrun.running.pins import bind_pins

SOURCE = 'int seed(int value) { return value; } int main(void) { printf("%d", seed(getpid())); }'
PROBE = "hooks: {seed: {at: seed, fields: {seed: arg0}, pin: seed}}"


@pytest.fixture
def capture(lab):
    return twinrun.run(lab.probe(PROBE, SOURCE)).capture


def flip_a_bit(capture, pattern):
    (path,) = capture.folder.glob(pattern)
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("pattern", ["events/*entry.bin", "events/notes*", "outputs/stdout"])
def test_every_reader_refuses_a_capture_with_one_changed_bit(lab, capture, pattern):
    whole, folder = shutil.copytree(capture.folder, "whole"), capture.folder
    flip_a_bit(capture, pattern)
    for read in (
        lambda: list(twinrun.events(folder)),
        lambda: twinrun.diff(whole, folder),
        lambda: twinrun.export_document(folder),
        lambda: twinrun.ledger(folder),
        lambda: twinrun.mask([whole, folder]),
        lambda: twinrun.open_reference(folder),
        lambda: twinrun.run("probe.yaml", pin_from=folder),
        lambda: twinrun.check("probe.yaml", pin_from=folder),
    ):
        with pytest.raises(UsageError, match=r"is damaged: .* has been changed"):
            read()
    assert lab.cli("show", folder, "--jsonl", status=2).stdout == ""


def test_the_check_lies_beneath_every_command_where_a_file_is_read(capture):
    flip_a_bit(capture, "events/*entry.bin")
    flip_a_bit(capture, "outputs/stdout")
    opened = twinrun.open_capture(capture.folder)
    with pytest.raises(UsageError, match=r"entry\.bin has been changed"):
        list(read_events(EventLog(opened), None))
    with pytest.raises(UsageError, match="stdout has been changed"):
        opened.output("stdout")


def test_a_changed_output_of_a_stored_run_is_named_and_not_quoted(capture):
    fresh = twinrun.run("probe.yaml").capture
    capture.output("stdout").write_text("forged")
    found = compare_outputs(twinrun.open_capture(capture.folder), fresh)
    assert "forged" not in repr(found)
    assert "stdout has been changed" in found.notes[0]


def test_a_damaged_run_in_the_history_does_not_stop_a_check(lab):
    probe = lab.probe(PROBE, SOURCE)
    for each in twinrun.check(probe, runs=2).captures:
        for path in [*each.folder.glob("events/*"), *each.folder.glob("outputs/*")]:
            path.write_text("forged")
    assert twinrun.check(probe, runs=2).verdict == "reproducible-when-pinned"


def test_a_diff_hashes_each_file_once(capture, monkeypatch):
    other, hashed, digest = twinrun.run("probe.yaml").capture, [], digests.digest
    monkeypatch.setattr(digests, "digest", lambda path: hashed.append(path) or digest(path))
    assert not twinrun.diff(capture.folder, other.folder).equal
    assert Counter(hashed) == {each.folder / name: 1 for each in (capture, other) for name in each.run.files}


def test_pins_that_replay_one_capture_hash_its_files_once(lab, monkeypatch):
    source = (
        'int a(int x) { return x; } int b(int x) { return x; } int main(void) { printf("%d", a(1) + b(2)); }'
    )
    hooks = "hooks: {a: {at: a, fields: {x: arg0}, pin: PIN}, b: {at: b, fields: {x: arg0}, pin: PIN}}"
    logged = twinrun.run(lab.probe(hooks.replace("PIN", "x"), source)).capture
    probe = lab.probe(hooks.replace("PIN", f"{{field: x, from: {logged.folder}}}"), source)
    plan, hashed, digest = make_plan(load_probe(probe)), [], digests.digest
    monkeypatch.setattr(digests, "digest", lambda path: hashed.append(path) or digest(path))
    assert set(bind_pins(plan).origin.sources.values()) == {logged.folder.name}
    assert list(Counter(hashed).values()) == [1] * len(logged.run.files)


def test_a_capture_without_its_private_folder_is_still_read(capture):
    shutil.rmtree(capture.folder / "private", ignore_errors=True)
    assert [each.hook for each in twinrun.events(capture.folder)] == ["seed"]
