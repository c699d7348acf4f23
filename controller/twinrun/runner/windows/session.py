"""Carries the runner's standard input and output between sshd and the logged-on user's desktop.

The two sides meet on a named pipe and prove to each other that they know a key made for this one start.
The desktop side owns the pipe: one made by an administrator's elevated SSH login would refuse the desktop.
"""

import io
import json
import os
import secrets
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref
from ctypes.wintypes import BOOL, DWORD, LPVOID
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import Any, BinaryIO, Protocol

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.windows import api, launch
from twinrun.runner.windows.task_result import LOG_ON

PIPE_VARIABLE = "TWINRUN_PIPE"
TASK_MARK = "task-registered"
"""In the runner's home, so that removal leaves the scheduler alone where no task was ever made."""
START_SECONDS = 120
TASK_SECONDS = 10
"""How long the task gets to take a request before the scheduler is asked what became of it."""
CHUNK = 1 << 16

_session_of = api.checked("kernel32!ProcessIdToSessionId", BOOL, DWORD, LPVOID)


class _Pipe(Protocol):
    def send_bytes(self, buf: bytes, /) -> None: ...
    def recv_bytes(self) -> bytes: ...


def session_id() -> int:
    """Return this process's session. That of services is 0, and has no desktop."""
    session = DWORD()
    _session_of(os.getpid(), byref(session))
    return session.value


def relay(argv: list[str], home: str | Path) -> int:
    """Start `argv` on the desktop, join our standard streams to its `connect`, and return its exit code."""
    folder = Path(home).resolve() / "starts" / secrets.token_hex(8)
    folder.mkdir(parents=True)
    address, key = rf"\\.\pipe\twinrun-{folder.name}", secrets.token_hex(32)
    # The rest of the environment is the desktop's own.
    env = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "TWINRUN"))}
    request = {"argv": argv, "cwd": str(Path.cwd()), "env": env | {PIPE_VARIABLE: f"{address} {key}"}}
    try:
        launch.publish(folder / launch.REQUEST, json.dumps(request))
        _start(folder)
        if pipe := _dial(address, key, folder):
            threading.Thread(target=_pump_input, args=(pipe,), daemon=True).start()
            if not _pump_output(pipe):
                return 1
        while not (folder / launch.EXIT).exists():
            time.sleep(0.02)
        sys.stderr.buffer.write((folder / launch.LOG).read_bytes())
        return int((folder / launch.EXIT).read_text())
    finally:
        # The open log of a runner that outlives us cannot be deleted, and stays as evidence.
        shutil.rmtree(folder, ignore_errors=True)


def is_relayed() -> bool:
    """Return whether `relay` started this process, which should then `connect`."""
    return PIPE_VARIABLE in os.environ


def connect() -> tuple[BinaryIO, BinaryIO]:
    """Return the relay's input and output. Once it is gone, reading gives the end and writing raises OSError."""
    address, key = os.environ.pop(PIPE_VARIABLE).split()  # The program under test must not inherit it.
    abandoned = threading.Timer(START_SECONDS, os._exit, (1,))
    abandoned.start()
    try:
        with Listener(address, authkey=key.encode()) as listener:
            pipe = listener.accept()
    finally:
        abandoned.cancel()
    return io.BufferedReader(_Reader(pipe), CHUNK), io.BufferedWriter(_Writer(pipe), CHUNK)


def remove_task() -> None:
    from twinrun.runner.windows import task

    task.remove()


def _start(folder: Path) -> None:
    """Have the request in this folder served: right here if there is a desktop, and else by the scheduled task."""
    if session_id() != 0:
        threading.Thread(target=launch.serve, args=(folder,), daemon=True).start()
        return
    from twinrun.runner.windows import task

    pythonw = Path(sys.executable).with_name("pythonw.exe")
    (folder.parents[1] / TASK_MARK).touch()
    task.register([str(pythonw), "-I", "-S", launch.__file__, str(folder.parent)], folder)
    task.run()
    _wait_for_task(folder, task.failure)


def _wait_for_task(folder: Path, failure: Callable[[], str | None]) -> None:
    """Wait until the task has taken the request in this folder. Raise OSError with the reason if it does not."""
    began = asked = time.monotonic()
    while not (folder / launch.LOG).exists():
        if time.monotonic() - asked > TASK_SECONDS:
            asked = time.monotonic()
            # The listing may be of an earlier start, so it counts only while the request still waits.
            if (reason := failure()) and not (folder / launch.LOG).exists():
                raise OSError(reason)
        if time.monotonic() - began > START_SECONDS:
            raise TimeoutError(f"the scheduled task did not start within {START_SECONDS} s; {LOG_ON}")
        time.sleep(0.02)


def _dial(address: str, key: str, folder: Path) -> _Pipe | None:
    """Connect to the desktop side's pipe. Return None if that side ended without opening it."""
    deadline = time.monotonic() + START_SECONDS
    while not (folder / launch.EXIT).exists():
        with suppress(FileNotFoundError):
            return Client(address, authkey=key.encode())
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"the runner began on the desktop, but was not ready within {START_SECONDS} s; "
                "look at the guest's console for a dialog or a virus scanner's warning"
            )
        time.sleep(0.02)
    return None


def _pump_input(pipe: _Pipe) -> None:
    # Not sys.stdin, whose lock a thread still reading at exit would hold.
    with suppress(OSError):
        while chunk := os.read(0, CHUNK):
            pipe.send_bytes(chunk)
    with suppress(OSError):
        pipe.send_bytes(b"")  # A pipe cannot be half closed, so an empty message stands for the end.


def _pump_output(pipe: _Pipe) -> bool:
    """Copy from the pipe to standard output. Return False if that closed before the desktop side finished."""
    while chunk := _receive(pipe):
        try:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
        except OSError:
            return False
    return True


def _receive(pipe: _Pipe) -> bytes:
    try:
        return pipe.recv_bytes()
    except (EOFError, OSError):
        return b""


class _Reader(io.RawIOBase):
    """The pipe's messages, read as one stream."""

    def __init__(self, pipe: _Pipe) -> None:
        self._chunks = iter(lambda: _receive(pipe), b"")
        self._rest = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._rest.readinto(buffer):
            return count
        self._rest = io.BytesIO(next(self._chunks, b""))
        return self._rest.readinto(buffer)


class _Writer(io.RawIOBase):
    """A stream that is sent as the pipe's messages."""

    def __init__(self, pipe: _Pipe) -> None:
        self._pipe = pipe

    def writable(self) -> bool:
        return True

    def write(self, buffer: Any) -> int:
        if chunk := bytes(buffer[:CHUNK]):
            self._pipe.send_bytes(chunk)
        return len(chunk)
