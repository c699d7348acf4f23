"""A run on Windows records its own DLLs and its environment, with or without hooks."""

import hashlib
import json
import shutil

import pytest

import twinrun
from support.programs import compiled

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

LIBRARY = "__declspec(dllexport) int value(void) { return 7; }"
PROGRAM = """
    #include <windows.h>
    __declspec(dllexport) __attribute__((noinline)) int show(int n) { return printf("%d", n); }
    int main(int argc, char **argv) {
        show(GetProcAddress(LoadLibraryA("Value.dll"), "value")());
        Sleep(atoi(argv[1]));
    }"""


@pytest.mark.parametrize(
    ("arm", "watch", "milliseconds"), [("bare", "on", 0), ("log", "on", 0), ("bare", "off", 5000)]
)
def test_a_run_records_its_own_dlls_and_neither_fridas_nor_the_systems(
    lab, windows_guest, arm, watch, milliseconds
):
    library = compiled(LIBRARY, "-shared", target="windows-x86")
    shutil.copy(library, lab.folder / "Value.dll")
    shutil.copy(compiled(PROGRAM, target="windows-x86"), lab.folder / "game.exe")
    probe = lab.probe(f"""
        command: [./game.exe, "{milliseconds}"]
        inputs: [game.exe, Value.dll]
        env: {{TWINRUN_CRASH_WATCH: "{watch}"}}
        hooks: {{show: show}}
        timeout: 400""")
    result = twinrun.run(probe, arm=arm, guest=windows_guest)
    assert result.faults == []
    libraries = result.capture.run.libraries
    own = {name: digests for name, digests in libraries.items() if digests != ["system"]}
    assert own == {"value.dll": [hashlib.sha256(library.read_bytes()).hexdigest()]}
    assert libraries["kernel32.dll"] == ["system"]
    variables = json.loads((result.capture.folder / "private/environment.json").read_text())["variables"]
    assert "PATH" in variables
    assert "COMPUTERNAME" not in variables
