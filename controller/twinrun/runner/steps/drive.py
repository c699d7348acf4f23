"""What a step has to work with, and the one way in which every step waits."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import TypeVar

from twinrun.runner.files.outputs import OutputFiles
from twinrun.runner.hooks.rings import Rings
from twinrun.runner.job import CancelledError, Job, RunFailedError
from twinrun.runner.system import POLL, Process

T = TypeVar("T")


@dataclass
class Drive:
    """A running program, as its steps see it."""

    job: Job
    process: Process
    directory: Path
    """The program's working directory."""
    outputs: OutputFiles
    env: dict[str, str]
    folder: Path
    """The capture being written."""
    streams: dict[str, Path]
    rings: Rings | None
    cancelled: Event
    timeout: float = 0.0
    """How many seconds the current step has."""
    deadline: float = 0.0
    """When the current step times out, by `time.monotonic`."""
    seen: dict[str, int] = field(default_factory=dict)
    """How much of each stream earlier steps have matched."""
    title: str = ""
    """Part of the title of the window that desktop steps act on."""
    pointer: tuple[int, int] | None = None
    """Where in that window the steps have left the mouse."""
    clicked: float = 0.0
    """When a step last pressed a button there, by `time.monotonic`."""

    def until(
        self, ready: Callable[[], T | None], state: Callable[[], str] = lambda: "", *, alive: bool = True
    ) -> T:
        """Wait until `ready` returns something true, and return that.

        Raise RunFailedError at the deadline, and with `alive` also when the program ends. `state` says for its
        message how far things got.
        """
        while True:
            # Both are read before the look, so that a wait fails only after a look that came later.
            ended, is_late = self.has_ended(), time.monotonic() > self.deadline
            if found := ready():
                return found
            if self.cancelled.is_set():
                raise CancelledError
            if self.rings and self.rings.error:
                raise self.rings.error
            if ended and alive:
                raise _failure("the program ended first", state())
            if is_late:
                raise _failure("timed out", state())
            if ended:
                time.sleep(POLL)
            else:
                self.process.wait(POLL)

    def has_ended(self) -> bool:
        return self.process.wait(0) is not None


def _failure(cause: str, state: str) -> RunFailedError:
    return RunFailedError(f"{cause}; {state}" if state else cause)
