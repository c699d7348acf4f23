"""Learns of every process that starts in a job object, however it is started and however briefly it runs."""

import ctypes
import sys
import threading
from contextlib import suppress
from ctypes import byref, c_size_t, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPVOID
from pathlib import Path

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.windows import api

JOB_COMPLETION_PORT, JOB_MESSAGE_NEW_PROCESS = 7, 6
_FROM_JOB, _STOP = 1, 2

_create_port = api.checked("kernel32!CreateIoCompletionPort", HANDLE, HANDLE, HANDLE, c_size_t, DWORD)
_receive = api.checked("kernel32!GetQueuedCompletionStatus", BOOL, HANDLE, LPVOID, LPVOID, LPVOID, DWORD)
_post = api.checked("kernel32!PostQueuedCompletionStatus", BOOL, HANDLE, DWORD, c_size_t, LPVOID)


class _Association(ctypes.Structure):
    _fields_ = (("key", c_size_t), ("port", HANDLE))


def _file_name(pid: int) -> str | None:
    with suppress(OSError):
        return Path(api.image(pid)).name
    return None


class Newcomers:
    """Listens on a thread of its own to the job object that it is given to `watch`."""

    def __init__(self) -> None:
        self._names: dict[int, str | None] = {}
        self._handles: list[int] = []
        self._port = _create_port(HANDLE(-1), None, 0, 1)
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def watch(self, job: int) -> None:
        association = _Association(_FROM_JOB, self._port)
        api.set_job_information(job, JOB_COMPLETION_PORT, byref(association), sizeof(association))

    def names(self) -> dict[int, str | None]:
        """Return each process's file name, in the order of their starts. None if it was gone too soon to ask."""
        # Wine tells of a process before it knows its name, so a missing name is asked for again.
        return {pid: name or _file_name(pid) for pid, name in self._names.copy().items()}

    def _listen(self) -> None:
        message, key, pid = DWORD(), c_size_t(), c_size_t()
        while key.value != _STOP:
            _receive(self._port, byref(message), byref(key), byref(pid), api.INFINITE)
            if key.value == _FROM_JOB and message.value == JOB_MESSAGE_NEW_PROCESS:
                self._names[pid.value] = self._meet(pid.value)

    def _meet(self, pid: int) -> str | None:
        """Return the file name of a process that has just started, and keep a handle to it."""
        with suppress(OSError):
            # A handle keeps the process's exit code, and keeps its number from being used again.
            self._handles.append(api.open_process(api.PROCESS_QUERY_LIMITED_INFORMATION, False, pid))
        return _file_name(pid)

    def close(self) -> None:
        _post(self._port, 0, _STOP, None)
        self._thread.join()
        for handle in (*self._handles, self._port):
            api.close_handle(handle)
