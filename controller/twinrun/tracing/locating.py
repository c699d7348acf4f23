"""Chooses, among all that separates the outcomes of traced runs, the place where they part."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from twinrun.tracing.dataflow import Dataflow
from twinrun.tracing.origins import Origins, PairDifference
from twinrun.tracing.pairing import DIFFERENCE, Differences, Pairing, Side
from twinrun.tracing.recorded import LaneName, RecordedTrace
from twinrun.tracing.separating import Search, Separator
from twinrun.tracing.words import SELECT_SLOT, SLOTS

SURE = 0.01
"""A separator is believed if noise would look like it no more often than this."""
_MOST_WEIGHED = 200
_MOST_PASSED = 20_000
"""How many values that separate the outcomes are passed in search of the branch that they lead to."""
_NEARLY_AS_SURE = 3
_EARLIER = 5


@dataclass(frozen=True)
class Located:
    """Where the runs part, as differences between the reference and one other run in one thread."""

    reference: RecordedTrace
    other: RecordedTrace
    lane: LaneName
    parting: PairDifference
    branch: PairDifference | None
    """If the parting is a value, the first branch that it is known to have turned."""
    at_start: PairDifference | None
    """An earlier parting, before the first tick, if the search was to pass over those."""
    earlier: list[PairDifference]
    """If nothing could be learnt, the last few places at which a value differed before the parting."""
    separator: Separator
    is_turned: bool
    """Whether nothing could be learnt, and the separator was chosen as a branch that a differing value turned."""

    @property
    def is_sure(self) -> bool:
        return self.separator.luck <= SURE


@dataclass(frozen=True)
class Comparison:
    """What came of comparing some traces."""

    located: Located | None
    has_lost_step: bool
    """Whether some run went its own way for good before the parting, so that the rest of it was not compared."""
    is_too_noisy: bool = False
    """Whether something separated the outcomes, but was passed over since so much noise was bound to."""


def has_twins(outcomes: Sequence[str]) -> bool:
    return len(set(outcomes)) < len(outcomes)


def compare_traces(
    traces: Sequence[RecordedTrace], outcomes: Sequence[str], *, is_final: bool, after_start: bool = False
) -> Comparison:
    """Find where runs with different outcomes part.

    Unless it `is_final`, the search ends at the first separator, even at one that only more runs could make sure of.
    With `after_start`, a parting in the ticks is preferred to one before the first.
    """
    commonest = Counter(outcomes).most_common(1)[0][0]
    runs = sorted(zip(traces, outcomes, strict=True), key=lambda run: run[1] != commonest)
    if not has_twins(outcomes):
        # Nothing can be learnt from the others, and the last run has started in another second than the first.
        runs = [runs[0], runs[-1]]
    reference = runs[0][0]
    found, has_lost_step, is_too_noisy = [], False, False
    for name in reference.lanes:
        sharing = [run for run in runs if name in run[0].lanes]
        if len({outcome for _, outcome in sharing}) > 1:
            thread = _ThreadSearch(name, sharing, is_final=is_final, learns=has_twins(outcomes))
            if located := thread.locate(reference.first_tick(name) if after_start else 0):
                found.append(located)
            has_lost_step |= thread.search.has_lost_step(located.separator.spot.position if located else None)
            is_too_noisy |= thread.is_too_noisy
    if is_final:
        found = [located for located in found if located.is_sure or located.is_turned] or found
    return Comparison(min(found, key=_moment, default=None), has_lost_step, is_too_noisy)


def _moment(located: Located) -> int:
    return located.reference.lanes[located.lane].clock_at(located.parting.spot.position)


def _difference(separator: Separator) -> PairDifference:
    return PairDifference(separator.spot, separator.mine, separator.theirs, separator.their_position)


class _ThreadSearch:
    """Looks for the parting in one thread."""

    def __init__(
        self, name: LaneName, runs: Sequence[tuple[RecordedTrace, str]], *, is_final: bool, learns: bool
    ) -> None:
        self._name, self._is_final, self._learns = name, is_final, learns
        self._traces = [trace for trace, _ in runs]
        self._sides = [Side(trace.lanes[name], trace.memory) for trace in self._traces]
        self._dataflow = Dataflow(self._traces[0].code, self._sides[0].lane)
        self.search = Search(self._sides, [outcome for _, outcome in runs], self._dataflow)
        self.is_too_noisy = False
        self._passed: list[Separator] = []
        """The separators that have been drawn from the search."""
        self._at_start: list[Separator] = []
        self._start = 0
        self._origins_by_run: dict[int, Origins] = {}

    def locate(self, start: int) -> Located | None:
        """Return the parting at or after a position, or else the one before it."""
        self._start = start
        separators = self._separators_from(start)
        chosen = self._surest(separators) if self._learns else self._first_turned_by_a_value(separators)
        at_start = self._surest(iter(self._at_start))
        if chosen is None:
            chosen, at_start, self._start = at_start, None, 0
            self._origins_by_run.clear()
        if chosen is None:
            return None
        difference, branch = _difference(chosen), None
        origins = self._origins(chosen.run)
        origin = origins.origin(difference)
        if chosen.spot.slot >= SELECT_SLOT:
            branch = difference if origin else None
        elif self._is_final or chosen.luck <= SURE:
            branch = self._branch_after(chosen, separators)
        return Located(
            reference=self._traces[0],
            other=self._traces[chosen.run],
            lane=self._name,
            parting=origin or difference,
            branch=branch,
            at_start=_difference(at_start) if at_start and at_start.run == chosen.run else None,
            earlier=[] if self._learns else origins.firsts_before(origin or difference)[-_EARLIER:],
            separator=chosen,
            is_turned=not self._learns and origin is not None and chosen.spot.slot >= SELECT_SLOT,
        )

    def _separators_from(self, start: int) -> Iterator[Separator]:
        for separator in self.search.separators():
            if separator.spot.position >= start:
                if len(self._passed) < _MOST_PASSED:
                    self._passed.append(separator)
                yield separator
            elif len(self._at_start) < _MOST_WEIGHED:
                self._at_start.append(separator)

    def _surest(self, separators: Iterator[Separator]) -> Separator | None:
        """Return the first separator that is sure. If none is, return the first that is nearly as sure as any."""
        doubtful: list[Separator] = []
        for separator in islice(separators, _MOST_PASSED):
            if separator.luck <= SURE or not self._is_final:
                return separator
            # One that is simply bound to turn up among so much noise is no separator at all.
            if separator.luck < 1 or not self._learns:
                doubtful.append(separator)
            else:
                self.is_too_noisy = True
            if len(doubtful) == _MOST_WEIGHED:
                break
        least = min((separator.luck for separator in doubtful), default=0)
        return next((separator for separator in doubtful if separator.luck <= _NEARLY_AS_SURE * least), None)

    def _first_turned_by_a_value(self, separators: Iterator[Separator]) -> Separator | None:
        """With nothing known to be harmless, trust a value that turns a branch more than either alone."""
        branches = (each for each in islice(separators, _MOST_PASSED) if each.spot.slot >= SELECT_SLOT)
        turned = next(
            (each for each in islice(branches, _MOST_WEIGHED) if self._origins(1).origin(_difference(each))),
            None,
        )
        if turned is None:
            self._origins_by_run.clear()  # They have gone past the first separator.
        return turned or next(iter(self._passed), None)

    def _branch_after(self, value: Separator, separators: Iterator[Separator]) -> PairDifference | None:
        drawn = [each for each in self._passed if each.spot > value.spot]
        for later in (drawn, islice(separators, _MOST_PASSED)):
            for each in later:
                is_as_sure = each.luck <= max(SURE, _NEARLY_AS_SURE * value.luck)
                if each.spot.slot >= SELECT_SLOT and each.run == value.run and is_as_sure:
                    return _difference(each)
        return None

    def _origins(self, run: int) -> Origins:
        if run not in self._origins_by_run:
            mine, take = self._sides[0], self._passed_differences()
            if self._learns or not self._passed:
                take = Pairing(mine, self._sides[run], self._dataflow).take_all_before
            self._origins_by_run[run] = Origins(
                mine.lane, self._traces[0].code, self._dataflow, take, self._start
            )
        return self._origins_by_run[run]

    def _passed_differences(self) -> Callable[[int], Differences]:
        """Where nothing is set aside, the separators are all the differences, so the lanes need no second reading."""
        given = 0

        def take(stop: int) -> Differences:
            nonlocal given
            fresh = list(takewhile(lambda each: each.spot.position < stop, self._passed[given:]))
            given += len(fresh)
            keys = (each.spot.position * SLOTS + each.spot.slot for each in fresh)
            rows = [
                (key, each.site, each.mine, each.theirs, each.their_position)
                for key, each in zip(keys, fresh, strict=True)
            ]
            return np.array(rows, DIFFERENCE)

        return take
