"""No run passes with an output that was cut short, on Windows either."""

import shutil

import pytest

import twinrun
from support.programs import compiled

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

PROGRAM = r"""
    #include <process.h>
    #include <windows.h>
    __declspec(dllexport) void f(void) {}
    int main(int count, char **words) {
        if (!strcmp(words[1], "child")) { Sleep(5000); printf("whole"); return 0; }
        f();
        printf("half ");
        if (!strcmp(words[1], "parent")) {
            fflush(stdout);
            return _spawnl(_P_NOWAIT, "program.exe", "program.exe", "child", NULL) == -1;
        }
        fputs("ready", stderr);
        fflush(stderr);
        getchar();
    }"""


def run(lab, guest, argument, keys, arm):
    shutil.copy(compiled(PROGRAM, target="windows-x86"), lab.folder / "program.exe")
    probe = (
        f"command: [./program.exe, {argument}]\ninputs: program.exe\ntimeout: 400\nhooks: {{f: f}}\n{keys}"
    )
    result = twinrun.run(lab.probe(probe), guest=guest, arm=arm)
    assert result.faults == []
    return result.capture.output("stdout").read_text()


@pytest.mark.parametrize("arm", ["bare", "log"])
def test_stop_gets_what_the_c_library_still_buffers(lab, windows_guest, arm):
    assert run(lab, windows_guest, "wait", "steps: [wait_output: ready, stop]", arm) == "half "


def test_what_a_child_prints_after_the_program_has_exited_is_part_of_the_output(lab, windows_guest):
    assert run(lab, windows_guest, "parent", "", "bare") == "half whole"
