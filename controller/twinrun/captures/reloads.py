"""The samples of a process that reloaded, each seen as a capture of its own."""

import itertools
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from twinrun.captures.capture import Capture, member
from twinrun.runner.job import Digest


@dataclass(frozen=True)
class Reload(Capture):
    number: int

    @property
    def _prefix(self) -> str:
        return f"outputs/samples/{self.number}/"

    @cached_property
    def outputs(self) -> dict[str, Digest]:
        files = self.run["files"].items()
        return {
            name.removeprefix(self._prefix): each for name, each in files if name.startswith(self._prefix)
        }

    def output(self, name: str) -> Path:
        super().output(name)  # Refuses a wrong name.
        return member(self.folder, self._prefix + name)

    def span(self, hook: str) -> slice:
        """Which of the hook's calls belong to this sample."""
        start, stop = (
            json.loads(member(self.folder, _marks(number)).read_bytes())["calls"].get(hook, 0)
            if number >= 0
            else 0
            for number in (self.number - 1, self.number)
        )
        return slice(start, stop)


def samples_of(capture: Capture) -> list[Capture]:
    """The capture itself, unless it reloaded."""
    numbers = itertools.takewhile(lambda number: _marks(number) in capture.run["files"], itertools.count())
    return [Reload(capture.folder, capture.manifest, number) for number in numbers] or [capture]


def _marks(number: int) -> str:
    return f"events/sample-{number}.json"
