"""A hunt turns to callers in system DLLs last. Here a Linux library is passed off as one."""

import shutil
from dataclasses import replace

import pytest

from support.programs import compiled
from twinrun.captures.address_space import AddressSpace
from twinrun.hunting.hunt import hunt
from twinrun.hunting.trials import Trials

pytestmark = pytest.mark.timeout(900)  # Each test takes dozens of runs, which are slow on a busy machine.

LIBRARY = """
    #include <sys/random.h>
    unsigned draw(void) { unsigned x; getrandom(&x, 4, 0); return getpid(), time(0), x; }"""
PROGRAM = """
    #include <dlfcn.h>
    int main(void) {
        unsigned (*draw)(void) = dlsym(dlopen("./system.so", RTLD_NOW), "draw");
        printf("%d\\n%u\\n", getpid(), draw() & strtoul(getenv("MASK"), 0, 16));
    }"""


@pytest.fixture
def hunted(lab, monkeypatch):
    """Hunts the program, which prints these bits of the library's draw. Gives the result and all pinned callers."""
    module_at, plan = AddressSpace.module_at, Trials._plan
    pinned_callers = set()

    def with_system_dll(space, address):
        module = module_at(space, address)
        return module and replace(module, is_system_dll=module.name == "system.so")

    def noting_pins(trials, pinned, added):
        pinned_callers.update(pin["caller"] for hook in added.values() for pin in hook["pin"])
        return plan(trials, pinned, added)

    monkeypatch.setattr(AddressSpace, "module_at", with_system_dll)
    monkeypatch.setattr(Trials, "_plan", noting_pins)
    shutil.copy(compiled(LIBRARY, "-shared"), "system.so")
    shutil.copy(compiled(PROGRAM), "program")

    def run(mask):
        probe = lab.probe(f"command: [./program]\ninputs: [program, system.so]\nenv: {{MASK: {mask}}}")
        return hunt(probe, runs=2), pinned_callers

    return run


def named(inputs):
    return {(found.function, found.caller.partition("+")[0]) for found in inputs}


def test_no_run_pins_or_shakes_a_system_caller_while_the_programs_own_suffice(hunted):
    result, pinned_callers = hunted("0")
    assert result.verdict == "reproducible-when-pinned"
    assert named(result.inputs) == {("getpid", "program")}
    assert not [caller for caller in pinned_callers if caller.startswith("system.so")]
    assert {(name, "system.so") for name in ("getrandom", "getpid", "time")} <= named(result.ruled_out)
    assert not result.not_pinned


def test_a_system_caller_is_pinned_where_nothing_else_helps_but_keeps_its_real_id(hunted):
    result, _ = hunted("ffffffff")
    assert result.verdict == "reproducible-when-pinned"
    assert named(result.inputs) == {("getpid", "program"), ("getrandom", "system.so")}
    assert ("getpid", "system.so") in named(result.not_pinned)
