"""Hooks random functions of random C++ programs, and requires what the programs themselves log when they run bare."""

import json
import os
from random import Random

import pytest

import twinrun
from support.cxx import build_cxx
from support.generated_calls import Program, addresses, logged_calls
from twinrun.captures.values import Gap
from twinrun.guests import registry

LEFT = Gap("left without returning")
CONVENTIONS = ["cdecl", "stdcall", "fastcall", "thiscall"]
SEEDS = range(int(os.environ.get("TWINRUN_DIFFERENTIAL_SEEDS", "1")))
"""More of them make a longer search."""


def random_hooks(random, program, offsets, name):
    """Return hooks on most of the functions. Some have no exit."""
    hooks = {}
    for function in random.sample(program.functions, 10):
        x = "this" if function.convention == "thiscall" else "arg0"
        fields = {"x": f"{x} as u32"} | random.choice(
            [{}, {"result": "ret as u32"}, {"result": "ret as u32"}]
        )
        at = f"{name}+{offsets[function.number]}"
        hooks[f"f{function.number}"] = {"at": at, "convention": function.convention, "fields": fields}
    return hooks


def expected_events(calls, hooks, name):
    """Return the hook, the fields and the caller of each event. The caller is None where the log has none."""
    events = []
    for call in calls:
        for label, hook in hooks.items():
            region = hook.get("within")
            if label.partition("_")[0] != f"f{call.function}" or (
                region and int(region[1:]) not in call.inside
            ):
                continue
            values = {"x": call.x, "result": LEFT if call.result is None else call.result}
            fields = {key: values[key] for key in hook["fields"]}
            events.append((label, fields, call.caller and f"{name}+{call.caller}"))
    return events


def compare_with_bare(lab, toolchain, flags, seed, guest="local"):
    random = Random(f"{toolchain} {flags} {seed}")
    program = Program(random, CONVENTIONS if toolchain.endswith("windows-x86") else ["cdecl"])
    name = build_cxx(program.source(), toolchain, flags.split())
    probe = {"command": [f"./{name}"], "inputs": [name], "outputs": ["stdout", "stderr"], "timeout": 300}
    bare = twinrun.run(lab.probe(json.dumps(probe)), arm="bare", guest=guest)
    assert bare.faults == []
    output, errors = (bare.capture.output(stream).read_text() for stream in ("stdout", "stderr"))
    calls = logged_calls(output, errors)

    offsets = addresses(errors, "function")
    hooks = random_hooks(random, program, offsets, name)
    # A linker may have folded equal functions into one, whose hook rightly sees the calls of all.
    hooks = {
        label: hook
        for label, hook in hooks.items()
        if [*offsets.values()].count(offsets[int(label[1:])]) == 1
    }
    for region in random.sample(sorted(hooks), 3):
        hooks[region]["fields"]["result"] = "ret as u32"
        for inner in random.sample(
            sorted(label for label in hooks if "_" not in label and label != region), 2
        ):
            hooks[f"{inner}_in_{region}"] = hooks[inner] | {"within": region}
    hooked = twinrun.run(lab.probe(json.dumps(probe | {"hooks": hooks})), guest=guest)

    assert hooked.faults == []
    assert hooked.capture.output("stdout").read_text() == output
    expected = expected_events(calls, hooks, name)
    events = list(twinrun.events(hooked.capture))
    assert len(expected) > 30
    assert [(each.hook, each.fields) for each in events] == [(hook, fields) for hook, fields, _ in expected]
    callers = [(event.caller, caller) for event, (*_, caller) in zip(events, expected, strict=True) if caller]
    assert [ours for ours, _ in callers] == [theirs for _, theirs in callers]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("flags", ["-O0", "-O1", "-O2", "-O3", "-Os", "-O2 -static-libgcc -static-libstdc++"])
def test_hooks_record_what_a_program_logs_and_change_nothing(lab, flags, seed):
    compare_with_bare(lab, "gcc", flags, seed)


@pytest.mark.windows
@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("toolchain", "flags"), [("linux-x86", "-Os"), ("linux-x86_64", "-O2")])
def test_the_same_holds_on_x86_linux(lab, rig, toolchain, flags, seed):
    registry.add(rig.linux_guest())
    compare_with_bare(lab, toolchain, flags, seed, rig.admin_host)


@pytest.mark.windows
@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("toolchain", "flags"),
    [
        ("msvc-windows-x86", "-O2"),
        pytest.param("msvc-windows-x86_64", "-O2", marks=pytest.mark.long),
        ("windows-x86", "-Os"),
    ],
)
def test_the_same_holds_on_windows(lab, windows_guest, toolchain, flags, seed):
    compare_with_bare(lab, toolchain, flags, seed, windows_guest)
