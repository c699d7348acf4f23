"""Tells whether a thread of any process has ended, so that the recorder's lock can be taken from it."""

import ctypes
import sys
from pathlib import Path

if sys.platform == "win32":
    from ctypes.wintypes import BOOL, DWORD, HANDLE

    from twinrun.runner.windows.api import bind, close_handle

    _open_thread = bind("kernel32!OpenThread", HANDLE, DWORD, BOOL, DWORD)
    _wait_for = bind("kernel32!WaitForSingleObject", DWORD, HANDLE, DWORD)
    _SYNCHRONIZE, _ERROR_INVALID_PARAMETER, _WAIT_OBJECT_0 = 0x100000, 87, 0

    def thread_has_ended(thread: int) -> bool:
        handle = _open_thread(_SYNCHRONIZE, False, thread)
        if not handle:
            return ctypes.get_last_error() == _ERROR_INVALID_PARAMETER
        try:
            return bool(_wait_for(handle, 0) == _WAIT_OBJECT_0)
        finally:
            close_handle(handle)

else:

    def thread_has_ended(thread: int) -> bool:
        """Return whether it has ended. A process that nothing has waited for yet is still listed, as a zombie."""
        try:
            state = Path(f"/proc/{thread}/stat").read_bytes().rpartition(b")")[2].split()[:1]
        except (FileNotFoundError, ProcessLookupError):
            return True
        return state in ([b"Z"], [b"X"])
