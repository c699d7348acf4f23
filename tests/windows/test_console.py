"""`terminal: true` gives a Windows program a pseudo-console."""

import shutil

import pytest

import twinrun
from support.programs import compiled
from twinrun.errors import TwinrunError

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

GAME = r"""
    #include <conio.h>
    #include <windows.h>
    __declspec(dllexport) void f(void) {}
    int main() {
        CONSOLE_SCREEN_BUFFER_INFO screen;
        if (!GetConsoleScreenBufferInfo(GetStdHandle(STD_OUTPUT_HANDLE), &screen)) return 1;
        f();
        puts("move?");
        fflush(stdout);
        int key = _getch();
        fprintf(fopen("save", "w"), "%dx%d %c", screen.dwSize.X, screen.dwSize.Y, key);
        puts("saved");
    }"""
PROBE = """
    command: [./game.exe]
    inputs: game.exe
    outputs: %s
    timeout: 120
    terminal: true
    hooks: {f: f}
    steps: [wait_output: "move?", {send: q, enter: false}, wait_output: saved]"""


@pytest.fixture
def game(lab):
    shutil.copy(compiled(GAME, target="windows-x86"), lab.folder / "game.exe")


@pytest.mark.parametrize("arm", ["bare", "log"])
def test_a_console_game_is_played_by_steps_on_a_screen_of_a_fixed_size(lab, game, windows_guest, arm):
    result = twinrun.run(lab.probe(PROBE % "save"), guest=windows_guest, arm=arm)
    assert result.faults == []
    assert result.capture.output("save").read_text() == "80x24 q"


def test_what_a_console_shows_is_refused_as_an_output(lab, game, windows_guest):
    with pytest.raises(TwinrunError, match="cannot be an output"):
        twinrun.run(lab.probe(PROBE % "stdout"), guest=windows_guest, arm="bare")
