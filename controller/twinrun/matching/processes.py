"""Runs the engine's processes side by side, and ends those that hang, with all that they started."""

import contextlib
import errno
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from twinrun.runner.job import STREAMS
from twinrun.running.process_tree import end_with_children

MAX_STREAM = 1 << 30
"""An engine that has printed more than this is ended before it fills the disk."""
_BUSY_SECONDS = 10


class EngineEnding(NamedTuple):
    exit_code: int
    stopped: str | None
    """Why twinrun ended the process, or None if it ended by itself."""
    timed_out: bool


@dataclass
class _Running:
    process: "subprocess.Popen[bytes]"
    deadline: float
    folder: Path
    stopped: str | None = None
    timed_out: bool = False


class EngineProcesses:
    """The processes of one match. Worker threads call `run`, and the main thread calls `watch` while it waits."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._running: dict[int, _Running] = {}
        self._closed = False
        self._lock = threading.Lock()

    def run(
        self, command: Sequence[str], executable: str, work: Path, env: Mapping[str, str], streams: Path
    ) -> EngineEnding:
        """Run a command in `work` until it ends. Its streams become files in the folder `streams`."""
        with (
            (streams / "stdout").open("wb") as stdout,
            (streams / "stderr").open("wb") as stderr,
            self._lock,
        ):
            if self._closed:
                return EngineEnding(1, "was not run", timed_out=False)
            process = _once_not_busy(
                lambda: subprocess.Popen(
                    command,
                    executable=executable,
                    cwd=work,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            )
            running = self._running[process.pid] = _Running(
                process, time.monotonic() + self._seconds, streams
            )
        if sys.platform == "win32":
            process.wait()
        else:
            # The process is not reaped yet, so that its number cannot go to another before its children are ended.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            end_with_children(process)
        with self._lock:
            del self._running[process.pid]
        return EngineEnding(process.wait(), running.stopped, running.timed_out)

    def watch(self) -> None:
        """End each process that has run for too long, or has printed too much."""
        with self._lock:
            for running in self._running.values():
                if running.stopped:
                    continue
                if time.monotonic() > running.deadline:
                    running.stopped, running.timed_out = f"did not end within {self._seconds:g} s", True
                elif _printed(running.folder) > MAX_STREAM:
                    running.stopped = f"printed over {MAX_STREAM >> 30} GiB"
                if running.stopped:
                    end_with_children(running.process)

    def close(self) -> None:
        """End all processes, and start no more."""
        with self._lock:
            self._closed = True
            for running in self._running.values():
                running.stopped = running.stopped or "was not run to its end"
                end_with_children(running.process)


def _once_not_busy(start: Callable[[], "subprocess.Popen[bytes]"]) -> "subprocess.Popen[bytes]":
    """Start a process as soon as nobody has its file open for writing, before which Linux refuses.

    Any process that another thread starts briefly shares all our open files, and so may have an input that was just laid.
    """
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            return start()
        except OSError as error:
            if error.errno != errno.ETXTBSY or time.monotonic() > deadline:
                raise
        time.sleep(0.005)


def _printed(folder: Path) -> int:
    with contextlib.suppress(OSError):  # The engine may have removed the files.
        return sum((folder / name).stat().st_size for name in STREAMS)
    return 0


def failure_of(ending: EngineEnding, accepted: Sequence[int]) -> str | None:
    """Return how the engine failed, as words that follow "the engine", or None if it ended as it should."""
    code = ending.exit_code
    if ending.stopped:
        return ending.stopped
    if code in accepted:
        return None
    if code < 0:
        return f"crashed ({signal.strsignal(-code) or f'signal {-code}'})"
    if code >= 0xC0000000:  # Windows gives a process that faults the exception's code.
        return f"crashed ({code:#x})"
    return f"exited with {code}"
