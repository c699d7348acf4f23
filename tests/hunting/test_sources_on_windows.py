"""Whose calls a hunt sees on Windows, and which of them it can pin."""

import json
import os
import shutil
import subprocess

import pytest

import twinrun
from support.dlls import importing
from support.programs import compiled, needs
from twinrun import folders
from twinrun.hunting.catalogue import catalogue_for
from twinrun.hunting.pinning import Pinning
from twinrun.hunting.sites import objection, sites_called

pytestmark = [pytest.mark.windows, pytest.mark.timeout(3600)]

ENGINE = """
    #include <windows.h>
    __declspec(dllexport) unsigned long engine_id(void) { return GetCurrentProcessId(); }"""
GAME = """
    #include <sys/timeb.h>
    #include <windows.h>
    unsigned long engine_id(void);
    long long _Xtime_get_ticks(void), _Query_perf_counter(void);
    int main(void) {
        struct __timeb64 now, checked;
        long long (*late_time)(void *) = (void *) GetProcAddress(LoadLibraryA("msvcr120.dll"), "_time64");
        GUID unique;
        _ftime64(&now), _ftime64_s(&checked), UuidCreate(&unique);
        printf("%lu %d %lld.%d ", engine_id(), _getpid(), now.time, now.millitm);
        printf("%lld.%d %lld %lld ", checked.time, checked.millitm, late_time(0), _time64(0));
        printf("%lld %lld %lx", _Xtime_get_ticks(), _Query_perf_counter(), unique.Data1);
    }"""
FROM_C_LIBRARY = ("_ftime64", "_ftime64_s", "_getpid", "_time64")
FROM_CXX_LIBRARY = ("_Xtime_get_ticks", "_Query_perf_counter")


def test_each_source_is_seen_at_the_programs_own_call_and_can_be_pinned_there(lab, windows_guest):
    imports = [
        importing("engine.dll", "engine_id"),
        importing("msvcr100.dll", *FROM_C_LIBRARY),
        importing("msvcp140.dll", *FROM_CXX_LIBRARY),
    ]
    shutil.copy(compiled(ENGINE, "-shared", target="windows-x86"), "engine.dll")
    shutil.copy(compiled(GAME, *imports, "-lrpcrt4", target="windows-x86"), "game.exe")
    catalogue = catalogue_for("Windows AMD64")

    def run(hooks, arm):
        keys = {"command": ["./game.exe"], "inputs": ["game.exe", "engine.dll"], "timeout": 400}
        result = twinrun.run(lab.probe(json.dumps({**keys, "hooks": hooks})), arm=arm, guest=windows_guest)
        assert result.faults == []
        return result.capture

    watching = Pinning(catalogue, (), {})
    seen = sites_called(run(watching.write((), watching=True), "log"), watching.hooks)

    own = sorted((site.source, site.caller.partition("+")[0]) for site in seen if not site.in_system_dll)
    in_game = [(source, "game.exe") for source in (*FROM_C_LIBRARY, *FROM_CXX_LIBRARY, "_time64")]
    assert own == sorted([("GetCurrentProcessId", "engine.dll"), *in_game])
    assert any(site.in_system_dll and site.caller.lower().startswith("rpcrt4.dll+") for site in seen)

    allowed = [site for site, calls in seen.items() if not objection(catalogue, site, calls, 4)]
    hooks = Pinning(catalogue, (), seen).write(allowed, optional=allowed)
    first, second = (run(hooks, "pin").output("stdout").read_text() for _ in range(2))
    assert first == second
    assert first.startswith("2000000000 2000000000 ")


def fetched_sqlite():
    """Return the folder with SQLite's 64-bit shell and the DLLs that it needs. It is cached."""
    folder = folders.cache() / "sqlite-windows"
    if not folder.exists():
        needs("micromamba", "micromamba")
        draft = folder.with_name(f"{folder.name}-{os.getpid()}")
        create = ["micromamba", "create", "-y", "-q", "--platform", "win-64", "-c", "conda-forge"]
        subprocess.run([*create, "-r", draft / "mamba", "-p", draft / "sqlite", "sqlite=3.51.2"], check=True)
        draft.rename(folder)
    return folder / "sqlite/Library/bin"


@pytest.mark.long
def test_a_hunt_pins_the_process_id_that_sqlites_own_dll_seeds_from(lab, windows_guest):
    for name in ("sqlite3.exe", "sqlite3.dll"):
        shutil.copy(fetched_sqlite() / name, name)
    probe = lab.probe("""
        command: [./sqlite3.exe, ":memory:", "select random()"]
        inputs: [sqlite3.exe, sqlite3.dll]
        timeout: 400""")

    result = twinrun.hunt(probe, runs=2, guest=windows_guest)

    assert result.verdict == "reproducible-when-pinned", result
    pinned = result.inputs + result.latent
    assert "GetCurrentProcessId" in [found.function for found in pinned]
    assert all(found.caller.startswith("sqlite3.dll+") for found in pinned)
