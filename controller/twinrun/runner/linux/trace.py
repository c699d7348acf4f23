"""Traces threads with ptrace. Only the runner's thread that began the tracing may act on one."""

import ctypes
import os
import signal
import sys
from dataclasses import dataclass

# ruff: noqa: E402
assert sys.platform == "linux"

from twinrun.runner.linux import tree

_TRACEME, _CONT, _SINGLESTEP, _DETACH = 0, 7, 9, 17
_SETOPTIONS, _GETREGSET, _SETREGSET = 0x4200, 0x4204, 0x4205
_SEIZE, _INTERRUPT, _LISTEN = 0x4206, 0x4207, 0x4208
_NT_PRSTATUS = 1
_WALL, _WNOTHREAD = 0x40000000, 0x20000000

REPORT_CHILDREN, REPORT_EXEC = 0x2 | 0x4 | 0x8, 0x10
"""Options: also trace what it forks and the threads that it starts, and stop it after an exec."""
EVENT_EXEC, EVENT_STOP = 4, 128


class EndedError(Exception):
    """The traced process has ended."""


@dataclass(frozen=True)
class Stop:
    """Why a traced thread has stopped."""

    thread: int
    signal: int
    event: int
    """Zero if a signal is about to be delivered."""

    @property
    def pending(self) -> int:
        """The signal that the thread must still get, or zero."""
        return 0 if self.event else self.signal

    @property
    def is_suspension(self) -> bool:
        """Whether its whole process has been suspended, as by SIGSTOP."""
        return self.event == EVENT_STOP and self.signal != signal.SIGTRAP


def _ptrace(request: int, thread: int = 0, data: int = 0, address: int = 0) -> None:
    if tree.libc.ptrace(request, thread, ctypes.c_void_p(address), ctypes.c_void_p(data)) == -1:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


def trace_me() -> None:
    """Have a new child stop after its exec. It runs in that child."""
    _ptrace(_TRACEME)


def _look(kind: int, thread: int, flags: int) -> tuple[int, Stop | None]:
    """Wait for a traced thread to stop or end. Return it, with its stop or else None."""
    # Only a look, which takes nothing away: an exit status belongs to the process's parent.
    state = os.waitid(kind, thread, os.WEXITED | os.WSTOPPED | os.WNOWAIT | _WALL | flags)
    assert state
    if state.si_code != os.CLD_TRAPPED:
        return state.si_pid, None
    stop = Stop(state.si_pid, state.si_status & 0xFF, state.si_status >> 8)
    if stop.event == EVENT_EXEC:
        # An exec may change a thread's number, and Linux accepts the new one only once the stop has been taken.
        os.waitid(os.P_PID, stop.thread, os.WSTOPPED | os.WNOHANG | _WALL)
    return stop.thread, stop


def next_change() -> tuple[int, Stop | None]:
    """Wait until one of the threads that this thread traces stops, or ends. Return it, and its stop if any."""
    return _look(os.P_ALL, 0, _WNOTHREAD)


def hand_over(thread: int) -> None:
    """Pass the news that a traced thread has ended on to its parent."""
    os.waitpid(thread, _WALL)


@dataclass(frozen=True)
class Tracee:
    """A traced thread. Its methods raise ProcessLookupError if it has been killed."""

    thread: int

    def seize(self, options: int = 0) -> None:
        _ptrace(_SEIZE, self.thread, options)

    def set_options(self, options: int) -> None:
        _ptrace(_SETOPTIONS, self.thread, options)

    def interrupt(self) -> None:
        _ptrace(_INTERRUPT, self.thread)

    def wait(self) -> Stop:
        """Wait for its next stop."""
        try:
            _, stop = _look(os.P_PID, self.thread, 0)
        except ChildProcessError:
            raise EndedError from None
        if stop is None:
            raise EndedError
        return stop

    def resume(self, pending: int = 0) -> None:
        _ptrace(_CONT, self.thread, pending)

    def stay_suspended(self) -> None:
        _ptrace(_LISTEN, self.thread)

    def step(self) -> None:
        """Have it execute one instruction."""
        _ptrace(_SINGLESTEP, self.thread)
        while (stop := self.wait()).pending != signal.SIGTRAP:
            _ptrace(_SINGLESTEP, self.thread, stop.pending)

    def detach(self, pending: int = 0) -> None:
        _ptrace(_DETACH, self.thread, pending)

    def registers(self) -> bytes:
        room = ctypes.create_string_buffer(1024)
        vector = (ctypes.c_size_t * 2)(ctypes.addressof(room), len(room))
        _ptrace(_GETREGSET, self.thread, ctypes.addressof(vector), _NT_PRSTATUS)
        return room.raw[: vector[1]]

    def set_registers(self, registers: bytes) -> None:
        room = ctypes.create_string_buffer(registers)
        vector = (ctypes.c_size_t * 2)(ctypes.addressof(room), len(registers))
        _ptrace(_SETREGSET, self.thread, ctypes.addressof(vector), _NT_PRSTATUS)
