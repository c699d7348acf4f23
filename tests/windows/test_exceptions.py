"""Structured exceptions through hooked methods."""

import json
from pathlib import Path

import pytest

import twinrun
from support.cxx import build_cxx
from twinrun.captures.values import Gap

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

SOURCE = (Path(__file__).parents[1] / "agent" / "programs" / "seh.cc").read_text()


@pytest.mark.parametrize("toolchain", ["msvc-windows-x86", "msvc-windows-x86_64"])
def test_a_caught_fault_closes_the_methods_that_it_passes_and_keeps_their_floats(
    lab, windows_guest, toolchain
):
    name = build_cxx(SOURCE, toolchain, ["-O2", "-fms-extensions"])
    probe = {"command": [f"./{name}"], "inputs": [name], "timeout": 300}
    bare = twinrun.run(lab.probe(json.dumps(probe)), arm="bare", guest=windows_guest)
    output = bare.capture.output("stdout").read_text()
    at = {
        method: f"{name}+{offset}"
        for word, method, offset in map(str.split, output.splitlines())
        if word == "at"
    }
    sides = {"sides": "arg0 as u32", "state": {"bytes": "this", "size": 4, "when": "exit"}}
    hooks = {
        "turn": {"at": at["turn"], "fields": {"result": "ret as i32"}},
        "guarded": {"at": at["guarded"], "fields": {"result": "ret as i32"}},
        "in_turn": {"at": at["roll"], "within": "turn", "fields": sides},
        "in_guarded": {"at": at["roll"], "within": "guarded", "fields": sides},
    }

    hooked = twinrun.run(lab.probe(json.dumps(probe | {"hooks": hooks})), guest=windows_guest)

    def values(hook, field):
        return [each.fields[field] for each in twinrun.events(hooked.capture, [hook])]

    assert (bare.faults, hooked.faults) == ([], [])
    assert hooked.capture.output("stdout").read_text() == output
    for hook in ("turn", "guarded"):
        assert [each == Gap("left without returning") for each in values(hook, "result")] == [
            False,
            True,
            False,
        ]
    # On x86 the calls that an exception passes all end together, after the last `__finally` block.
    while_unwinding = [100] if toolchain.endswith("x86") else []
    assert values("in_turn", "sides") == [1, 1, 2, *while_unwinding, 3, 3]
    assert values("in_guarded", "sides") == [1, 1, 100, 2, 100, 3, 3, 100]
