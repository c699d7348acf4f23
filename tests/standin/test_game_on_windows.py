"""The 32-bit Windows stand-in, on the rig."""

import gzip

import pytest

from twinrun.standin.build import build

pytestmark = pytest.mark.windows


@pytest.fixture(scope="module")
def folder(rig, rig_folder):
    game, folder = build("windows-x86"), f"{rig_folder}/stand-in"
    rig.put(folder, {"stand-in.exe": game.executable, "SavedGames": game.saves})
    return folder


def autosave(rig, folder):
    return gzip.decompress(rig.read(f"{folder}/SavedGames/(Autosave).sav"))


def test_on_windows_the_first_turn_varies_and_the_second_does_not(rig, folder):
    def play(save):
        assert rig.cmd(f'cd "{folder}" && stand-in.exe --load {save} --end-turn').returncode == 0
        return autosave(rig, folder)

    assert play("turn1-state.sav") != play("turn1-state.sav")
    control = play("ref-turn2.sav")
    assert control == play("ref-turn2.sav")
    assert b"ModCount\x18\0\0\0" in control


def click_through_a_turn():
    import ctypes
    import subprocess
    import time

    user, gdi = ctypes.windll.user32, ctypes.windll.gdi32
    user.GetDC.restype = ctypes.c_void_p
    game = subprocess.Popen(["stand-in.exe"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    try:
        while game.stdout.readline() not in ("stand-in: ready\n", ""):
            pass
        window = user.FindWindowW("StandIn", "Stand-in game")
        canvas, size = ctypes.c_void_p(user.GetDC(window)), (ctypes.c_int * 4)()
        user.GetClientRect(window, size)

        def click(x, y):
            user.PostMessageW(window, 0x201, 1, y << 16 | x)

        def press(scan_code):
            user.PostMessageW(window, 0x100, 0, scan_code << 16 | 1)

        def see(x, y, colour):
            deadline = time.monotonic() + 30
            while gdi.GetPixel(canvas, x, y) != int.from_bytes(bytes.fromhex(colour), "little"):
                assert time.monotonic() < deadline, f"({x}, {y}) is not {colour}"
                time.sleep(0.1)

        see(50, 50, "000080")
        click(320, 200)
        see(50, 50, "008080")
        click(320, 158)
        click(320, 420)
        see(50, 50, "008000")
        see(590, 50, "c0c0c0")
        press(0x12)
        see(590, 50, "ffff00")
        press(0x01)
        see(50, 50, "000080")
        click(320, 280)
        return list(size), game.communicate(timeout=30)[0].splitlines()
    finally:
        game.kill()


def test_the_window_loads_a_save_by_clicks_and_ends_the_turn_by_scan_code(rig, folder):
    size, said = rig.call(folder, click_through_a_turn)
    assert size == [0, 0, 640, 480]
    expected = ["loaded turn 1", "turn ended, ModCount 12", "at the menu", "bye"]
    assert said == [f"stand-in: {line}" for line in expected]
    assert b"ModCount\x0c\0\0\0" in autosave(rig, folder)
