"""Sorts the differences among many runs into noise, and those that separate the outcomes.

All runs are compared with one of them, the reference. A difference is noise if two runs with the same outcome are on
different sides of it. Otherwise it separates the outcomes, though perhaps by luck.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from twinrun.tracing.dataflow import Dataflow, Spot
from twinrun.tracing.pairing import Differences, Gap, Pairing, Side, spot_of
from twinrun.tracing.words import SLOTS

_SHORTEST_ROUND, _LONGEST_ROUND = 1 << 10, 1 << 18
_GAPS_A_ROUND = 16
"""After the true parting, runs may part at every turn. So no run gets far ahead of the search."""


@dataclass(frozen=True)
class Separator:
    """A difference on which all runs with the same outcome agree."""

    spot: Spot
    site: int
    run: int
    """One of the runs that is on the other side than the reference, by its number among them all."""
    mine: int
    theirs: int
    their_position: int
    luck: float
    """The chance that noise would have looked like this. It is 1 if no two runs had the same outcome."""
    noise_before: Callable[[], Counter[int]]
    """Returns how many differences had been set aside at each site up to here."""
    skipped_before: int
    """How many of the reference's words that run had been out of step for."""


class Search:
    """Goes through the same thread of several runs. The first run is the reference."""

    def __init__(self, sides: Sequence[Side], outcomes: Sequence[str], dataflow: Dataflow) -> None:
        self._reference, self._length, self._outcomes = sides[0].lane, sides[0].lane.length, outcomes
        self._pairings = [Pairing(sides[0], side, dataflow) for side in sides[1:]]
        self._skipped = [0] * len(self._pairings)
        self._noise: Counter[int] = Counter()

    def separators(self) -> Iterator[Separator]:
        """Yield the separators in their order. The search goes only as far as they are asked for."""
        if len(self._pairings) > 1:
            # In each round, every pairing reads the same words of the reference.
            with self._reference.keeping(_LONGEST_ROUND):
                yield from self._in_rounds()
        else:
            yield from self._in_rounds()

    def _in_rounds(self) -> Iterator[Separator]:
        done, span = 0, _SHORTEST_ROUND
        while done < self._length and self._pairings:
            stop = min(done + span, self._length)
            for pairing in self._pairings:
                pairing.advance(stop, _GAPS_A_ROUND)
                stop = int(min(stop, pairing.reached))
            yield from self._examine([pairing.take(stop) for pairing in self._pairings])
            for number, pairing in enumerate(self._pairings):
                self._skipped[number] += _covered([gap for gap in pairing.gaps if gap.stop <= stop], stop)
                pairing.forget_gaps(stop)
            span = min(max(2 * (stop - done), _SHORTEST_ROUND), _LONGEST_ROUND)
            done = stop
            if all(pairing.has_ended and pairing.gaps[-1].start < done for pairing in self._pairings):
                return

    def has_lost_step(self, stop: int | None) -> bool:
        """Return whether some run went its own way for good before a position, or at all."""
        positions = (pairing.lost_step_at for pairing in self._pairings)
        return any(position is not None and (stop is None or position < stop) for position in positions)

    def _examine(self, by_run: list[Differences]) -> Iterator[Separator]:
        everything = np.concatenate(by_run)
        if len(everything) == 0:
            return
        keys, firsts = np.unique(everything["key"], return_index=True)
        sites = everything["site"][firsts]
        sides = np.tile(everything["mine"][firsts], (len(self._outcomes), 1))
        in_step = np.ones(sides.shape, bool)
        for run, (pairing, found) in enumerate(zip(self._pairings, by_run, strict=True), 1):
            sides[run, keys.searchsorted(found["key"])] = found["theirs"]
            for gap in pairing.gaps:
                start, stop = keys.searchsorted((gap.start * SLOTS, min(gap.stop, self._length) * SLOTS))
                in_step[run, start:stop] = False
        is_noise = self._is_noise(sides, in_step)
        earlier_noise = self._noise.copy() if not is_noise.all() else self._noise
        fresh = self._where_noise_is_new(sites, is_noise)
        noisy_sites = len(self._noise)
        self._noise.update(_counted(sites[is_noise]))

        def noise_before(index: int) -> Counter[int]:
            return earlier_noise + _counted(sites[:index][is_noise[:index]])

        for index in np.flatnonzero(~is_noise):
            runs = np.flatnonzero(in_step[:, index])
            run = int(np.flatnonzero(sides[:, index] != sides[0, index])[0])
            found = by_run[run - 1]
            difference = found[found["key"].searchsorted(keys[index])]
            spot = spot_of(keys[index])
            luck = luck_of([self._outcomes[each] for each in runs.tolist()], sides[runs, index].tolist())
            # Each noisy pass through this instruction was another try at that luck, and so was each noisy place.
            tries = (1 + self._noise[int(sites[index])]) * (1 + noisy_sites + int(fresh.searchsorted(index)))
            yield Separator(
                spot=spot,
                site=int(sites[index]),
                run=run,
                mine=int(difference["mine"]),
                theirs=int(difference["theirs"]),
                their_position=int(difference["their_position"]),
                luck=min(luck * tries, 1),
                noise_before=partial(noise_before, int(index)),
                skipped_before=self._skipped[run - 1] + _covered(self._pairings[run - 1].gaps, spot.position),
            )

    def _where_noise_is_new(self, sites: np.ndarray, is_noise: np.ndarray) -> np.ndarray:
        """Return, in order, the index of the first noise at each site that has had none in earlier rounds."""
        indices = np.flatnonzero(is_noise)
        distinct, firsts = np.unique(sites[indices], return_index=True)
        is_new = np.array([site not in self._noise for site in distinct.tolist()], bool)
        return np.sort(indices[firsts[is_new]])

    def _is_noise(self, sides: np.ndarray, in_step: np.ndarray) -> np.ndarray:
        is_noise = np.zeros(sides.shape[1], bool)
        for outcome in set(self._outcomes):
            twins = [run for run, each in enumerate(self._outcomes) if each == outcome]
            lowest = sides[twins].min(0, where=in_step[twins], initial=np.iinfo(np.uint64).max)
            is_noise |= lowest < sides[twins].max(0, where=in_step[twins], initial=0)
        return is_noise


def _counted(sites: np.ndarray) -> Counter[int]:
    distinct, counts = np.unique(sites, return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))


def _covered(gaps: Sequence[Gap], stop: int) -> int:
    """Return how many positions before `stop` lie in the gaps."""
    return int(sum(max(min(gap.stop, stop) - gap.start, 0) for gap in gaps))


def luck_of(outcomes: Sequence[str], sides: Sequence[int]) -> float:
    """Return the chance that runs with the same outcome are on the same side, if each takes one at random.

    The sides are taken to be as common as they are among these runs, and not all runs may take the same one.
    """
    groups = Counter(outcomes).values()
    if max(groups) == 1:
        return 1
    shares = [count / len(sides) for count in Counter(sides).values()]

    def all_alike(runs: int) -> float:
        return sum(share**runs for share in shares)

    return max(math.prod(map(all_alike, groups)) - all_alike(len(sides)), 0) / (1 - all_alike(len(sides)))
