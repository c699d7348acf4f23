"""Keeps each input in place until the program has had time to see it.

A game looks at the keys once a frame, so it misses one that goes down and up in between, and hooks or a busy machine
can make a frame of any length. But each frame begins by reading the window's messages. So the program's frames can
be counted from outside, by sending its window an empty message and waiting for the answer.
"""

import sys
import time
from dataclasses import dataclass
from threading import Event

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.job import CancelledError
from twinrun.runner.windows.desktop import DesktopError, DesktopWindow

_SHORTEST_GAP, _LONGEST_GAP = 0.02, 0.25
"""Seconds between two messages, which keep both from being answered in one frame."""


@dataclass(frozen=True)
class Pace:
    """How one step waits for a window to take its inputs."""

    window: DesktopWindow
    frames: int
    """How many frames each input lasts. With 0 only time counts."""
    patience: float
    """The most seconds that one wait takes."""
    cancelled: Event

    def begin(self) -> None:
        """Bring the window to the front, and let the program notice: DirectInput gives it nothing until it has."""
        self.window.focus()
        self.require_frames()

    def require_frames(self, seconds: float = 0) -> None:
        """Wait as `allow_frames` does, before an input that would go astray if the program were still busy."""
        if not self.allow_frames(seconds):
            raise DesktopError(
                f"timed out; {self.window.title!r} does not read its messages. Raise `timeout` if the program is "
                "busy, or give the step `frames: 0` if it never reads them"
            )

    def allow_frames(self, seconds: float = 0) -> bool:
        """Wait for these seconds and for the frames, and return whether the frames passed in time."""
        began = time.monotonic()
        passed = self._count_frames(began + self.patience)
        self._sleep(began + seconds - time.monotonic())
        return passed

    def _count_frames(self, deadline: float) -> bool:
        """Wait for one more answer than there are frames, since a whole frame lies between two answers."""
        if not self.frames:
            return True
        gap = 0.0
        for _ in range(self.frames + 1):
            self._sleep(gap)
            asked = time.monotonic()
            while not self.window.answers():
                if not self.window.exists():
                    return True
                if time.monotonic() > deadline:
                    return False
                self._sleep(0.001)
            # Where frames are slow, reading the messages is slow too.
            gap = min(max(gap, _SHORTEST_GAP, (time.monotonic() - asked) / 2), _LONGEST_GAP)
        return True

    def _sleep(self, seconds: float) -> None:
        if self.cancelled.wait(max(seconds, 0)):
            raise CancelledError
