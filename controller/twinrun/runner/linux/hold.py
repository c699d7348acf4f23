"""Holds a new process at its entry point, with its libraries loaded, while Frida attaches.

Frida's own spawn would do, but it keeps the exit status to itself and sets the process up differently from a
bare one. Here the entry point becomes a jump to itself for a moment, and no register is touched.
"""

import ctypes
import os
import signal
import struct
import sys
from pathlib import Path

from twinrun.runner.job import RunFailedError
from twinrun.runner.linux.tree import libc

assert sys.platform == "linux"

_TRACEME, _CONT, _DETACH, _SEIZE, _INTERRUPT = 0, 7, 17, 0x4206, 0x4207
_AT_ENTRY = 9
_X86 = (b"\x0f\x0b", b"\xeb\xfe")
_CODE = {3: _X86, 62: _X86, 183: (b"\0\0\0\0", b"\0\0\0\x14")}
"""By ELF machine: an illegal instruction, which stops with the counter on it, and a jump to itself."""


def _ptrace(request: int, pid: int = 0, data: int = 0) -> None:
    if libc.ptrace(request, pid, None, ctypes.c_void_p(data)) == -1:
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
        trap, spin = _CODE[machine]
        vector = Path(f"/proc/{pid}/auxv").read_bytes()
        self._entry: int = dict(struct.iter_unpack("<QQ" if width == 2 else "<II", vector))[_AT_ENTRY]
        self._original = self._swap(trap)
        _ptrace(_CONT, pid)
        while (number := _next_stop(pid)) != signal.SIGILL:
            _ptrace(_CONT, pid, number)
        self._swap(spin)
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
        _ptrace(_DETACH, self._pid, 0 if pending == signal.SIGTRAP else pending)
