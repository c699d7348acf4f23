"""A pseudo-terminal for a program that needs one. All that the program shows on it goes into a file."""

import contextlib
import fcntl
import os
import select
import shutil
import signal
import sys
import termios
import threading
import time
from pathlib import Path

from twinrun.runner.job import TERMINAL_COLUMNS, TERMINAL_ROWS

assert sys.platform == "linux"

_LOCAL_MODES, _CONTROL_CHARACTERS = 3, 6
"""Indexes into what `tcgetattr` gives."""
_TICK = 0.02
_END_OF_INPUT_EVERY = 0.2


def take_terminal() -> None:
    """Make standard input the terminal that /dev/tty opens. This runs in the child, before its exec."""
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # Otherwise the program's exit would end its children in the middle of their outputs.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


class Terminal:
    """A program's terminal. Like the pipe that it replaces, it takes input through `write` and `close`."""

    def __init__(self, transcript: Path, user: str | None) -> None:
        self.transcript = transcript
        self._error: OSError | None = None
        """Why the transcript is not whole, if it is not."""
        self._master, self.device = os.openpty()
        self.path = Path(os.ttyname(self.device))
        if user:
            shutil.chown(self.path, user)
        os.set_blocking(self._master, False)
        termios.tcsetwinsize(self.device, (TERMINAL_ROWS, TERMINAL_COLUMNS))
        modes = termios.tcgetattr(self.device)
        # An echo would land among the program's output wherever the timing put it.
        modes[_LOCAL_MODES] &= ~termios.ECHO
        termios.tcsetattr(self.device, termios.TCSANOW, modes)
        self._lock = threading.Lock()
        self._input_ended = self._removed = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def write(self, data: bytes | memoryview, /) -> int:
        """Type some of `data`, and return how much. A line break is the Enter key."""
        keys = bytes(data[:1024]).replace(b"\n", b"\r")
        while True:
            with self._lock, contextlib.suppress(BlockingIOError):
                if self._input_ended or self._removed:
                    raise BrokenPipeError
                return os.write(self._master, keys)
            time.sleep(_TICK)

    def close(self) -> None:
        """End the input. The terminal stays until `remove`."""
        self._input_ended = True

    def drain(self) -> None:
        """Bring the transcript up to date."""
        with self._lock, contextlib.suppress(BlockingIOError):
            # The limit is more than a terminal holds, and lets this return while a program prints without end.
            for _ in range(64):
                if self._removed:
                    return
                self._keep(os.read(self._master, 4096))

    def _keep(self, shown: bytes) -> None:
        try:
            with self.transcript.open("ab") as file:
                file.write(shown)
        except OSError as error:
            self._error = error

    def remove(self) -> None:
        """Close the terminal once the program's processes have ended. Raise if the transcript is not whole."""
        self.drain()
        with self._lock:
            self._removed = True
        self._thread.join()
        os.close(self.device)
        os.close(self._master)
        if self._error:
            raise self._error

    def _serve(self) -> None:
        """Copy what the program shows. Once the input has ended, offer that end whenever it falls silent."""
        active = time.monotonic()
        while not self._removed:
            if _readable(self._master, _TICK):
                self.drain()
                active = time.monotonic()
            elif self._input_ended and time.monotonic() - active > _END_OF_INPUT_EVERY:
                self._offer_end_of_input()
                active = time.monotonic()

    def _offer_end_of_input(self) -> None:
        """Type Ctrl-D for a program that waits for a line. To one that reads single keys it would be a key."""
        with contextlib.suppress(termios.error, OSError):
            modes = termios.tcgetattr(self.device)
            if not modes[_LOCAL_MODES] & termios.ICANON or _readable(self.device, 0):
                return
            os.write(self._master, modes[_CONTROL_CHARACTERS][termios.VEOF])
            time.sleep(_TICK)
            # If nothing has read it, take it back, since the program may yet turn to single keys. Where it
            # only ended a line that had no Enter, that line must stay.
            # The kernel may not have handled the key yet. Polling waits until it has, and FIONREAD does not.
            if not _readable(self.device, 0):
                return
            waiting = fcntl.ioctl(self.device, termios.FIONREAD, bytes(4))
            if not any(waiting):
                termios.tcflush(self.device, termios.TCIFLUSH)


def _readable(descriptor: int, seconds: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(seconds * 1000))
