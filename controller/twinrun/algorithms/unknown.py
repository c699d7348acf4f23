"""A generator whose algorithm the probe does not name. Only its counter can say how many words were drawn."""

from twinrun.algorithms.protocol import Distances, Readings, StateWord


class UnknownAlgorithm:
    name = "an unknown algorithm"
    state_size = None
    highest_counter = None

    @property
    def state_words(self) -> dict[str, StateWord]:
        return {"mark": StateWord("u32", 0)}

    def follower(self, direction: int) -> "CounterFollower":
        return CounterFollower(has_counter=direction != 0)

    def outputs(self, seed: int, count: int) -> None:
        return None


class CounterFollower:
    def __init__(self, *, has_counter: bool) -> None:
        self._has_counter = has_counter

    def start(self, account: int, seed: int | None, state: bytes, counter: int | None) -> None:
        """Do nothing, since there is no reference to check the state against."""

    def distances(self, readings: Readings) -> Distances:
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
