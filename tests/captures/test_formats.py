"""Captures that releases wrote stay in the repository, and must go on reading as they did.

Release 0.2.0 took format-1-rich on the stand-in, with walks, a generator, a watchpoint, a `call` and a keyed pin.
format-1-rich.json has what that release made of it: its ledger, its export, and each hook's first and last event.
"""

import json
from pathlib import Path

import pytest

import twinrun
from twinrun.captures.capture import FORMAT
from twinrun.captures.faults import faults
from twinrun.captures.values import Gap

HERE = Path(__file__).parent
RICH = HERE / "format-1-rich"
FORMAT_2 = HERE / "format-2"
AS_RELEASED = json.loads((HERE / "format-1-rich.json").read_bytes())


def without_added_keys(found, released):
    """Return JSON with only those keys that the released JSON has in the same place."""
    if isinstance(found, dict) and isinstance(released, dict):
        return {key: without_added_keys(found[key], released[key]) for key in found if key in released}
    if isinstance(found, list) and isinstance(released, list) and len(found) == len(released):
        return list(map(without_added_keys, found, released))
    return found


@pytest.mark.parametrize("folder", [RICH, FORMAT_2], ids=lambda folder: folder.name)
def test_a_stored_capture_is_whole_sound_and_equal_to_itself(folder):
    assert (twinrun.verify(folder), faults(twinrun.open_capture(folder))) == ([], [])
    assert twinrun.diff(folder, folder).differences == ()


@pytest.mark.parametrize(("command", "options"), [("ledger", ["--json"]), ("export", [])])
def test_a_command_makes_of_format_1_what_its_release_did(lab, command, options):
    found = json.loads(lab.cli(command, RICH, *options).stdout)
    assert without_added_keys(found, AS_RELEASED[command]) == AS_RELEASED[command]


@pytest.mark.parametrize("hook", AS_RELEASED["events"])
def test_the_events_of_format_1_are_those_that_its_release_showed(hook):
    events = [event.as_json() for event in twinrun.events(RICH, [hook])]
    found = {"count": len(events), "first": events[0], "last": events[-1]}
    assert without_added_keys(found, AS_RELEASED["events"][hook]) == AS_RELEASED["events"][hook]


def test_a_capture_of_format_2_opens_with_its_shapes_processes_and_left_calls():
    capture = twinrun.open_capture(FORMAT_2)
    assert capture.manifest["format"] == 2
    assert capture.output("out/result").read_text() == "2\n"
    assert capture.shapes == {"out/latest": "link to result"}
    assert "libc.so.6" in capture.run.libraries
    assert [
        (event.process, event.fields["x"], event.fields["result"]) for event in twinrun.events(capture)
    ] == [
        ("game", 1, 2),
        ("game", 0, Gap("left without returning")),
        ("game/fork1", 2, 4),
    ]


def test_the_format_that_is_written_now_has_a_stored_capture():
    assert twinrun.open_capture(HERE / f"format-{FORMAT}").manifest["format"] == FORMAT
