"""Follows one generator object from reading to reading, across twists."""

from typing import NamedTuple

from twinrun.generators import mt19937
from twinrun.generators.calls import Call, Generator
from twinrun.probe.generator_fields import AFTER, WORDS


class Reading(NamedTuple):
    """None for what the probe does not record."""

    counter: int | None
    mark: int | None
    far: int | None


_NAMES = {False: Reading._fields, True: tuple(name + AFTER for name in Reading._fields)}


def reading(call: Call, *, after: bool) -> Reading | None:
    """None if the object could not be read."""
    found = [call.values.get(name, ...) for name in _NAMES[after]]
    return None if None in found else Reading(*(None if each is ... else each for each in found))


class Move(NamedTuple):
    words: int
    exact: bool = True
    """Otherwise it is at least that many."""
    replaced: bool = False
    """The state is not one that drawing leads to: it was loaded, rewound, or seeded where no hook saw."""


class Follower:
    def __init__(self, generator: Generator) -> None:
        self._generator = generator
        self._last: Reading | None = None
        self._state: mt19937.State | None = None
        """The whole state that goes with the last reading, while it is known."""
        self.recovered_seed: int | None = None
        """Of the last replacement, or of the first reading."""
        self.twists = 0
        """Since the seeding, at the reading from which `recovered_seed` came."""

    def start(self, now: Reading | None, state: mt19937.State | None) -> None:
        """From a seeding."""
        self._last, self._state = now, state

    def move(self, now: Reading, *, drawing: bool) -> Move | None:
        """How far it went since the last reading. None for the first."""
        last, self._last = self._last, now
        if last is None:
            self._recover(now)
            return None
        changed = now.mark != last.mark
        steps = self._generator.direction * ((now.counter or 0) - (last.counter or 0))
        if not self._generator.is_mt19937:
            if not self._generator.direction:
                return Move(int(changed), exact=False)
            steps = (steps + (1 << 31)) % (1 << 32) - (1 << 31)
            return Move(0, replaced=True) if steps < 0 or (changed and not steps) else Move(steps)
        twists, exact = 0, True
        if changed:
            assert now.mark is not None
            reached = None if self._state is None else mt19937.advance(self._state, now.mark)
            if reached:
                self._state, twists = reached
            elif self._state is None and (drawing or not self._recover(now)):
                twists, exact = 1, drawing  # No one call takes a whole twist's words.
            else:
                self._recover(now)
                return Move(0, replaced=True)
        if not self._generator.direction:
            return Move(max(WORDS * (twists - 1) + 1, 0), exact=False)
        words = WORDS * twists + steps
        if words < 0:
            self.recovered_seed = None
        return Move(words, exact) if words >= 0 else Move(0, replaced=True)

    def _recover(self, now: Reading) -> bool:
        self._state = self.recovered_seed = None
        if now.mark is not None and now.far is not None:
            self.recovered_seed = mt19937.recover_seed(now.mark, now.far)
            if self.recovered_seed is not None:
                reached = mt19937.advance(mt19937.seeded(self.recovered_seed), now.mark, 1)
                assert reached
                self._state, self.twists = reached
        return self.recovered_seed is not None
