"""A generator whose algorithm the probe does not name. Only its counter can say how many words were drawn."""

from twinrun.algorithms.protocol import Distances, Readings, StateWord


class UnknownAlgorithm:
    """The `Algorithm` that assumes nothing about the state."""

    name = "an unknown algorithm"
    state_size = None
    highest_counter = None

    @property
    def state_words(self) -> dict[str, StateWord]:
        """The first 32 bits of the state. They are recorded only to see whether the state has changed."""
        return {"mark": StateWord("u32", 0)}

    def follower(self, direction: int) -> "CounterFollower":
        """Return a follower that relies on the counter. A `direction` of 0 means that there is none."""
        return CounterFollower(has_counter=direction != 0)

    def outputs(self, seed: int, count: int) -> None:
        """Return None, since the words that a seed gives cannot be computed without the algorithm."""


class CounterFollower:
    """Counts words by the counter. Without one, it can only tell that some were drawn."""

    def __init__(self, *, has_counter: bool) -> None:
        self._has_counter = has_counter

    def start(self, account: int, seed: int | None, state: bytes, counter: int | None) -> None:
        """Do nothing, since there is no reference to check the state against."""

    def distances(self, readings: Readings) -> Distances:
        """Return how many words were drawn between each reading and the one before it."""
        import numpy as np  # A run imports this module to lay its hooks out, and must not wait for NumPy.

        if self._has_counter:
            # The counter has 32 bits and may overflow, so its movement is taken in 32 bits too.
            words = readings.counted.astype(np.int32).astype(np.int64)
        else:
            # A state that has changed shows only that at least one word was drawn.
            words = readings.mark_changed.astype(np.int64)
        changed_without_a_draw = readings.mark_changed & (words == 0)
        return Distances(
            words=words,
            exact=np.full(len(words), self._has_counter),
            replaced=(words < 0) | changed_without_a_draw,
        )
