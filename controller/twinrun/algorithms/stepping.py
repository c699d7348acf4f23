"""Counts words by *stepping*: a copy of one reading's state is advanced until it equals the next reading's.

This serves any generator with a small state and a known step, and it needs neither a counter nor the seed.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from twinrun.algorithms.protocol import (
    PART_NAMES,
    Distances,
    Readings,
    Remarks,
    Seeded,
    StateCheck,
    StatePart,
    Step,
    Words,
)

# A run imports this module to lay its hooks out and must not wait for NumPy, so the functions import it themselves.
if TYPE_CHECKING:
    from twinrun.arrays import Indices, Rows

MAX_STATE_BYTES = 32
_NOT_FOUND = -1
_SHORT_SEARCH = 256
"""How many steps a search always gets, however many have failed before it."""
_MOST_FAILURES = 8
_MOST_FAILURES_AT_A_SITE = 2
"""A search that fails is slow. After so many in all, or at one call site, only short ones follow."""
_FEWEST_TOGETHER = 24
"""With fewer searches than this, stepping them as arrays is slower than stepping each by itself."""
_WIDE_STATE_BITS = 40
_WIDE_STATE_CYCLE = 1 << 16
"""A wide state is tested only for cycles up to this long. A longer test would cost a second, and find nothing."""


@dataclass(frozen=True)
class StateLayout:
    """Where the words of a state lie. Each is aligned as a C compiler would align it."""

    bits: tuple[int, ...]
    """How many bits each word has."""

    @cached_property
    def _spans(self) -> list[range]:
        """The bytes of each word."""
        spans, end = [], 0
        for bits in self.bits:
            size = -(-bits // 8)
            start = end + -end % size
            end = start + size
            spans.append(range(start, end))
        return spans

    @property
    def size(self) -> int:
        return self._spans[-1].stop

    @cached_property
    def parts(self) -> list[StatePart]:
        """The fewest reads that cover the state, and nothing behind it. Each read costs the program a system call."""
        parts: list[StatePart] = []
        offset = 0
        while offset < self.size:
            size = next(size for size in (8, 4, 2, 1) if offset + size <= self.size)
            parts.append(StatePart(PART_NAMES[len(parts)], size, offset))
            offset += size
        return parts

    def words(self, values: Any) -> Words:
        """Return the words of a state from the values of its parts, which may be integers or arrays."""
        words = []
        for bits, span in zip(self.bits, self._spans, strict=True):
            word = 0
            for part, value in zip(self.parts, values, strict=True):
                if part.offset <= span.start < part.offset + part.size:
                    word |= value >> 8 * (span.start - part.offset)
                elif span.start < part.offset < span.stop:
                    word |= value << 8 * (part.offset - span.start)
            words.append(word & (1 << bits) - 1)
        return tuple(words)


@dataclass(frozen=True)
class SteppedAlgorithm:
    """The `Algorithm` of a generator whose whole state every reading records."""

    name: str
    layout: StateLayout
    step: Step
    max_gap: int
    """The most words that are looked for between two readings."""
    seeded: Callable[[int], Words] | None = None
    """Gives the state that a seed leads to, if that is known."""
    first_outputs: "Callable[[int, int], Rows | None] | None" = None

    counts_by = "state"
    per_thread = False
    state_size = None
    highest_counter = None

    @property
    def state_parts(self) -> list[StatePart]:
        return self.layout.parts

    def follower(self, direction: int) -> "StepFollower":
        return StepFollower(self)

    def outputs(self, seed: int, count: int) -> "Rows | None":
        return self.first_outputs(seed, count) if self.first_outputs else None

    def replay(self, seed: int | None, state: Sequence[int] | None, count: int) -> "Rows | None":
        import numpy as np

        if state is None:
            return None
        words = self.layout.words(state)
        states = np.empty((count, len(words)), np.uint64)
        for number in range(count):
            states[number] = words = self.step(words)
        return states.T


class StepFollower:
    """Finds how many steps lead from each reading to the next."""

    def __init__(self, algorithm: SteppedAlgorithm) -> None:
        self._algorithm = algorithm
        self._failures: Counter[int] = Counter()
        """How many searches of full length have failed at each call site."""
        self._short_failures = 0
        self._failed_in_draws = 0
        self._cycle_is_tested = False
        self._cycle: int | None = None
        """After how many words the state repeats, if that is within `max_gap`."""

    def start(self, account: int, as_seeded: Seeded) -> StateCheck | None:
        if not self._algorithm.seeded or as_seeded.seed is None or as_seeded.parts is None:
            return None
        expected = self._algorithm.seeded(as_seeded.seed)
        return "seeded" if self._algorithm.layout.words(as_seeded.parts) == expected else "differs"

    def distances(self, readings: Readings) -> Distances:
        import numpy as np

        layout = self._algorithm.layout
        before, after = (
            np.array(layout.words(readings.previous_state)),
            np.array(layout.words(readings.state)),
        )
        words = np.zeros(len(readings.account), np.int64)
        moved = np.flatnonzero((before != after).any(axis=0) & ~readings.is_first)
        words[moved] = self._search(before[:, moved], after[:, moved], readings.site[moved])
        replaced = words == _NOT_FOUND
        self._failed_in_draws += int(np.count_nonzero(replaced & readings.drawing))

        # In a short cycle, going round once more would have led to the same state. No one call takes so many words.
        unseen = (words > 0) & ~readings.drawing
        if unseen.any() and not self._cycle_is_tested:
            self._test_for_cycle(tuple(after[:, unseen.argmax()].tolist()))
        exact = ~unseen if self._cycle else np.ones(len(words), bool)
        return Distances(words, exact, replaced)

    def remarks(self) -> Remarks:
        remarks = Remarks()
        name, max_gap = self._algorithm.name, self._algorithm.max_gap
        if self._failed_in_draws:
            doubt = f"a draw left a state that {name} does not lead to, so it or `state` is probably wrong"
            remarks.doubts[doubt] = self._failed_in_draws
        elif self._short_failures:
            remarks.notes.append(
                f"after several states were not found within {max_gap:,} words, {self._short_failures:,} more were "
                f"looked for within only {_SHORT_SEARCH} before they counted as replaced"
            )
        elif self._failures:
            remarks.notes.append(
                f"a state counts as replaced if it is not found within {max_gap:,} words. "
                "If more can go between two readings, raise `max_gap` or add a region"
            )
        if self._cycle:
            remarks.notes.append(repeats_note("the state repeats after", self._cycle))
        return remarks

    def _search(self, before: "Rows", after: "Rows", sites: "Indices") -> "Indices":
        """Return how many steps lead from each state to its counterpart. Each column of the arrays is one state."""
        import numpy as np

        found = np.full(before.shape[1], _NOT_FOUND)
        waiting = np.arange(len(found))
        states, steps, last_success = before, 0, 0
        while len(waiting) >= _FEWEST_TOGETHER and steps < min(
            last_success + _SHORT_SEARCH, self._algorithm.max_gap
        ):
            stepped = self._algorithm.step(tuple(states))
            states = np.empty_like(states)
            for number, word in enumerate(stepped):
                states[number] = word
            steps += 1
            arrived = (states == after).all(axis=0)
            if arrived.any():
                found[waiting[arrived]] = last_success = steps
                waiting, states, after = waiting[~arrived], states[:, ~arrived], after[:, ~arrived]

        for index, state, wanted in zip(waiting.tolist(), states.T.tolist(), after.T.tolist(), strict=True):
            site, reach = int(sites[index]), self._algorithm.max_gap
            is_short = reach > _SHORT_SEARCH and self._has_failed_too_often(site)
            further = self._steps_between(
                tuple(state), tuple(wanted), (_SHORT_SEARCH if is_short else reach) - steps
            )
            if further is not None:
                found[index] = steps + further
            elif is_short:
                self._short_failures += 1
            else:
                self._failures[site] += 1
        return found

    def _has_failed_too_often(self, site: int) -> bool:
        return self._failures[site] >= _MOST_FAILURES_AT_A_SITE or self._failures.total() >= _MOST_FAILURES

    def _steps_between(self, state: Words, wanted: Words, most: int) -> int | None:
        step = self._algorithm.step
        for steps in range(1, most + 1):
            state = step(state)
            if state == wanted:
                return steps
        return None

    def _test_for_cycle(self, state: Words) -> None:
        longest = self._algorithm.max_gap
        if sum(self._algorithm.layout.bits) > _WIDE_STATE_BITS:
            longest = min(longest, _WIDE_STATE_CYCLE)
        self._cycle = self._steps_between(state, state, longest)
        self._cycle_is_tested = True


def repeats_note(what_repeats: str, cycle: int) -> str:
    """Return the note on a generator whose readings cannot tell one round of its cycle from the next."""
    return (
        f"{what_repeats} {cycle:,} words, so whole rounds of that many would not show between two readings. "
        "If fewer always go, say so with `max_gap`"
    )
