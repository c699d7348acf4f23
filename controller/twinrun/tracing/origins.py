"""Follows a difference between two runs back to the earliest call whose arguments or result led to it."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from twinrun.tracing.code import Code
from twinrun.tracing.dataflow import Dataflow, Spot
from twinrun.tracing.lanes import Lane
from twinrun.tracing.pairing import Differences, spot_of
from twinrun.tracing.paths import block_start
from twinrun.tracing.words import CALL, KIND, OFFSET, RESULT, SELECT_SLOT, SLOTS

_ROUND = 1 << 18
_RECENT, _NEAR, _FAR = 24, 400, 10_000
"""Only so many of the latest values are followed through registers: all for a few words, and the last for many."""
_TELLING = 1 << 8
"""Smaller values are too common to be known again by what they are."""


class PairDifference(NamedTuple):
    """One difference between the reference and another run."""

    spot: Spot
    mine: int
    theirs: int
    their_position: int


class _Sighting(NamedTuple):
    """A value that differs, and the few that differed just before it."""

    value: PairDifference
    before: list[PairDifference]


class Origins:
    """Remembers the values in which two lanes differ: the first at each place, and the latest."""

    def __init__(
        self, lane: Lane, code: Code, dataflow: Dataflow, take: Callable[[int], Differences], start: int
    ) -> None:
        """`take` gives the differences before a position that it has not given yet. Those before `start` are ignored."""
        self._lane, self._code, self._dataflow, self._take, self._start = lane, code, dataflow, take, start
        self._reached = 0
        self._firsts: dict[int, _Sighting] = {}
        self._latest: deque[PairDifference] = deque(maxlen=4 * _RECENT)

    def origin(self, difference: PairDifference) -> PairDifference | None:
        """Return the earliest value that led to a difference, if any did. Ask about differences in their order."""
        self._read_up_to(difference.spot.position + 1)
        sighting, origin = _Sighting(difference, list(self._latest)), None
        while earlier := self._source_of(sighting):
            sighting, origin = earlier, earlier.value
        return origin

    def firsts_before(self, difference: PairDifference) -> list[PairDifference]:
        """Return the first value that differed at each place before a difference whose origin has been asked for."""
        firsts = (first.value for first in self._firsts.values())
        return [value for value in firsts if value.spot.position < difference.spot.position]

    def _source_of(self, sighting: _Sighting) -> _Sighting | None:
        """Return the value that this one was made from, or an earlier appearance of the same thing."""
        spot = sighting.value.spot
        before = [value for value in sighting.before if value.spot.position < spot.position]
        # A result is recorded with the first word of its block, so it can also feed that block's branch.
        if spot.slot >= SELECT_SLOT:
            before = [value for value in sighting.before if value.spot < spot]
        for value in reversed(before[-_RECENT:]):
            reach = _FAR if value is before[-1] else _NEAR
            if spot.position - value.spot.position <= reach and self._dataflow.feeds(value.spot, spot):
                return _Sighting(value, before)
        if spot.slot >= SELECT_SLOT:
            return None
        earlier = (first for first in self._firsts.values() if first.value.spot.position < spot.position)
        return next((first for first in earlier if self._is_same_thing(first.value, sighting.value)), None)

    def _is_same_thing(self, one: PairDifference, other: PairDifference) -> bool:
        """Return whether two values are one argument of one call, the same numbers, or results of one function."""
        word = self._lane.word(one.spot.position)
        if word & KIND == CALL and (word, one.spot.slot) == (
            self._lane.word(other.spot.position),
            other.spot.slot,
        ):
            return True
        if (one.mine, one.theirs) == (other.mine, other.theirs) and max(one.mine, one.theirs) >= _TELLING:
            return True
        returned_at = self._return_before(one.spot)
        return returned_at is not None and returned_at == self._return_before(other.spot)

    def _return_before(self, value: Spot) -> int | None:
        """Return the offset of the return that gave a result, if that is in the program's own code."""
        if self._lane.word(value.position) & KIND != RESULT:
            return None
        block = self._code.instructions(self._lane.word(block_start(self._lane, value.position - 1)) & OFFSET)
        return block[-1].offset if block and block[-1].flow == "return" else None

    def _read_up_to(self, stop: int) -> None:
        while self._reached < stop:
            self._reached = min(self._reached + _ROUND, stop)
            found = self._take(self._reached)
            values = found[(found["key"] % SLOTS < SELECT_SLOT) & (found["key"] >= self._start * SLOTS)]
            for index in sorted(np.unique(values["site"], return_index=True)[1].tolist()):
                if int(values["site"][index]) not in self._firsts:
                    before = [*self._latest, *_listed(values[max(index - _RECENT, 0) : index + 1])]
                    self._firsts[int(values["site"][index])] = _Sighting(
                        before[-1], before[-_RECENT - 1 : -1]
                    )
            self._latest.extend(_listed(values[-4 * _RECENT :]))


def _listed(values: np.ndarray) -> list[PairDifference]:
    return [PairDifference(spot_of(key), *rest) for key, _, *rest in values.tolist()]
