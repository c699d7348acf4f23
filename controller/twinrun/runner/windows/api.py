"""Calls into Windows' own libraries."""

import ctypes
import sys
from collections.abc import Callable
from ctypes.wintypes import BOOL, DWORD, HANDLE, INT, LONG, LPVOID, LPWSTR
from functools import cache
from typing import Any

assert sys.platform == "win32"

LONGEST_PATH = 32768
INFINITE = 0xFFFFFFFF


@cache
def _library(name: str) -> ctypes.WinDLL:
    # Not ctypes.windll, whose prototypes are shared with every other library in the process.
    return ctypes.WinDLL(name, use_last_error=True)


def bind(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """Return the function that is named as `library!name`, with these types for its result and arguments."""
    library, _, export = name.partition("!")
    function = _library(library)[export]
    function.restype, function.argtypes = result, arguments
    return function


def checked(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """Return a function as `bind` does, for one that fails by returning zero. It then raises OSError."""
    function = bind(name, result, *arguments)

    def call(*values: Any) -> Any:
        if outcome := function(*values):
            return outcome
        code = ctypes.get_last_error()
        raise ctypes.WinError(code, f"{name}: {ctypes.FormatError(code)}")

    return call


open_process = checked("kernel32!OpenProcess", HANDLE, DWORD, BOOL, DWORD)
close_handle = bind("kernel32!CloseHandle", BOOL, HANDLE)
set_job_information = checked("kernel32!SetInformationJobObject", BOOL, HANDLE, INT, LPVOID, DWORD)
query_process = bind("ntdll!NtQueryInformationProcess", LONG, HANDLE, INT, LPVOID, DWORD, LPVOID)
wait = bind("kernel32!WaitForSingleObject", DWORD, HANDLE, DWORD)
_query_image = checked("kernel32!QueryFullProcessImageNameW", BOOL, HANDLE, DWORD, LPWSTR, LPVOID)

PROCESS_ALL_ACCESS = 0x1FFFFF
PROCESS_QUERY_LIMITED_INFORMATION = 0x1000
PROCESS_BASIC_INFORMATION = 0


def image(pid: int) -> str:
    """Return the path of a process's executable."""
    handle = open_process(PROCESS_QUERY_LIMITED_INFORMATION, False, pid)
    try:
        path = ctypes.create_unicode_buffer(LONGEST_PATH)
        _query_image(handle, 0, path, ctypes.byref(DWORD(len(path))))
        return path.value
    finally:
        close_handle(handle)


def parent(pid: int) -> int:
    """Return the id of the process that started this one."""
    handle = open_process(PROCESS_QUERY_LIMITED_INFORMATION, False, pid)
    try:
        basic = (ctypes.c_size_t * 6)()
        query_process(handle, PROCESS_BASIC_INFORMATION, basic, ctypes.sizeof(basic), None)
        return int(basic[5])
    finally:
        close_handle(handle)
