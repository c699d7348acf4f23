"""Hooks on functions that are hard to patch, and on calls that end in unusual ways, on every processor and system."""

import json
import platform
import shutil
from pathlib import Path

import pytest

import twinrun
from support.programs import compiled
from twinrun.captures.values import Gap
from twinrun.guests import registry

PROGRAMS = Path(__file__).with_name("programs")
LEFT, UNREADABLE = Gap("left without returning"), Gap("unreadable")
ON_RIG = [pytest.mark.windows, pytest.mark.timeout(900)]


class Machine:
    """Builds C programs for one target, and runs them where they can run."""

    def __init__(self, lab, target, guest):
        self.lab, self.target, self.guest = lab, target, guest
        self.is_windows = target.startswith("windows")
        self.is_arm = target == "native" and platform.machine() == "aarch64"
        self.stack_pointer = "sp" if self.is_arm else "esp" if target.endswith("x86") else "rsp"
        self.name = "program.exe" if self.is_windows else "program"

    def build(self, source, *flags):
        shutil.copy(compiled((PROGRAMS / source).read_text(), *flags, target=self.target), self.name)

    def run(self, hooks=None):
        probe = {"command": [f"./{self.name}"], "inputs": [self.name], "timeout": 300, "hooks": hooks or {}}
        result = twinrun.run(
            self.lab.probe(json.dumps(probe)), arm="log" if hooks else "bare", guest=self.guest
        )
        assert result.faults == []
        return result.capture


@pytest.fixture(
    params=[
        "native",
        *(pytest.param(each, marks=[*ON_RIG, pytest.mark.rig]) for each in ("linux-x86", "linux-x86_64")),
        *(pytest.param(each, marks=ON_RIG) for each in ("windows-x86", "windows-x86_64")),
    ]
)
def machine(request, lab):
    target, guest = request.param, "local"
    if target.startswith("windows"):
        guest = request.getfixturevalue("windows_guest")
    elif target != "native":
        rig = request.getfixturevalue("rig")
        registry.add(rig.linux_guest())
        guest = rig.admin_host
    return Machine(lab, target, guest)


def test_tiny_functions_thunks_loops_and_early_calls_are_recorded_once_and_work_as_before(machine):
    machine.build("shapes.c")
    output = machine.run().output("stdout").read_text()
    lines = [line.split() for line in output.splitlines()]
    places = {name: f"{machine.name}+{offset}" for word, name, offset in lines if word == "at"}
    results = [(name, int(number), int(result)) for name, number, result in lines if name != "at"]
    number = "x0 as u32" if machine.is_arm else "ecx as u32"
    hooks = {name: {"at": places[name], "fields": {"n": number, "r": "ret as u32"}} for name, _, _ in results}
    hooks["empty"] = {"at": places["empty"], "fields": {"n": number}}
    hooks["middle"] = {"at": places["calls_early_call"]}
    # A buffer takes the hook through the libraries, which use floats.
    hooks["leaf"]["fields"]["stack"] = {"bytes": machine.stack_pointer, "size": 200}

    capture = machine.run(hooks)

    assert capture.output("stdout").read_text() == output
    assert [result for name, _, result in results if name == "keeps_registers"] == [0, 0]
    events = list(twinrun.events(capture))
    shared = ("neighbour", "leaf", "middle", "empty")
    own = [(each.hook, each.fields["n"], each.fields["r"]) for each in events if each.hook not in shared]
    assert own == [each for each in results if each[0] not in shared]
    assert [capture.calls[name] for name in shared] == [2 + 2 + 2 + 14, 2 + 2 + 2 + 2, 2, 1]
    callers = [each.caller for each in events if each.hook == "leaf"]
    assert callers[:4] == [places["calls_first_back"]] * 2 + [places["calls_early_back"]] * 2
    thunk = next(each for each in events if each.hook == "thunk")
    assert (events[thunk.seq + 1].hook, events[thunk.seq + 1].caller) == ("neighbour", thunk.caller)


def test_jumps_coroutines_signals_and_vanished_pages_lose_no_call_and_close_each_region(machine):
    machine.build("routes.c", *([] if machine.is_windows else ["-rdynamic", "-lpthread"]))
    capture = machine.run(
        {
            "region": "region",
            "draw": {"at": "draw", "fields": {"inside": "arg0 as u32"}},
            "within": {"at": "draw", "within": "region", "fields": {"inside": "arg0 as u32"}},
            "think": {"at": "think", "fields": {"id": "arg0 as u32", "result": "ret as u32"}},
            "peek": {"at": "peek", "fields": {"value": "u32(arg0)"}},
            "tick": {"at": "tick", "fields": {"number": "ret as u32"}},
            "work": {"at": "work", "fields": {"number": "ret as u32"}},
        }
    )

    def values(hook, field):
        return [each.fields[field] for each in twinrun.events(capture, [hook])]

    *printed, ticks = capture.output("stdout").read_text().split()
    assert printed == ["100", "101", "33"]
    left = 1 if machine.is_windows else 3
    assert values("region", "returned") == [True] + [LEFT] * left
    assert values("within", "inside") == [1] * (1 + left)
    assert values("think", "result") == [100, 101]
    assert values("peek", "value") == [5, UNREADABLE, UNREADABLE]
    assert values("tick", "number") == list(range(int(ticks)))
