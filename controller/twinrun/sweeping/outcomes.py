"""What the runs of a sweep add up to: the samples, their repeats, and the outcome set."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from twinrun.captures.equality import Storage
from twinrun.verdicts.counterparts import counterpart
from twinrun.verdicts.evidence import Run, apart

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
    """As JSON text: one, or more if the process reloaded. None for a crash or an unsound run."""
    foretold: bool = False
    """Whether today's declared outcome set, with all that gives it meaning, was on record when it ran."""
    storages: Mapping[str, Storage] = field(default_factory=dict, compare=False)
    """How the program held each named value of its outcomes."""
    has_named_outcomes: bool = True
    """Whether the probe says what an outcome is. Otherwise each is a digest of the outputs."""

    @property
    def counts(self) -> bool:
        """A crash is a result. A time-out, a missing output or a pin that misfired is not."""
        return self.crash is not None or not self.run.faults

    @property
    def result(self) -> tuple[str, ...]:
        return ("crashed",) if self.crash else (self.run.result, *self.outcomes)


@dataclass(frozen=True)
class Outcome:
    value: Any
    count: int
    first: SweepRun
    """A run that gave it, and a repeated one if there is any."""
    reload: int
    """How many reloads came before it in that process."""
    reproduced: bool | None
    """Whether that run's repeats agree with it. None if it has none."""
    settings: dict[Setting, int]


@dataclass(frozen=True)
class SweepTally:
    points: tuple[Point, ...]
    runs: dict[Point, list[SweepRun]]
    """Those that count, oldest first. The first is the sample."""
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
        return [each for each in (*self.samples, *self.repeats) if each.crash]

    @property
    def refuting(self) -> list[SweepRun]:
        return [each for each in self.repeats if each.result != self.runs[each.point][0].result]

    def checks(self, point: Point) -> list[SweepRun]:
        """The repeats that shared no second of the clock with the sample, and so not its luck."""
        first, *others = self.runs[point]
        return [each for each in others if apart([first.run, each.run])]

    @cached_property
    def checked(self) -> list[Point]:
        """Each point, once for each of its checks."""
        return [each.point for each in self.samples for _ in self.checks(each.point)]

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
    def _alike(self) -> Counter[tuple[Setting, tuple[str, ...]]]:
        return Counter((each.point.setting, each.result) for each in self.samples)

    @cached_property
    def _totals(self) -> Counter[Setting]:
        return Counter(each.point.setting for each in self.samples)

    @cached_property
    def _kinds(self) -> Counter[Setting]:
        return Counter(setting for setting, _ in self._alike)

    def share(self, point: Point) -> float:
        """Of its setting's samples, those that have its result."""
        return self._alike[point.setting, self.runs[point][0].result] / self._totals[point.setting]

    def coincidence(self, repeated: Iterable[Point]) -> float:
        """The chance that repeats of these points all agree with their samples if the seeds decide nothing.

        It is a permutation test, so each repeat joins the pool. A result is picked for being rare, which may be
        luck too, so none counts as rarer than an even share.
        """
        chance, alike, totals = 1.0, Counter[tuple[Setting, tuple[str, ...]]](), Counter[Setting]()
        # In a fixed order, so that the repeats that were planned are judged to be enough.
        for setting, result in sorted((point.setting, self.runs[point][0].result) for point in repeated):
            alike[setting, result] += 1
            totals[setting] += 1
            pooled = self._alike[setting, result] + alike[setting, result]
            chance *= max(pooled / (self._totals[setting] + totals[setting]), 1 / self._kinds[setting])
        return chance

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """The commonest first."""
        found: dict[str, list[tuple[SweepRun, int]]] = {}
        for sample in self.samples:
            for reload, outcome in enumerate(sample.outcomes):
                found.setdefault(outcome, []).append((sample, reload))
        outcomes = []
        for outcome, places in found.items():
            first, reload = min(places, key=lambda each: (not self.checks(each[0].point), each[1]))
            same = all(each.result == first.result for each in self.runs[first.point])
            reproduced = None if same and not self.checks(first.point) else same
            settings = dict(Counter(each.point.setting for each, _ in places))
            outcomes.append(Outcome(json.loads(outcome), len(places), first, reload, reproduced, settings))
        return sorted(outcomes, key=lambda each: -each.count)

    @property
    def unseen(self) -> float | None:
        """Good and Turing's estimate of the chance that one more sample has an outcome new to its setting.

        It counts one more outcome as seen once, since no sweep can show that none is left.
        """
        counts = [count for each in self.outcomes for count in each.settings.values()]
        return (counts.count(1) + 1) / (sum(counts) + 1) if counts else None

    @property
    def detectable(self) -> float | None:
        """An outcome at least this likely under one setting would have shown 19 times in 20."""
        totals = sum((Counter(each.settings) for each in self.outcomes), Counter[Setting]())
        fewest = min(totals[point.setting] for point in self.points)
        return 1 - 0.05 ** (1 / fewest) if fewest else None


def _comparable(runs: dict[Point, list[SweepRun]]) -> dict[Point, list[SweepRun]]:
    """Give each run of format 1 the result of its counterpart: one of its own point, or else of its setting."""
    recorded = [each for twins in runs.values() for each in twins if each.run.has_shapes and each.outcomes]
    by_name = {each.run.name: each for each in recorded}
    by_files = {(each.point.setting, each.run.contents): [each] for each in recorded}

    def comparable(stored: SweepRun) -> SweepRun:
        others = runs[stored.point] + by_files.get((stored.point.setting, stored.run.contents), [])
        found = counterpart(stored.run, (each.run for each in others if each.outcomes))
        if found is stored.run or stored.crash:
            return stored
        outcomes = stored.outcomes if stored.has_named_outcomes else by_name[found.name].outcomes
        return replace(stored, run=replace(stored.run, result=found.result), outcomes=outcomes)

    return {point: list(map(comparable, twins)) for point, twins in runs.items()}


def tally(points: Sequence[Point], taken: Iterable[SweepRun]) -> SweepTally:
    """One run that was stored twice, as when two controllers fetch it, is one run."""
    wanted = set(points)
    once = {(each.point, each.run.started, each.run.ended): each for each in taken if each.point in wanted}
    ordered = sorted(once.values(), key=lambda each: each.run.name)
    runs: dict[Point, list[SweepRun]] = {}
    for each in ordered:
        if each.counts:
            runs.setdefault(each.point, []).append(each)
    runs = _comparable(runs)
    return SweepTally(tuple(dict.fromkeys(points)), runs, tuple(each for each in ordered if not each.counts))
