"""Reads from a sweep's capture what its tally needs."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

from twinrun.captures.capture import Capture
from twinrun.captures.equality import Storage
from twinrun.captures.reloads import samples_of
from twinrun.compare.values import read_value, storage_of
from twinrun.predictions.on_record import Stated
from twinrun.sweeping.outcomes import Point, Setting, SweepRun
from twinrun.verdicts.evidence import run_of


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class SampleReader:
    """Each capture is read with the outcomes, layouts and generators that are stated for its own setting."""

    def __init__(self, stated: Mapping[Setting, Stated]) -> None:
        self._stated = stated
        self._values: dict[tuple[Setting, str], str] = {}
        self._storages: dict[Setting, dict[str, Storage]] = {}

    def read(self, point: Point, capture: Capture) -> SweepRun:
        stated, run, ending = self._stated[point.setting], run_of(capture), capture.run["ending"]
        crash = ending["detail"] if ending["how"] == "crashed" else None
        taken = SweepRun(point, run, capture.request.guest, crash)
        if run.faults:
            return taken
        samples = samples_of(stated.applied_to(capture))
        if len(samples) > 1:
            results = "".join(each.result for each in samples)
            contents = "".join(each.contents for each in samples)
            run = replace(run, result=_digest(results), contents=_digest(contents))
        outcomes = tuple(self._outcome(point.setting, each) for each in samples)
        if point.setting not in self._storages:
            # One program with one setting writes one format, so the first sample speaks for all.
            named = stated.sweep.outcome.items()
            self._storages[point.setting] = {name: storage_of(samples[0], each) for name, each in named}
        return replace(
            taken,
            run=run,
            outcomes=outcomes,
            has_named_outcomes=bool(stated.sweep.outcome),
            foretold=stated.foretold_outcomes(capture),
            storages=self._storages[point.setting],
        )

    def _outcome(self, setting: Setting, sample: Capture) -> str:
        named = self._stated[setting].sweep.outcome
        if not named:
            (only, *others) = sample.outputs.values()
            return json.dumps(sample.result if others or sample.shapes else only["sha256"])
        # Equal outputs have equal leaves, and a save is slow to read.
        by_outputs = not any(each.hook or each.words for each in named.values())
        key = setting, sample.result
        if not by_outputs or key not in self._values:
            self._values[key] = json.dumps({name: read_value(sample, each) for name, each in named.items()})
        return self._values[key]
