"""Holds a new process at its entry point, with its libraries loaded, while Frida attaches.

Frida's own spawn would do, but it keeps the exit status to itself and sets the process up differently from a
bare one. Here the entry point becomes an endless sleep for a moment, and then gets its code and registers back.
"""

import ctypes
import os
import signal
import struct
import sys
from pathlib import Path

from twinrun.runner.job import RunFailedError
from twinrun.runner.linux import tree

assert sys.platform == "linux"

_TRACEME, _CONT, _DETACH, _GETREGSET, _SETREGSET, _SEIZE, _INTERRUPT = (
    0,
    7,
    17,
    0x4204,
    0x4205,
    0x4206,
    0x4207,
)
_AT_ENTRY, _NT_PRSTATUS = 9, 1
_CODE = {
    3: ("0f0b", "b81d000000 cd80 ebf7"),
    62: ("0f0b", "b822000000 0f05 ebf7"),
    183: ("00000000", "280980d2 000080d2 010080d2 020080d2 030080d2 010000d4 faffff17"),
}
"""For x86, x86-64 and arm64: an illegal instruction, which stops with the counter on it, and `for (;;) pause();`."""


def _ptrace(request: int, pid: int = 0, data: int = 0, address: int = 0) -> None:
    if tree.libc.ptrace(request, pid, ctypes.c_void_p(address), ctypes.c_void_p(data)) == -1:
        raise RunFailedError(
            f"the system does not allow tracing the program: {os.strerror(ctypes.get_errno())}"
        )


def trace_me() -> None:
    """Runs in the child, before exec."""
    _ptrace(_TRACEME)


def _next_stop(pid: int) -> int:
    state = os.waitid(os.P_PID, pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    if state is None or state.si_code != os.CLD_TRAPPED:
        raise RunFailedError("the program ended before its first instruction")
    os.waitpid(pid, 0)
    return state.si_status & 0xFF


class Hold:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        _next_stop(pid)
        with Path(f"/proc/{pid}/exe").open("rb") as file:
            width, machine = struct.unpack("<4xB13xH", file.read(20))
        if machine not in _CODE:
            raise RunFailedError("hooks need an x86, x86-64 or arm64 program")
        trap, sleep = map(bytes.fromhex, _CODE[machine])
        vector = Path(f"/proc/{pid}/auxv").read_bytes()
        self._entry: int = dict(struct.iter_unpack("<QQ" if width == 2 else "<II", vector))[_AT_ENTRY]
        self._original = self._swap(trap.ljust(len(sleep), b"\0"))
        _ptrace(_CONT, pid)
        while (number := _next_stop(pid)) != signal.SIGILL:
            _ptrace(_CONT, pid, number)
        self._registers = ctypes.create_string_buffer(1024)
        self._vector = (ctypes.c_size_t * 2)(ctypes.addressof(self._registers), len(self._registers))
        _ptrace(_GETREGSET, pid, ctypes.addressof(self._vector), _NT_PRSTATUS)
        self._swap(sleep)
        _ptrace(_DETACH, pid)

    def _swap(self, code: bytes) -> bytes:
        with Path(f"/proc/{self._pid}/mem").open("r+b", buffering=0) as memory:
            before = os.pread(memory.fileno(), len(code), self._entry)
            os.pwrite(memory.fileno(), code, self._entry)
        return before

    def release(self) -> None:
        _ptrace(_SEIZE, self._pid)
        _ptrace(_INTERRUPT, self._pid)
        pending = _next_stop(self._pid)
        self._swap(self._original)
        _ptrace(_SETREGSET, self._pid, ctypes.addressof(self._vector), _NT_PRSTATUS)
        _ptrace(_DETACH, self._pid, 0 if pending == signal.SIGTRAP else pending)
