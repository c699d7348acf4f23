"""The samples of a process that reloaded, each seen as a capture of its own."""

import itertools
import json
from dataclasses import dataclass
from functools import cached_property

from twinrun.captures.capture import Capture
from twinrun.runner.job import Digest


@dataclass(frozen=True)
class Reload(Capture):
    number: int

    @property
    def _outputs_folder(self) -> str:
        return f"outputs/samples/{self.number}/"

    @cached_property
    def outputs(self) -> dict[str, Digest]:
        files = self.run.files.items()
        return {
            name.removeprefix(self._outputs_folder): each
            for name, each in files
            if name.startswith(self._outputs_folder)
        }

    def span(self, hook: str) -> slice:
        """Which of the hook's calls belong to this sample."""
        start, stop = (
            json.loads(self.file(_marks(number)).read_bytes())["calls"].get(hook, 0) if number >= 0 else 0
            for number in (self.number - 1, self.number)
        )
        return slice(start, stop)


def samples_of(capture: Capture) -> list[Capture]:
    """The capture itself, unless it reloaded."""
    numbers = itertools.takewhile(lambda number: _marks(number) in capture.run.files, itertools.count())
    return [
        Reload(capture.folder, capture.manifest, number, checked=capture.checked) for number in numbers
    ] or [capture]


def _marks(number: int) -> str:
    return f"events/sample-{number}.json"
