"""Captures that releases wrote stay in the repository, and must go on reading as they did.

Release 0.2.0 took format-1-rich on the stand-in, with walks, a generator, a watchpoint, a `call` and a keyed pin.
format-1-rich.json has what that release made of it: its ledger, its export, and each hook's first and last event.

format-2-rich is a traced run of a small C program, and has the files that a capture may lack: tables of functions,
the user's own names, decoded outputs and a trace. The trace is private, so git was told to add it.
"""

import json
from pathlib import Path

import pytest

import twinrun
from twinrun.captures.capture import FORMAT
from twinrun.captures.decoded import decoding_of
from twinrun.captures.faults import faults
from twinrun.captures.values import Gap
from twinrun.compare.values import read_value
from twinrun.diffing.results import event_digest, result_faults
from twinrun.probe.outcomes.values import ValueSpec
from twinrun.tracing.recorded import RecordedTrace

HERE = Path(__file__).parent
RICH = HERE / "format-1-rich"
FORMAT_2 = HERE / "format-2"
RICH_2 = HERE / "format-2-rich"
AS_RELEASED = json.loads((HERE / "format-1-rich.json").read_bytes())


def without_added_keys(found, released):
    """Return JSON with only those keys that the released JSON has in the same place."""
    if isinstance(found, dict) and isinstance(released, dict):
        return {key: without_added_keys(found[key], released[key]) for key in found if key in released}
    if isinstance(found, list) and isinstance(released, list) and len(found) == len(released):
        return list(map(without_added_keys, found, released))
    return found


@pytest.mark.parametrize("folder", [RICH, FORMAT_2, RICH_2], ids=lambda folder: folder.name)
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


def test_a_capture_of_format_2_opens_with_its_names_pins_ticks_and_walks(lab):
    events = [json.loads(line) for line in lab.cli("show", RICH_2, "--jsonl").stdout.splitlines()]
    assert [(event["tick"], event["hook"], event["caller_function"]) for event in events] == [
        (-1, "seed", "main"),
        (0, "turn", "main"),
        (0, "draw", "Game::Turn"),
        (0, "draw", "Game::Turn"),
        (0, "apply", "Game::Turn"),
    ]
    assert (events[0]["used"], events[0]["observed"]) == (677110154, 105916594)
    assert events[-1]["moves"]["value"] == [{"target": 83}, {"target": 4}]
    assert "Left out of the comparison: 1 of 2 lines of stdout." in lab.cli("show", RICH_2).stdout


def test_a_capture_of_format_2_opens_with_its_decoded_outputs_and_its_events_as_an_output():
    capture = twinrun.open_capture(RICH_2)
    assert read_value(capture, ValueSpec.model_validate({"file": "game.sav", "leaf": "/gold"})) == 83
    assert decoding_of(capture, "stdout").failure == "exited with 1"
    assert capture.request.workload.events["hooks"] == ["draw"]
    assert event_digest(capture) is not None
    assert result_faults(capture) == []


def test_a_capture_of_format_2_opens_with_its_trace():
    trace = RecordedTrace(twinrun.open_capture(RICH_2))
    ((name, lane),) = trace.lanes.items()
    assert (lane.length, trace.lost) == (100, 0)
    assert [trace.tick_at(name, position) for position in (1, 50)] == [-1, 0]
    assert "game+0x8f8" in map(trace.code.place, trace.code.blocks)  # That is the function `draw`.


def test_the_format_that_is_written_now_has_a_stored_capture():
    assert twinrun.open_capture(HERE / f"format-{FORMAT}").manifest["format"] == FORMAT
