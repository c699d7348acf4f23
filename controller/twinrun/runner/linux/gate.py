"""Has every process of a run wait at each exec, until the runner is ready to catch the new program.

This is a seccomp filter that notifies the runner. Children inherit it, and it sees static programs and raw system
calls too. Unlike tracing the whole tree, it leaves signals alone, and leaves the program free for Frida to trace.
"""

import ctypes
import fcntl
import os
import platform
import re
import select
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

# ruff: noqa: E402
assert sys.platform == "linux"

from twinrun.runner.linux import tree

_EXEC_CALLS = {0x40000003: (11, 358), 0xC000003E: (59, 322), 0xC00000B7: (221, 281), 0x40000028: (11, 387)}
"""The numbers of execve and execveat on x86, x86-64, arm64 and Arm, by seccomp's name for the processor."""
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL_NUMBER, _PROCESSOR = 0, 4
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_MODE_FILTER, _SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 1, 4, 8, 32
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION_SIZE = 80
_PR_SET_NO_NEW_PRIVS = 38

_KERNEL = tuple(int(part) for part in re.findall(r"\d+", platform.release())[:2])
STEADY = _KERNEL >= (5, 19)
"""Whether a waiting thread goes on waiting when it gets a signal. Before, it starts its call again."""


def _filter() -> bytes:
    """Return the seccomp program that notifies the runner of each exec, and allows every other call."""

    def instruction(code: int, value: int, if_equal: int = 0, otherwise: int = 0) -> bytes:
        return struct.pack("<HBBI", code, if_equal, otherwise, value)

    program = [instruction(_LOAD, _PROCESSOR)]
    for processor, (execve, execveat) in _EXEC_CALLS.items():
        program += [
            instruction(_JUMP_IF_EQUAL, processor, otherwise=5),
            instruction(_LOAD, _CALL_NUMBER),
            instruction(_JUMP_IF_EQUAL, execve, if_equal=2),
            instruction(_JUMP_IF_EQUAL, execveat, if_equal=1),
            instruction(_RETURN, _ALLOW),
            instruction(_RETURN, _NOTIFY),
        ]
    return b"".join([*program, instruction(_RETURN, _ALLOW)])


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


_FILTER = _filter()
# The number of the system call `seccomp`, for the runner's own processor.
if platform.machine() == "aarch64":
    _SECCOMP = 277
elif sys.maxsize > 1 << 32:
    _SECCOMP = 317
else:
    _SECCOMP = 354


@dataclass(frozen=True)
class Exec:
    """A thread that waits at the gate."""

    ticket: int
    thread: int


class Gate:
    """The runner's end of the filter, with a thread that takes each exec from it."""

    def __init__(self) -> None:
        self.on_exec: Callable[[Exec], None] = self.let_through
        """Gets each exec, on the gate's own thread, and must see to it that it is let through."""
        self.trouble: str | None = None
        """Why the gate could not be put up, once the first program has started."""
        self._ours, self._childs = socket.socketpair()
        self._listener = -1
        self._answered = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def install(self) -> None:
        """Put the gate up, and send the runner its end of it. This runs in the child, before its exec."""
        if _KERNEL < (5, 5):
            self._childs.send(b"that needs Linux 5.5")
            return
        flags = _NEW_LISTENER | _SPEC_ALLOW
        if STEADY:
            flags |= _WAIT_KILLABLE
        program = ctypes.byref(_Program(len(_FILTER) // 8, _FILTER))
        listener = tree.libc.syscall(_SECCOMP, _SET_MODE_FILTER, flags, program)
        if listener == -1:  # Only root may have a filter and still gain privileges.
            tree.libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            listener = tree.libc.syscall(_SECCOMP, _SET_MODE_FILTER, flags, program)
        if listener == -1:
            self._childs.send(f"seccomp was refused ({os.strerror(ctypes.get_errno())})".encode())
        else:
            socket.send_fds(self._childs, [b"up"], [listener])

    def is_up(self) -> bool:
        """Return whether the child could put the gate up. Call it once the first program has started."""
        self._answered.wait()
        return self.trouble is None

    def let_through(self, waiting: Exec) -> None:
        with suppress(FileNotFoundError):  # The thread was killed, or will ask again after a signal.
            fcntl.ioctl(self._listener, _SEND, struct.pack("<QqiI", waiting.ticket, 0, 0, _CONTINUE))

    def _serve(self) -> None:
        """Learn from the child whether the gate is up, and if so take its execs until it is shut."""
        message, descriptors, _, _ = socket.recv_fds(self._ours, 200, 1)
        if descriptors:
            self._listener = descriptors[0]
            os.set_inheritable(self._listener, False)
        else:
            self.trouble = message.decode()
        self._answered.set()
        if descriptors:
            self._take_execs()

    def _take_execs(self) -> None:
        watched = select.poll()
        watched.register(self._listener, select.POLLIN)
        watched.register(self._ours, select.POLLIN)
        # Anything else means that the gate is being shut, or that no process is left.
        while watched.poll() == [(self._listener, select.POLLIN)]:
            notification = bytearray(_NOTIFICATION_SIZE)
            try:
                fcntl.ioctl(self._listener, _RECEIVE, notification)
            except (FileNotFoundError, InterruptedError):
                continue
            self.on_exec(Exec(*struct.unpack_from("<QI", notification)))

    def shut(self) -> None:
        """Take no more execs. Those that come later wait until their processes are killed."""
        self._childs.close()
        if self._thread.is_alive():
            self._ours.shutdown(socket.SHUT_RD)
            self._thread.join()

    def close(self) -> None:
        self.shut()
        self._ours.close()
        if self._listener != -1:
            os.close(self._listener)
            self._listener = -1
