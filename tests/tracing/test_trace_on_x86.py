"""`twinrun trace` on the 32-bit Windows stand-in, and on small programs for x86 Windows and Linux."""

import shutil

import pytest

import twinrun
from support.programs import compiled
from support.traced_programs import SPEED
from twinrun.guests import registry

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]


def test_the_windows_stand_in_parts_at_its_seed(lab, windows_guest):
    lab.stand_in("windows-x86")
    text = """
        command: [./stand-in.exe, --load, turn1-state.sav, --end-turn]
        inputs: [stand-in.exe, SavedGames]
        outputs: [SavedGames/(Autosave).sav]
        timeout: 120
        target: {address_files: [addresses.json]}
    """
    result = twinrun.trace(lab.probe(text), runs=2, guest=windows_guest)
    assert result.verdict == "parts", result.reason
    parting = result.parting
    assert result.lost == ()
    # The generator is seeded in this function, with inlined code. Its first draw is in one of its own.
    assert parting.function == "Application_Initialize" or (parting.callee or "").startswith("RNG_"), parting


@pytest.mark.long
@pytest.mark.parametrize("within", ["turn", None])
def test_a_changed_argument_is_found_on_32_bit_windows(lab, windows_guest, within):
    exported = SPEED.replace("noinline", "dllexport, noinline")
    shutil.copy(compiled(exported, "-O2", target="windows-x86"), "program.exe")
    _assert_the_speed_is_found(lab, "program.exe", windows_guest, within)


@pytest.mark.long
@pytest.mark.parametrize("target", ["linux-x86_64", "linux-x86"])
def test_a_changed_argument_is_found_on_x86_linux(lab, rig, target):
    registry.add(rig.linux_guest())
    shutil.copy(compiled(SPEED, "-O2", "-rdynamic", "-fPIC", "-pie", target=target), "program")
    _assert_the_speed_is_found(lab, "program", rig.admin_host)


def _assert_the_speed_is_found(lab, program, guest, within=None):
    text = """
        vars: {speed: 8}
        command: [./PROGRAM, "${speed}"]
        inputs: [PROGRAM]
        hooks: {turn: turn}
        tick: turn
    """
    probe = lab.probe(text.replace("PROGRAM", program))
    result = twinrun.trace(probe, within=within, versus={"speed": "9"}, runs=2, guest=guest)
    assert result.verdict == "parts", result.reason
    assert (result.parting.tick, result.parting.callee, result.parting.value) == (5, "move", "arg1")
    assert (result.branch.tick, result.lost) == (6, ())
