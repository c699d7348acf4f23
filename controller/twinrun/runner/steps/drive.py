"""What a step has to work with."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import TypeVar

from twinrun.runner.files.workspace import Workspace
from twinrun.runner.hooks.rings import Rings
from twinrun.runner.job import CancelledError, Job, RunFailedError
from twinrun.runner.system import POLL, Process

T = TypeVar("T")


@dataclass
class Drive:
    job: Job
    process: Process
    workspace: Workspace
    env: dict[str, str]
    folder: Path
    """The capture being written."""
    streams: dict[str, Path]
    rings: Rings | None
    cancelled: Event
    deadline: float = 0.0
    """Of the current step, by `time.monotonic`."""
    seen: dict[str, int] = field(default_factory=dict)
    """How much of each stream earlier steps have matched."""
    title: str = ""
    """Part of the title of the window that desktop steps act on."""

    def until(
        self, ready: Callable[[], T | None], state: Callable[[], str] = str, *, alive: bool = True
    ) -> T:
        """Waits for `ready` to give something true.

        `state` says how far things got. With `alive`, the program's end is a failure.
        """
        while True:
            ended = self.process.wait(0) is not None
            if found := ready():
                return found
            if self.cancelled.is_set():
                raise CancelledError
            if self.rings and self.rings.error:
                raise self.rings.error
            if (ended and alive) or time.monotonic() > self.deadline:
                cause = "the program ended first" if ended and alive else "timed out"
                raise RunFailedError("; ".join(filter(None, [cause, state()])))
            if ended:
                time.sleep(POLL)
            else:
                self.process.wait(POLL)
