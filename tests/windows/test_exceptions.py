"""Faults, C++ exceptions and `longjmp` through hooked methods, as Visual C++ compiles them."""

import json
from pathlib import Path

import pytest

import twinrun
from support.cxx import build_cxx
from twinrun.captures.log import FIELDS, EventLog
from twinrun.captures.values import Gap

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

SOURCE = (Path(__file__).parents[1] / "agent" / "programs" / "seh.cc").read_text()
LEFT = Gap("left without returning")
# The program says by the sides of each roll where it is made.
IN_TURN = {1, 2, 3, 4, 5, 50}
IN_GUARDED = IN_TURN | {100}
IN_PLAY = IN_GUARDED | {200, 201, 202}
SIDES_WITHIN = {"leave": set(), "turn": IN_TURN, "guarded": IN_GUARDED, "play": IN_PLAY}


@pytest.mark.parametrize("toolchain", ["msvc-windows-x86", "msvc-windows-x86_64"])
def test_each_call_that_is_unwound_ends_after_its_own_clean_up_and_before_its_callers(
    lab, windows_guest, toolchain
):
    name = build_cxx(SOURCE, toolchain, ["-O2", "-fms-extensions"])
    # Under emulation, the minidump of a fault takes minutes.
    probe = {
        "command": [f"./{name}"],
        "inputs": [name],
        "env": {"TWINRUN_CRASH_WATCH": "off"},
        "timeout": 300,
    }
    bare = twinrun.run(lab.probe(json.dumps(probe)), arm="bare", guest=windows_guest)
    output = bare.capture.output("stdout").read_text()
    lines = [line.split() for line in output.splitlines()]
    at = {function: f"{name}+{offset}" for word, function, offset in lines if word == "at"}
    rolled = [int(sides) for word, sides, _ in lines if word == "roll"]
    roll = {"at": at["roll"], "convention": "thiscall"}
    hooks = {}
    for region in SIDES_WITHIN:
        hooks[region] = {"at": at[region], "fields": {"result": "ret as i32"}}
        hooks[f"in_{region}"] = roll | {"within": region, "fields": {"sides": "arg0 as u32"}}
    hooks["turn"]["convention"] = "thiscall"
    hooks["turn"]["fields"]["rolls"] = {"value": "u32(this)", "when": "exit"}
    # A buffer takes the hook through the libraries, which use floats.
    hooks["in_play"]["fields"]["state"] = {"bytes": "this", "size": 4, "when": "exit"}

    hooked = twinrun.run(lab.probe(json.dumps(probe | {"hooks": hooks})), guest=windows_guest)

    def values(hook, field):
        return [event.fields[field] for event in twinrun.events(hooked.capture, [hook])]

    assert (bare.faults, hooked.faults) == ([], [])
    assert hooked.capture.output("stdout").read_text() == output
    assert set(rolled) == IN_PLAY | {300}
    assert rolled[rolled.index(3) :][:4] == [3, 50, 100, 202]
    for region, within in SIDES_WITHIN.items():
        assert values(f"in_{region}", "sides") == [sides for sides in rolled if sides in within], region
    for region in ("turn", "guarded"):
        assert [result == LEFT for result in values(region, "result")] == [False, True, True, True, True]
    assert values("play", "result")[1:] == [1, 1, 1, 1]
    # The ledger takes these counts. The `__finally` block of the caller adds 1000 where no hook sees it.
    exits, column = EventLog(hooked.capture).hook("turn").locate("rolls")
    assert set(exits.read(0, exits.count)[:, FIELDS + column].tolist()) == {1, 2}
