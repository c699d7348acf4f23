"""What a hunt's fills and observers show of a 32-bit Windows program."""

import json
import shutil

import pytest

import twinrun
from support.programs import compiled
from twinrun.hunting.catalogue import catalogue_for
from twinrun.hunting.causes import files, memory, threads
from twinrun.hunting.causes.activity import activity_of, observers
from twinrun.hunting.pinning import Pinning

pytestmark = [pytest.mark.windows, pytest.mark.long, pytest.mark.timeout(1800)]

GAME = """
    #include <windows.h>
    static HANDLE journal;
    static DWORD WINAPI work(void *line) { DWORD done; return WriteFile(journal, line, 2, &done, 0); }
    static void in_a_thread(char *line) { WaitForSingleObject(CreateThread(0, 0, work, line, 0, 0), INFINITE); }
    int main(void) {
        char *volatile save = malloc(64);
        memcpy(save + 16, "HERO", 4);
        FILE *file = fopen("game.sav", "wb");
        fwrite(save, 1, 32, file), fclose(file);

        int runs = 0;
        file = fopen("counter.txt", "r+");
        fscanf(file, "%d", &runs), rewind(file), fprintf(file, "%d", runs + 1), fclose(file);

        journal = CreateFileW(L"journal.txt", GENERIC_WRITE, 0, 0, CREATE_ALWAYS, 0, 0);
        if (runs) work("a\\n"), in_a_thread("b\\n"), work("a\\n");
        else work("a\\n"), work("a\\n"), in_a_thread("b\\n");
        CloseHandle(journal);
    }"""


def test_unwritten_bytes_a_rewritten_file_and_writing_threads_are_seen(lab, windows_guest):
    shutil.copy(compiled(GAME, target="windows-x86"), "game.exe")
    catalogue = catalogue_for("Windows AMD64")
    observed = observers(catalogue, ())
    filled, activities = [], []
    for number, fill in enumerate(memory.FILLS[:2]):
        lab.write("counter.txt", str(number))
        hooks = {name: observer.hook() for name, observer in observed.items()}
        keys = {
            "command": ["./game.exe"],
            "inputs": ["game.exe", "counter.txt"],
            "outputs": ["game.sav", "journal.txt"],
            "timeout": 400,
            "hooks": hooks | Pinning(catalogue, (), {}).filling(fill),
        }
        result = twinrun.run(lab.probe(json.dumps(keys)), arm="pin", guest=windows_guest)
        assert result.faults == []
        filled.append(memory.FilledRun(fill, "", {"save": result.capture.output("game.sav").read_bytes()}))
        activities.append(activity_of(result.capture, catalogue, observed, ()))

    assert [place.path for place in memory.following_bytes(filled)] == [
        "save:bytes 0x0-0xf",
        "save:bytes 0x14-0x1f",
    ]
    assert [(cause.kind, cause.subject) for cause in files.changing_files(activities)] == [
        ("state", "counter.txt")
    ]
    assert [cause.subject for cause in threads.racing_writers(activities, ["journal.txt"], [])] == [
        "journal.txt"
    ]
