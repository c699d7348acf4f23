"""What the runs of a sweep add up to: the samples, their repeats, and the outcome set."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from twinrun.captures.equality import Storage
from twinrun.verdicts.counterparts import counterpart
from twinrun.verdicts.evidence import Run, apart
from twinrun.verdicts.luck import detectable_rate

Setting = tuple[tuple[str, str], ...]
"""The values of the variables that a sweep varies."""


@dataclass(frozen=True)
class Point:
    """What a sample is a sample of. Further runs of one point are repeats."""

    seed: int
    setting: Setting = ()

    def __str__(self) -> str:
        return " ".join([f"seed {self.seed:#010x}", *map("=".join, self.setting)])


@dataclass(frozen=True)
class SweepRun:
    """One process of a sweep."""

    point: Point
    run: Run
    guest: str
    crash: str | None = None
    outcomes: tuple[str, ...] = ()
    """Each outcome as JSON text. There are several if the process reloaded, and none if it was unsound."""
    foretold: bool = False
    """Whether today's declared outcome set, with all that gives it meaning, was on record when it ran."""
    storages: Mapping[str, Storage] = field(default_factory=dict, compare=False)
    """How the program held each named value of its outcomes."""
    has_named_outcomes: bool = True
    """Whether the probe says what an outcome is. Otherwise each is a digest of the outputs."""

    @property
    def counts(self) -> bool:
        """Whether it has a result. A crash is one, but a time-out, a missing output or a misfired pin is not."""
        return self.crash is not None or not self.run.faults

    @property
    def result(self) -> tuple[str, ...]:
        """What a repeat must give again in order to agree."""
        return ("crashed",) if self.crash else (self.run.result, *self.outcomes)


@dataclass(frozen=True)
class Outcome:
    """One member of the outcome set, and the samples that gave it."""

    value: Any
    count: int
    first: SweepRun
    """A run that gave it, and a repeated one if there is any."""
    reload: int
    """How many reloads came before it in that process."""
    reproduced: bool | None
    """Whether that run's repeats agree with it. None if it has none."""
    settings: dict[Setting, int]
    """How many samples gave it under each setting."""


class _Occurrence(NamedTuple):
    """One time that an outcome came up: in which process, and after how many reloads."""

    sample: SweepRun
    reload: int


@dataclass(frozen=True)
class SweepTally:
    """The points that a sweep wants, and the runs that it has of them."""

    points: tuple[Point, ...]
    runs: dict[Point, list[SweepRun]]
    """Each point's runs that count, oldest first. The first is the sample, and the others are its repeats."""
    unsound: tuple[SweepRun, ...] = ()

    @cached_property
    def samples(self) -> list[SweepRun]:
        return [self.runs[point][0] for point in self.points if point in self.runs]

    @property
    def missing(self) -> list[Point]:
        return [point for point in self.points if point not in self.runs]

    @property
    def repeats(self) -> list[SweepRun]:
        return [repeat for sample in self.samples for repeat in self.runs[sample.point][1:]]

    @property
    def crashes(self) -> list[SweepRun]:
        return [taken for taken in (*self.samples, *self.repeats) if taken.crash]

    @property
    def refuting(self) -> list[SweepRun]:
        """The repeats that did not give their sample's result."""
        return [repeat for repeat in self.repeats if repeat.result != self.runs[repeat.point][0].result]

    def checks(self, point: Point) -> list[SweepRun]:
        """Return the repeats that shared no second of the clock with the sample, and so not its luck."""
        sample, *repeats = self.runs[point]
        return [repeat for repeat in repeats if apart([sample.run, repeat.run])]

    @cached_property
    def checked(self) -> list[Point]:
        """Each point, once for each of its checks."""
        return [sample.point for sample in self.samples for _ in self.checks(sample.point)]

    def by_setting(self) -> dict[Setting, "SweepTally"]:
        """Split the tally, since the runs of one setting say nothing of another."""
        points: dict[Setting, list[Point]] = {}
        for point in self.points:
            points.setdefault(point.setting, []).append(point)
        return {
            setting: SweepTally(tuple(own), {point: self.runs[point] for point in own if point in self.runs})
            for setting, own in points.items()
        }

    @cached_property
    def _results(self) -> dict[Setting, Counter[tuple[str, ...]]]:
        """How many samples have each result, under each setting."""
        results: dict[Setting, Counter[tuple[str, ...]]] = {}
        for sample in self.samples:
            results.setdefault(sample.point.setting, Counter())[sample.result] += 1
        return results

    @cached_property
    def _totals(self) -> Counter[Setting]:
        """How many samples each setting has."""
        return Counter(sample.point.setting for sample in self.samples)

    def share(self, point: Point) -> float:
        """Return the share of its setting's samples that have this point's result."""
        return self._results[point.setting][self.runs[point][0].result] / self._totals[point.setting]

    def coincidence(self, repeated: Iterable[Point]) -> float:
        """Return the chance that repeats of these points all agree with their samples if the seeds decide nothing.

        It is a permutation test, so each repeat joins the pool. A result is picked for being rare, which may be
        luck too, so none counts as rarer than an even share.
        """
        chance = 1.0
        repeats_alike: Counter[tuple[Setting, tuple[str, ...]]] = Counter()
        repeats: Counter[Setting] = Counter()
        # In a fixed order, so that the repeats that were planned are judged to be enough.
        for setting, result in sorted((point.setting, self.runs[point][0].result) for point in repeated):
            repeats_alike[setting, result] += 1
            repeats[setting] += 1
            alike = self._results[setting][result] + repeats_alike[setting, result]
            pool = self._totals[setting] + repeats[setting]
            even_share = 1 / len(self._results[setting])
            chance *= max(alike / pool, even_share)
        return chance

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """The outcome set, the commonest first."""
        found: dict[str, list[_Occurrence]] = {}
        for sample in self.samples:
            for reload, text in enumerate(sample.outcomes):
                found.setdefault(text, []).append(_Occurrence(sample, reload))
        outcomes = [self._outcome(text, occurrences) for text, occurrences in found.items()]
        return sorted(outcomes, key=lambda outcome: -outcome.count)

    def _outcome(self, text: str, occurrences: list[_Occurrence]) -> Outcome:
        """Sum up an outcome. The run that stands for it is a repeated one if possible, with the fewest reloads."""
        best = min(occurrences, key=lambda one: (not self.checks(one.sample.point), one.reload))
        settings = dict(Counter(one.sample.point.setting for one in occurrences))
        reproduced = self._reproduced(best.sample)
        return Outcome(json.loads(text), len(occurrences), best.sample, best.reload, reproduced, settings)

    def _reproduced(self, sample: SweepRun) -> bool | None:
        if any(taken.result != sample.result for taken in self.runs[sample.point]):
            return False
        return True if self.checks(sample.point) else None

    @property
    def unseen(self) -> float | None:
        """Good and Turing's estimate of the chance that one more sample has an outcome new to its setting.

        It counts one more outcome as seen once, since no sweep can show that none is left.
        """
        counts = [count for outcome in self.outcomes for count in outcome.settings.values()]
        return (counts.count(1) + 1) / (sum(counts) + 1) if counts else None

    @property
    def detectable(self) -> float | None:
        """How likely an outcome must be, under one setting, for these samples to show it 19 times in 20."""
        totals: Counter[Setting] = Counter()
        for outcome in self.outcomes:
            totals.update(outcome.settings)
        fewest = min(totals[point.setting] for point in self.points)
        return detectable_rate(fewest) if fewest else None


def tally(points: Sequence[Point], taken: Iterable[SweepRun]) -> SweepTally:
    """Sort runs into the samples and repeats of these points. Runs of other points are left out."""
    wanted = set(points)
    # A run that was stored twice, as when two controllers fetch it, is one run.
    once = {(one.point, one.run.started, one.run.ended): one for one in taken if one.point in wanted}
    runs: dict[Point, list[SweepRun]] = {}
    unsound = []
    for one in sorted(once.values(), key=lambda one: one.run.name):
        if one.counts:
            runs.setdefault(one.point, []).append(one)
        else:
            unsound.append(one)
    return SweepTally(tuple(dict.fromkeys(points)), _comparable(runs), tuple(unsound))


def _comparable(runs: dict[Point, list[SweepRun]]) -> dict[Point, list[SweepRun]]:
    """Give each run of format 1 the result of its counterpart: one of its own point, or else of its setting."""
    with_shapes = [one for twins in runs.values() for one in twins if one.run.has_shapes and one.outcomes]
    by_name = {one.run.name: one for one in with_shapes}
    by_files = {(one.point.setting, one.run.contents): [one] for one in with_shapes}

    def comparable(stored: SweepRun) -> SweepRun:
        others = runs[stored.point] + by_files.get((stored.point.setting, stored.run.contents), [])
        found = counterpart(stored.run, (other.run for other in others if other.outcomes))
        if found is stored.run or stored.crash:
            return stored
        outcomes = stored.outcomes if stored.has_named_outcomes else by_name[found.name].outcomes
        return replace(stored, run=replace(stored.run, result=found.result), outcomes=outcomes)

    return {point: list(map(comparable, twins)) for point, twins in runs.items()}
