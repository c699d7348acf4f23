"""The samples of a process that reloaded, each seen as a capture of its own."""

import json
from dataclasses import dataclass
from functools import cached_property

from twinrun.captures.capture import Capture
from twinrun.runner.job import Digest


@dataclass(frozen=True)
class Reload(Capture):
    """One sample of a process that reloaded. Its outputs are those of that sample alone."""

    number: int
    """The sample's position in the process, from 0."""

    @property
    def _outputs_folder(self) -> str:
        return f"outputs/samples/{self.number}/"

    @cached_property
    def outputs(self) -> dict[str, Digest]:
        return {
            name.removeprefix(self._outputs_folder): digest
            for name, digest in self.run.files.items()
            if name.startswith(self._outputs_folder)
        }

    def span(self, hook: str) -> slice:
        """Return which of the hook's calls belong to this sample."""
        start = self._calls_after(self.number - 1, hook) if self.number else 0
        return slice(start, self._calls_after(self.number, hook))

    def _calls_after(self, sample: int, hook: str) -> int:
        """Return how often the hook had fired when that sample ended."""
        calls: dict[str, int] = json.loads(self.file(_counts_file(sample)).read_bytes())["calls"]
        return calls.get(hook, 0)


def samples_of(capture: Capture) -> list[Capture]:
    """Return the samples of a process that reloaded. Any other capture is its own only sample."""
    samples: list[Capture] = []
    while _counts_file(len(samples)) in capture.run.files:
        samples.append(Reload(capture.folder, capture.manifest, len(samples), checked=capture.checked))
    return samples or [capture]


def _counts_file(sample: int) -> str:
    return f"events/sample-{sample}.json"
