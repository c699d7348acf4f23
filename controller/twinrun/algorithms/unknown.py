"""A generator whose algorithm the probe does not name. Only its counter can say how many words were drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

from twinrun.algorithms.protocol import Distances, Readings, Remarks, Seeded, StatePart
from twinrun.algorithms.stepping import repeats_note


@dataclass(frozen=True)
class UnknownAlgorithm:
    """The `Algorithm` that assumes nothing about the state."""

    wrap: int | None
    """After how many words the counter comes round again, if it does."""
    max_gap: int
    """The most words that can go between two readings of a counter that wraps."""

    name = "an unknown algorithm"
    counts_by = "counter"
    per_thread = False
    state_size = None

    @property
    def highest_counter(self) -> int | None:
        """A counter that wraps may run from 0, or from 1."""
        return self.wrap

    @property
    def state_parts(self) -> list[StatePart]:
        """The first 32 bits of the state. They are recorded only to see whether the state has changed."""
        return [StatePart("mark", size=4, offset=0)]

    def follower(self, direction: int) -> "CounterFollower":
        """Return a follower that relies on the counter. A `direction` of 0 means that there is none."""
        return CounterFollower(self, has_counter=direction != 0)

    def outputs(self, seed: int, count: int) -> None:
        """Return None, since the words that a seed gives cannot be computed without the algorithm."""

    def replay(self, seed: int | None, state: Sequence[int] | None, count: int) -> None:
        """Return None, since no step can be made without the algorithm."""


class CounterFollower:
    """Counts words by the counter. Without one, it can only tell that some were drawn."""

    def __init__(self, algorithm: UnknownAlgorithm, *, has_counter: bool) -> None:
        self._wrap, self._max_gap = algorithm.wrap, algorithm.max_gap
        self._has_counter = has_counter
        self._may_go_round = self._wrap is not None and self._wrap <= self._max_gap

    def start(self, account: int, as_seeded: Seeded) -> None:
        """Do nothing, since there is no reference to check the state against."""

    def distances(self, readings: Readings) -> Distances:
        """Return how many words were drawn between each reading and the one before it."""
        import numpy as np  # A run imports this module to lay its hooks out, and must not wait for NumPy.

        if self._wrap:
            words = readings.counted % self._wrap
            is_impossible = words > self._max_gap
        elif self._has_counter:
            # The counter has 32 bits and may overflow, so its movement is taken in 32 bits too.
            words = readings.counted.astype(np.int32).astype(np.int64)
            is_impossible = words < 0
        else:
            # A state that has changed shows only that at least one word was drawn.
            words = readings.mark_changed.astype(np.int64)
            is_impossible = np.zeros(len(words), bool)
        exact = np.full(len(words), self._has_counter)
        if self._may_go_round:
            # Where words went unseen, so may whole rounds. No one call takes so many.
            exact = readings.drawing | (words == 0)
        changed_without_a_draw = readings.mark_changed & (words == 0)
        return Distances(words, exact, replaced=is_impossible | changed_without_a_draw)

    def remarks(self) -> Remarks:
        if self._wrap and self._may_go_round:
            return Remarks(notes=[repeats_note("the counter wraps after", self._wrap)])
        return Remarks()
