"""Asks Windows which window holds the focus."""

import ctypes
import os
import sys
from ctypes import byref, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, HWND, INT, LPVOID, RECT
from pathlib import Path

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.windows import api
from twinrun.runner.windows.focus_holder import FocusHolder

TOKEN_QUERY, TOKEN_ELEVATION = 0x8, 20
GUI_INMENUMODE = 0x4

foreground_window = api.bind("user32!GetForegroundWindow", HWND)
window_owner = api.bind("user32!GetWindowThreadProcessId", DWORD, HWND, LPVOID)
_thread_info = api.bind("user32!GetGUIThreadInfo", BOOL, DWORD, LPVOID)
_open_token = api.checked("advapi32!OpenProcessToken", BOOL, HANDLE, DWORD, LPVOID)
_read_token = api.checked("advapi32!GetTokenInformation", BOOL, HANDLE, INT, LPVOID, DWORD, LPVOID)


class _ThreadInfo(ctypes.Structure):
    _fields_ = (("size", DWORD), ("flags", DWORD), ("windows", HWND * 6), ("caret", RECT))


def focus_holder() -> FocusHolder | None:
    """Return the window in front, or None if there is none or its process will not say what it is."""
    pid, info = DWORD(), _ThreadInfo(size=sizeof(_ThreadInfo))
    thread = window_owner(foreground_window(), byref(pid))
    if not thread:
        return None
    _thread_info(thread, byref(info))
    try:
        program = Path(api.image(pid.value)).name
    except OSError:
        return None
    is_elevated = _is_elevated(pid.value) and not _is_elevated(os.getpid())
    return FocusHolder(program, is_elevated, has_open_menu=bool(info.flags & GUI_INMENUMODE))


def _is_elevated(pid: int) -> bool:
    process = api.open_process(api.PROCESS_QUERY_LIMITED_INFORMATION, False, pid)
    token, elevation = HANDLE(), DWORD()
    try:
        _open_token(process, TOKEN_QUERY, byref(token))
        _read_token(token, TOKEN_ELEVATION, byref(elevation), sizeof(elevation), byref(DWORD()))
    except PermissionError:  # Only a process with more rights than this one keeps its token from it.
        return True
    finally:
        api.close_handle(token)
        api.close_handle(process)
    return bool(elevation.value)
