"""Reads from a sweep's capture what its tally needs."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

from twinrun.captures.capture import Capture
from twinrun.captures.equality import Storage
from twinrun.captures.reloads import samples_of
from twinrun.compare.values import read_value, storage_of
from twinrun.diffing.results import result_of
from twinrun.predictions.on_record import Stated
from twinrun.sweeping.outcomes import Point, Setting, SweepRun
from twinrun.verdicts.evidence import run_of


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class SampleReader:
    """Reads each capture with the outcomes, layouts and generators that are stated for its own setting."""

    def __init__(self, stated: Mapping[Setting, Stated]) -> None:
        self._stated = stated
        self._values: dict[tuple[Setting, str], str] = {}
        """The outcome that was last read for each setting and result."""
        self._storages: dict[Setting, dict[str, Storage]] = {}

    def read(self, point: Point, capture: Capture) -> SweepRun:
        """Return the run with its outcomes. One that crashed or is unsound has none."""
        stated, run = self._stated[point.setting], run_of(capture)
        ending = capture.run.ending
        crash = ending.detail if ending.how == "crashed" else None
        taken = SweepRun(point, run, capture.request.guest, crash)
        if run.faults:
            return taken
        samples = samples_of(stated.applied_to(capture))
        if len(samples) > 1:
            results = "".join(result_of(sample) for sample in samples)
            contents = "".join(sample.contents for sample in samples)
            run = replace(run, result=_digest(results), contents=_digest(contents))
        outcomes = tuple(self._outcome(point.setting, sample) for sample in samples)
        if point.setting not in self._storages:
            # One program with one setting writes one format, so the first sample speaks for all.
            named = stated.sweep.outcome.items()
            self._storages[point.setting] = {name: storage_of(samples[0], value) for name, value in named}
        return replace(
            taken,
            run=run,
            outcomes=outcomes,
            has_named_outcomes=bool(stated.sweep.outcome),
            foretold=stated.foretold_outcomes(capture),
            storages=self._storages[point.setting],
        )

    def _outcome(self, setting: Setting, sample: Capture) -> str:
        """Return a sample's outcome as JSON: its named values, or if the probe names none a digest of its outputs."""
        named = self._stated[setting].sweep.outcome
        if not named and (sample.request.workload.events or sample.request.workload.leave_out):
            return json.dumps(_digest(result_of(sample)))
        if not named:
            first, *others = sample.outputs.values()
            return json.dumps(sample.result if others or sample.shapes else first["sha256"])
        # Equal outputs have equal leaves, and a save is slow to read.
        by_outputs = not any(value.hook or value.words for value in named.values())
        key = setting, sample.result
        if not by_outputs or key not in self._values:
            self._values[key] = json.dumps({name: read_value(sample, value) for name, value in named.items()})
        return self._values[key]
