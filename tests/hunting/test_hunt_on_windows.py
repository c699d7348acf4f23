"""`twinrun hunt` on the 32-bit Windows stand-in."""

import json

import pytest

from twinrun.hunting.hunt import hunt

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]
LINKED_BASE = 0x400000


def test_the_windows_stand_in_s_global_generator_is_traced_to_the_performance_counter(lab, windows_guest):
    lab.stand_in("windows-x86")
    text = """
        command: [./stand-in.exe, --load, turn1-state.sav, --end-turn]
        inputs: [stand-in.exe, SavedGames]
        outputs: [SavedGames/(Autosave).sav]
        timeout: 120
    """
    result = hunt(lab.probe(text), runs=2, guest=windows_guest)
    assert result.verdict == "reproducible-when-pinned", result
    (source,) = result.inputs + result.latent
    assert (source.function, result.latent) == ("QueryPerformanceCounter", ())
    named = json.loads((lab.folder / "addresses.json").read_text())
    caller = LINKED_BASE + int(source.caller.removeprefix("stand-in.exe+"), 16)
    before = [(int(at, 16), name) for name, at in named.items() if int(at, 16) < caller]
    assert max(before)[1] == "Application_Initialize"
    assert any("ResRoll" in each.path for each in source.moves)
