"""Tests an engine that is given no seeds: its outcome must be one that the original was seen to have."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from twinrun.captures.capture import Capture
from twinrun.captures.equality import equals
from twinrun.compare.values import read_value, storage_of
from twinrun.errors import UsageError
from twinrun.matching.engine import EngineRun
from twinrun.matching.finding import Membership
from twinrun.matching.samples import OriginalSample
from twinrun.probe.load import Probe
from twinrun.runner import digests
from twinrun.runner.job import Digest
from twinrun.sweeping.outcome_set import is_declared, is_missing, label


class Pick(NamedTuple):
    """What came of the engine's one run."""

    membership: Membership
    declared: bool
    """Whether the probe lists its outcome among those thought possible."""
    last_words: str


@dataclass(frozen=True)
class _WithEngineOutputs(Capture):
    """A sample whose outputs are the engine's, so that an outcome is read from them just as from the original's."""

    written: dict[str, Path]

    @cached_property
    def outputs(self) -> dict[str, Digest]:
        return {name: digests.digest(path) for name, path in self.written.items()}

    def output(self, name: str) -> Path:
        if name not in self.written:
            raise UsageError(f"It wrote no {name}.", "Make it write that.")
        return self.written[name]


class OutcomeSet:
    """The outcomes of the original's samples, as the probe's `sweep.outcome` names them."""

    def __init__(self, probe: Probe, samples: Sequence[OriginalSample]) -> None:
        self._sweep = probe.spec.sweep
        for name, value in self._sweep.outcome.items():
            if value.words or (value.hook and not (probe.spec.engine and probe.spec.engine.trace)):
                raise probe.error(
                    ("sweep", "outcome", name),
                    "the engine is given no seeds, so its outcome is tested, and that must be in its outputs or its trace.",
                    "Name a leaf, a text, or a hook's field and an `engine.trace`. Or give the engine ${original.seeds}.",
                )
        self._of_outputs: dict[tuple[str, str], Any] = {}
        self._seen = Counter(json.dumps(self._outcome(sample.capture)) for sample in samples)
        """How many samples have each outcome, by its JSON."""

    @property
    def varies(self) -> bool:
        return len(self._seen) > 1

    def _outcome(self, capture: Capture) -> dict[str, Any]:
        outcome = {}
        for name, value in self._sweep.outcome.items():
            # Equal outputs have equal leaves, and a save is slow to read.
            key = name, capture.result
            if value.hook or key not in self._of_outputs:
                self._of_outputs[key] = read_value(capture, value)
            outcome[name] = self._of_outputs[key]
        return outcome

    def _pick(self, capture: Capture, run: EngineRun) -> dict[str, Any]:
        written = _WithEngineOutputs(capture.folder, capture.manifest, run.outputs)
        return {
            name: self._traced(capture, run, name) if value.hook else read_value(written, value)
            for name, value in self._sweep.outcome.items()
        }

    def _traced(self, capture: Capture, run: EngineRun, name: str) -> Any:
        """Return a value from the engine's trace. One that equals a sample's is spelled as that is."""
        from twinrun.departures.traced_values import traced_value  # NumPy is slow to import.

        if not run.trace:
            raise UsageError("It wrote no trace.", "Make it write that.")
        value = self._sweep.outcome[name]
        found, storage = traced_value(capture, run.trace, value), storage_of(capture, value)
        seen = (json.loads(outcome)[name] for outcome in self._seen)
        return next((recorded for recorded in seen if equals(recorded, found, storage)), found)

    def test(self, sample: OriginalSample, run: EngineRun) -> Pick:
        """Hold the engine's outcome against the set. `sample` is any one of the original's."""
        outcomes = {label(json.loads(text)): samples for text, samples in self._seen.most_common()}

        def failed(failure: str) -> Pick:
            return Pick(Membership(None, False, outcomes, failure), False, run.last_words)

        if run.failure:
            return failed(run.failure)
        if not run.trace and not any(path.stat().st_size for path in run.outputs.values()):
            return failed("wrote nothing")
        capture = sample.capture
        try:
            pick = self._pick(capture, run)
        except UsageError as error:
            return failed(f"has no outcome that can be read ({error.cause.removesuffix('.')})")
        if absent := [name for name, value in pick.items() if is_missing(value)]:
            return failed(f"wrote no value for {absent[0]}")
        storages = {name: storage_of(capture, value) for name, value in self._sweep.outcome.items()}
        membership = Membership(label(pick), json.dumps(pick) in self._seen, outcomes)
        return Pick(membership, is_declared(self._sweep, pick, storages), run.last_words)
