"""Walks two lanes side by side, and lists every difference between them by its spot in the first."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from twinrun.tracing.dataflow import Dataflow, Spot
from twinrun.tracing.lanes import Lane, Stretch
from twinrun.tracing.pointers import Memory, differ_as_pointers
from twinrun.tracing.rejoining import rejoin
from twinrun.tracing.words import BRANCH_SLOT, CONDITION_HELD, MARK, PATH, SELECT_SLOT, SLOTS, Positions

DIFFERENCE = np.dtype(
    [("key", "i8"), ("site", "i8"), ("mine", "u8"), ("theirs", "u8"), ("their_position", "i8")]
)
"""`key` is the spot as one number, by which differences sort. `site` is the same for every pass through that slot of
that instruction. The two sides are values, or for a branch the words that follow it."""
Differences = np.ndarray[tuple[int], np.dtype[np.void]]
NO_DIFFERENCES: Differences = np.zeros(0, DIFFERENCE)
IN_CODE = 1 << 63
"""Marks a value that points into the program's own modules, and has been replaced by its offset there."""

_SHIFTS_KEPT, _LEAST_SHIFT = 5, 1 << 24
"""Two numbers will not differ by exactly so large a distance by chance."""
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


def spot_of(key: int) -> Spot:
    return Spot(*divmod(int(key), SLOTS))


class Side(NamedTuple):
    """One thread of one run."""

    lane: Lane
    memory: Memory


class Gap(NamedTuple):
    """The positions of the first lane at which the second was out of step with it."""

    start: int
    stop: float


class Pairing:
    """Compares one run's lane with the reference's, a little at a time."""

    def __init__(self, mine: Side, theirs: Side, dataflow: Dataflow) -> None:
        self._mine, self._theirs, self._dataflow = mine, theirs, dataflow
        self._my_position = self._their_position = 0
        self.has_ended = False
        self.lost_step_at: int | None = None
        """Where the lanes parted and did not meet again, if they did."""
        self.gaps: list[Gap] = []
        """Those that reach beyond what has been taken."""
        self._found: list[Differences] = []
        self._shifts: deque[np.uint64] = deque(maxlen=_SHIFTS_KEPT)
        self._unread = np.array([np.iinfo(np.int64).max])
        """The sites whose values the program is known not to read, in order. The last is beyond any true one."""

    @property
    def reached(self) -> float:
        """The position before which all differences are known. That of a branch is known only with the next word."""
        return math.inf if self.has_ended else self._my_position - 1

    def advance(self, stop: int, most_gaps: int) -> None:
        """Go on until `stop` has been reached, or the lanes have parted so many times."""
        while self.reached < stop and most_gaps > 0:
            most_gaps -= self._compare_some()

    def take(self, stop: int) -> Differences:
        """Remove and return the differences before a position, in their order."""
        found = np.concatenate([NO_DIFFERENCES, *self._found])
        found = found[np.argsort(found["key"])]
        count = found["key"].searchsorted(stop * SLOTS)
        self._found = [found[count:]]
        return found[:count]

    def take_all_before(self, stop: int) -> Differences:
        """Go on to a position however often the lanes part, and return the differences on the way."""
        while self.reached < stop:
            self._compare_some()
        self.forget_gaps(stop)
        return self.take(stop)

    def forget_gaps(self, stop: int) -> None:
        self.gaps = [gap for gap in self.gaps if gap.stop > stop]

    def _compare_some(self) -> bool:
        """Compare up to the end of a frame, or up to the next parting. Return whether there was one."""
        mine, theirs = self._mine.lane.from_(self._my_position), self._theirs.lane.from_(self._their_position)
        length = min(len(mine.words), len(theirs.words))
        if length == 0:
            self._end()
            return False
        unequal = np.flatnonzero(mine.words[:length] != theirs.words[:length])
        in_step = length
        if len(unequal):
            partings = unequal[(mine.words[unequal] ^ theirs.words[unequal]) != CONDITION_HELD]
            in_step = int(partings[0]) if len(partings) else length
            conditions = unequal[unequal < in_step]
            if len(conditions):
                sides = mine.words[conditions], theirs.words[conditions]
                self._add(conditions, sides[0], SELECT_SLOT, *sides)
        self._compare_values(mine.between(0, mine.start + in_step), theirs.between(0, theirs.start + in_step))
        self._my_position += in_step
        self._their_position += in_step
        if in_step < length:
            self._part(int(mine.words[in_step]), int(theirs.words[in_step]))
        return in_step < length

    def _part(self, my_word: int, their_word: int) -> None:
        last_common = self._mine.lane.words(self._my_position - 1, self._my_position)
        self._add(np.array([-1]), last_common, BRANCH_SLOT, my_word & PATH, their_word & PATH)
        meeting = rejoin(self._mine.lane, self._my_position, self._theirs.lane, self._their_position)
        if meeting is None:
            self.lost_step_at = self._my_position
            self._end()
            return
        self.gaps.append(Gap(self._my_position, self._my_position + meeting.mine))
        self._my_position += meeting.mine
        self._their_position += meeting.theirs

    def _end(self) -> None:
        self.has_ended = True
        self.gaps.append(Gap(self._my_position, math.inf))

    def _compare_values(self, mine: Stretch, theirs: Stretch) -> None:
        rows, slots = self._unexplained(mine, theirs)
        positions = mine.row_positions[rows]
        words = mine.words[positions - mine.start]
        sites = words.astype(np.int64) * SLOTS + slots
        # Most values that differ are left over in registers that nobody reads, so those are dropped first.
        kept = (words < MARK) & (self._unread[self._unread.searchsorted(sites)] != sites)
        if not kept.any():
            return
        rows, slots, positions, words, sites = (each[kept] for each in (rows, slots, positions, words, sites))
        my_values, their_values = (
            each.rows["values"][rows, slots].astype(np.uint64) for each in (mine, theirs)
        )
        kept = ~differ_as_pointers(my_values, self._mine.memory, their_values, self._theirs.memory)
        self._learn_shift(my_values[~kept], their_values[~kept])
        if not kept.any():
            return
        positions, words, slots = positions[kept], words[kept], slots[kept]
        distinct, firsts, of_site = np.unique(sites[kept], return_index=True, return_inverse=True)
        sizes = [self._dataflow.size_used(Spot(int(positions[first]), int(slots[first]))) for first in firsts]
        if 0 in sizes:
            self._unread = np.union1d(self._unread, distinct[np.equal(sizes, 0)])
        masks = _MASKS[sizes][of_site]
        my_values = _comparable(my_values[kept], masks, self._mine.memory)
        their_values = _comparable(their_values[kept], masks, self._theirs.memory)
        used = my_values != their_values
        self._add(positions[used] - mine.start, words[used], slots[used], my_values[used], their_values[used])

    def _unexplained(self, mine: Stretch, theirs: Stretch) -> tuple[Positions, Positions]:
        """Return the row and the slot of each value that differs, other than by a shift that is known."""
        # NumPy is several times faster on whole rows than on their values alone.
        values = mine.rows.dtype["values"]
        columns = mine.rows.itemsize // values.base.itemsize
        first_value = columns - values.shape[0]
        my_cells, their_cells = mine.rows.view(values.base), theirs.rows.view(values.base)
        is_unexplained = my_cells != their_cells
        if self._shifts:
            distances = my_cells - their_cells
            for shift in self._shifts:
                is_unexplained &= distances != shift
        is_unexplained.reshape(-1, columns)[:, :first_value] = False
        cells = np.flatnonzero(is_unexplained)
        rows = cells // columns
        return rows, cells - rows * columns - first_value

    def _learn_shift(self, mine: np.ndarray, theirs: np.ndarray) -> None:
        """Remember how far some memory has moved, since pointers into it are then quick to pass over."""
        if len(mine) and mine[0] >> 32:
            shift = (mine[:1] - theirs[:1])[0]
            if _LEAST_SHIFT < shift < (1 << 64) - _LEAST_SHIFT:
                self._shifts.append(shift)

    def _add(
        self, distances: np.ndarray, words: np.ndarray, slots: object, mine: object, theirs: object
    ) -> None:
        """Add differences that lie so many words beyond the present positions."""
        found = np.zeros(len(distances), DIFFERENCE)
        found["key"] = (self._my_position + distances) * SLOTS + slots
        found["site"] = (words & PATH).astype(np.int64) * SLOTS + slots
        found["mine"], found["theirs"], found["their_position"] = (
            mine,
            theirs,
            self._their_position + distances,
        )
        self._found.append(found)


def _comparable(values: np.ndarray, masks: np.ndarray, memory: Memory) -> np.ndarray:
    """Return the bytes of each value that are used. A pointer into the program's own modules becomes its offset."""
    offsets = memory.code_offsets(values)
    is_pointer = (offsets >= 0) & (values & masks == values)
    return np.where(is_pointer, offsets.astype(np.uint64) | np.uint64(IN_CODE), values & masks)
