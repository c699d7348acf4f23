"""Programs that launchers start on Windows, with both word sizes mixed."""

import shutil

import pytest

import twinrun
from support.programs import compiled

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

GAME = """
    __declspec(dllexport) __attribute__((noinline)) int draw(int n) { volatile int kept = n; return 5 * kept + 3; }
    int main(int argc, char **argv) { printf("%d ", draw(atoi(argv[1]))); }"""
LAUNCHER = """
    #include <process.h>
    int main() {
      _spawnl(_P_WAIT, "game.exe", "game", "1", NULL);
      return _spawnl(_P_WAIT, "game.exe", "game", "2", NULL);
    }"""
HOOK = "hooks: {draw: {at: draw, fields: {n: arg0, stack: esp}, pin: {field: n, values: %s}}}"


def probe(lab, keys):
    shutil.copy(compiled(GAME, target="windows-x86"), "game.exe")
    shutil.copy(compiled(LAUNCHER, target="windows-x86_64"), "launcher.exe")
    return lab.probe(f"inputs: [launcher.exe, game.exe]\ntimeout: 400\n{keys}")


def test_a_32_bit_game_is_hooked_through_the_shell_and_a_64_bit_launcher(lab, windows_guest):
    keys = "command: [cmd.exe, /c, launcher.exe]\n" + HOOK % "[10, 20]"
    result = twinrun.run(probe(lab, keys), arm="pin", guest=windows_guest)
    assert result.faults == []
    assert result.capture.run.unhooked == []
    assert result.capture.output("stdout").read_text() == "53 103 "
    events = list(twinrun.events(result.capture))
    assert [each.process for each in events] == [
        "cmd.exe/launcher.exe/game.exe",
        "cmd.exe/launcher.exe/game.exe#2",
    ]
    assert all(each.caller.startswith("game.exe+") for each in events)


@pytest.mark.parametrize(("arm", "printed"), [("bare", "8 "), ("pin", "53 ")])
def test_attach_does_not_miss_a_short_program_or_its_first_call(lab, windows_guest, arm, printed):
    keys = "command: [cmd.exe, /c, game.exe, '1']\nattach: game.exe\n" + HOOK % "[10]"
    result = twinrun.run(probe(lab, keys), arm=arm, guest=windows_guest)
    assert result.faults == []
    assert result.capture.run.unhooked == []
    assert result.capture.output("stdout").read_text() == printed
