"""Finds the libraries that a program uses. runner/linux/libraries.py is its counterpart."""

import ctypes
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from ctypes import byref, c_void_p, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPVOID, LPWSTR
from pathlib import Path

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.windows import api
from twinrun.runner.windows.process import Process

PROCESS_QUERY_INFORMATION, PROCESS_VM_READ = 0x400, 0x10
LIST_MODULES_ALL = 3
MOST_MODULES = 2048

_list_modules = api.checked("kernel32!K32EnumProcessModulesEx", BOOL, HANDLE, LPVOID, DWORD, LPVOID, DWORD)
_module_path = api.checked("kernel32!K32GetModuleFileNameExW", DWORD, HANDLE, HANDLE, LPWSTR, DWORD)


def is_the_systems(path: Path) -> bool:
    # Wine loads its own DLLs from such a folder, in place of the copies in the Windows folder.
    if path.match("wine/*-windows/*"):
        return True
    return path.is_relative_to(os.environ.get("SYSTEMROOT", "C:\\Windows"))


def loaded(process: Process, *, children: bool) -> set[str]:
    """Return the modules that the program, and perhaps its children, are known to have loaded so far."""
    found = process.reported_libraries()
    if not children:
        return found
    for pid in process.pids():
        # The watch for a crash is told of every library, so only the processes without one are asked.
        if pid != process.pid or not process.reported_libraries():
            with suppress(OSError):  # The process is only starting, or has just ended.
                found |= _modules(pid)
    return found


def linked(executable: Path, folder: Path, env: Mapping[str, str], user: str | None) -> frozenset[str]:
    """Return nothing: Windows cannot list a program's libraries without starting it."""
    return frozenset()


def _modules(pid: int) -> set[str]:
    handle = api.open_process(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, False, pid)
    try:
        modules, used = (c_void_p * MOST_MODULES)(), DWORD()
        _list_modules(handle, modules, sizeof(modules), byref(used), LIST_MODULES_ALL)
        path = ctypes.create_unicode_buffer(api.LONGEST_PATH)
        found = set()
        for module in modules[: used.value // sizeof(c_void_p)]:
            _module_path(handle, module, path, len(path))
            found.add(path.value)
        return found
    finally:
        api.close_handle(handle)
