"""MT19937, the Mersenne Twister.

Its state is 624 words. A *twist* replaces all of them at once, and the next 624 draws then hand them out while a counter
says how many are gone. So the words between two readings are 624 for each twist, plus the movement of the counter.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from twinrun.algorithms.protocol import (
    Distances,
    Readings,
    RecoveredSeed,
    Remarks,
    Seeded,
    StateCheck,
    StatePart,
)

# A run imports this module to lay its hooks out and must not wait for NumPy, so the functions import it themselves.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from twinrun.arrays import Rows

    State = NDArray[np.uint32]

WORDS = 624
"""The number of words in the state."""
FAR = 227
"""The word of the state that, together with the first two, gives the seed away."""
SEARCHED_TWISTS = 2048
"""How many twists ahead a state is looked for before it counts as replaced."""
_MULTIPLIER = 0x6C078965
_MATRIX = 0x9908B0DF
_LOW_32 = 0xFFFFFFFF
_LOW_31 = 0x7FFFFFFF
_NO_TWISTS_LEAD_HERE = -1


@dataclass(frozen=True)
class Mt19937:
    word_size: int
    """The bytes in which each word of the state is kept. GCC's `std::mt19937` uses 8 on a 64-bit machine."""

    name = "MT19937"
    counts_by = "counter"
    per_thread = False
    highest_counter = WORDS + 1
    """The reference implementation marks a generator that was never seeded with this value."""

    @property
    def state_size(self) -> int:
        return WORDS * self.word_size

    @property
    def state_parts(self) -> list[StatePart]:
        return [StatePart("mark", size=8, offset=0), StatePart("far", size=4, offset=FAR * self.word_size)]

    def follower(self, direction: int) -> "TwistFollower":
        return TwistFollower(self, direction)

    def outputs(self, seed: int, count: int) -> "Rows":
        reference = _reference()
        reference.seed(seed)
        return reference.bits.random_raw(count)

    def replay(self, seed: int | None, state: Sequence[int] | None, count: int) -> "Rows | None":
        return None if seed is None else self.outputs(seed, count).reshape(1, count)


class Twists(NamedTuple):
    """How an object came to a state that differs from that of its previous reading."""

    number: int
    exact: bool
    recovered: RecoveredSeed | None = None


class TwistFollower:
    """Counts the twists between readings by twisting a copy of each object's state."""

    def __init__(self, algorithm: Mt19937, direction: int) -> None:
        self._algorithm = algorithm
        self._direction = direction
        self._states: dict[int, State] = {}
        """Each object's whole state at its last reading, for as long as that is known."""
        self._origin = WORDS if direction > 0 else 0
        """What the twists and the counter add up to right after a seeding, when no word has been drawn."""

    def start(self, account: int, as_seeded: Seeded) -> StateCheck | None:
        import numpy as np

        seed, state, counter, _ = as_seeded
        if len(state) != self._algorithm.state_size:
            return None
        words = np.frombuffer(state, "<u4")[:: self._algorithm.word_size // 4]
        self._states[account] = words
        if seed is None or counter is None:
            return None
        # Some implementations twist as they seed, and others at the first draw.
        for twists in (0, 1):
            if np.array_equal(words, seeded(seed, twists)):
                self._origin = WORDS * twists + self._direction * counter
                return "twisted" if twists else "untwisted"
        return "differs"

    def distances(self, readings: Readings) -> Distances:
        import numpy as np

        twists = np.zeros(len(readings.account), np.int64)
        exact = np.full(len(twists), self._direction != 0)
        recovered = {}
        for index in np.flatnonzero(readings.is_first | readings.mark_changed).tolist():
            found = self._twists_before(readings, index)
            twists[index] = found.number
            exact[index] &= found.exact
            if found.recovered:
                recovered[index] = found.recovered
        if self._direction:
            words = WORDS * twists + readings.counted
        else:
            # The first twist may have come after a single word, and each further one took a whole state.
            words = np.maximum(WORDS * (twists - 1) + 1, 0)
        return Distances(words, exact, (twists == _NO_TWISTS_LEAD_HERE) | (words < 0), recovered)

    def remarks(self) -> Remarks:
        return Remarks()

    def _twists_before(self, readings: Readings, index: int) -> Twists:
        """Explain a reading that is the object's first, or whose state has changed since the previous one."""
        account = int(readings.account[index])
        mark, far = readings.state[:, index].tolist()
        is_first = readings.is_first[index]
        known_state = self._states.pop(account, None)
        if not is_first and known_state is not None and (reached := _advance(known_state, mark)):
            self._states[account], twists = reached
            return Twists(twists, exact=True)

        # Without the earlier state, a change is taken for a twist unless something shows otherwise.
        assume_a_twist = not is_first and known_state is None
        if assume_a_twist and readings.drawing[index]:
            return Twists(1, exact=True)  # No single call takes so many words that it twists twice.
        if young := recover(mark, far):
            seed, self._states[account], twists = young
            position = self._position(twists, int(readings.counter[index]))
            return Twists(_NO_TWISTS_LEAD_HERE, exact=True, recovered=RecoveredSeed(seed, position))
        return Twists(1 if assume_a_twist else _NO_TWISTS_LEAD_HERE, exact=False)

    def _position(self, twists: int, counter: int) -> int:
        """Return how many words have been drawn since the seeding, or 0 if there is no counter to tell."""
        if not self._direction:
            return 0
        return max(WORDS * twists + self._direction * counter - self._origin, 0)


class _Reference:
    """NumPy's implementation, which does the seeding and the twisting."""

    def __init__(self) -> None:
        import numpy as np

        self.bits = np.random.MT19937(0)
        self._legacy = np.random.RandomState(self.bits)

    def seed(self, seed: int) -> None:
        """Seed it as the reference implementation's `init_genrand` does."""
        self._legacy.seed(seed & _LOW_32)

    def load(self, state: "State") -> None:
        self.bits.state = {"bit_generator": "MT19937", "state": {"key": state.tolist(), "pos": WORDS}}

    def twist(self, times: int) -> "State":
        """Twist so many times, and return the state."""
        self.bits.random_raw(WORDS * times, output=False)
        return self.bits.state["state"]["key"]


_per_thread = threading.local()


def _reference() -> _Reference:
    """Return this thread's reference. Making a new one costs as much as fifty twists."""
    if not hasattr(_per_thread, "reference"):
        _per_thread.reference = _Reference()
    reference: _Reference = _per_thread.reference
    return reference


def seeded(seed: int, twists: int = 0) -> "State":
    """Return the state that this seed gives, after so many twists."""
    reference = _reference()
    reference.seed(seed)
    return reference.twist(twists)


def _has_mark(state: "State", mark: int) -> bool:
    """Return whether a state begins with these eight bytes. Where a word is kept in eight, the upper four are 0."""
    return int(state[0]) == mark & _LOW_32 and mark >> 32 in (int(state[1]), 0)


def _advance(state: "State", mark: int) -> "tuple[State, int] | None":
    """Return the later state that has this mark and how many twists away it is, or None if it is not found."""
    reference = _reference()
    reference.load(state)
    for twists in range(SEARCHED_TWISTS + 1):
        if _has_mark(state, mark):
            return state, twists
        state = reference.twist(1)
    return None


def recover(mark: int, far: int) -> "tuple[int, State, int] | None":
    """Work out the seed of a state that was twisted once at most, from its mark and its word `FAR`.

    Return the seed, the whole state and the number of twists, or None if the state is not so young.
    """
    # Before the first twist, word 0 is the seed itself.
    first_word = mark & _LOW_32
    # A twist sets word FAR to the new word 0, xor the low 31 bits of the seeded word FAR + 1 shifted right by one,
    # xor the matrix if the bit that was shifted out is set. Only the matrix can set the top bit, which tells.
    shifted = far ^ first_word
    unshifted = (shifted ^ _MATRIX) << 1 | 1 if shifted >> 31 else shifted << 1
    low_bits = unshifted & _LOW_31
    # The top bit of that seeded word is lost, so both values are tried.
    candidates = [(first_word, 0), (_unwind(low_bits), 1), (_unwind(low_bits | 1 << 31), 1)]
    for seed, twists in candidates:
        state = seeded(seed, twists)
        if _has_mark(state, mark) and state[FAR] == far:
            return seed, state, twists
    return None


def _unwind(word: int) -> int:
    """Run `init_genrand` backwards from word FAR + 1, and return the seed."""
    inverse = pow(_MULTIPLIER, -1, 1 << 32)
    for index in range(FAR + 1, 0, -1):
        word = (word - index) * inverse & _LOW_32
        word ^= word >> 30
    return word
