"""The stand-in as a game that draws with Direct3D 9 and polls DirectInput. It prints each input that it takes."""

import pytest

import twinrun
from twinrun.hunting.hunt import hunt
from twinrun.standin.demo import lay_direct3d_stand_in

pytestmark = [pytest.mark.windows, pytest.mark.timeout(7200)]

EVERY_INPUT = """
    include: stand-in.yaml
    command: [./stand-in.exe, SETTINGS]
    outputs: [stdout, SavedGames/(Autosave).sav]
    timeout: 300
    steps:
      - {wait_picture: menu.png, at: [10, 10]}
      - {click: [160, 100], until: {picture: saves.png, at: [10, 10]}}
      - click: [161, 79]
      - click: [160, 210]
      - {drag: [300, 7], to: [3, 231], button: right}
      - scroll: -2
      - press: [a, a, left]
      - type: Hi!
      - {press: e, until: {picture: lamp.png, at: [285, 15]}}
      - {move: [20, 200]}
      - {wait_picture: cursor.png, at: [20, 200]}
      - {type: aé}
"""
TAKEN = [
    *("button 0 down at 160 100", "button 0 up at 160 100"),
    *("button 0 down at 161 79", "button 0 up at 161 79"),
    *("button 0 down at 160 210", "loaded turn 1", "button 0 up at 160 210"),
    *("button 1 down at 300 7", "button 1 up at 3 231"),
    *("wheel -1 at 3 231", "wheel -1 at 3 231"),
    *("key 1e", "key 1e", "key cb"),
    *("key shift+23", "key 17", "key shift+02"),
    *("key 12", "turn ended, ModCount 12"),
]


@pytest.mark.parametrize(
    ("arm", "settings"),
    [
        ("log", "--slow-frames, '0'"),
        pytest.param("bare", "--slow-frames, '400'", marks=pytest.mark.long),
        pytest.param("bare", "--exclusive", marks=pytest.mark.long),
    ],
)
def test_every_input_reaches_a_game_that_polls_and_text_that_cannot_is_refused(
    lab, windows_guest, arm, settings
):
    from PIL import Image

    lay_direct3d_stand_in(lab.folder)
    Image.new("RGB", (20, 20), "yellow").save("lamp.png")
    Image.new("RGB", (4, 4), "red").save("cursor.png")
    result = twinrun.run(lab.probe(EVERY_INPUT.replace("SETTINGS", settings)), arm=arm, guest=windows_guest)
    lines = result.capture.output("stdout").read_text().replace("stand-in: ", "").splitlines()
    assert lines[2:] == TAKEN
    assert result.faults[0].startswith("step 12 (type): character 2 of the text has no key")
    if arm == "log":
        assert result.capture.calls["RunAI"] == 3


@pytest.mark.long
def test_a_hunt_finds_the_seed_among_the_clocks_that_direct3d_and_each_frame_read(lab, windows_guest):
    lay_direct3d_stand_in(lab.folder)
    text = """
        command: [./stand-in.exe, --load, turn1-state.sav, --end-turn]
        inputs: [stand-in.exe, SavedGames]
        outputs: [SavedGames/(Autosave).sav]
        timeout: 300
    """
    result = hunt(lab.probe(text), runs=2, guest=windows_guest, progress=print)
    assert result.verdict == "reproducible-when-pinned", result
    (source,) = result.inputs + result.latent
    assert source.function == "QueryPerformanceCounter"
    assert source.caller.startswith("stand-in.exe+")
