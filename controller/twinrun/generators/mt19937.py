"""The reference MT19937, as far as the ledger needs it. NumPy does the twisting."""

import threading

import numpy as np
from numpy.typing import NDArray

from twinrun.probe.generator_fields import FAR, WORDS

State = NDArray[np.uint32]
SEARCHED_TWISTS = 2048
"""How far ahead a state is looked for before it counts as replaced."""
_MULTIPLIER, _MATRIX, _WORD = 0x6C078965, 0x9908B0DF, 0xFFFFFFFF
_INVERSE = pow(_MULTIPLIER, -1, 1 << 32)


class _Engine(threading.local):
    """Making one costs as much as fifty twists, so each thread keeps its own."""

    def __init__(self) -> None:
        self.bits = np.random.MT19937(0)
        self.seed = np.random.RandomState(self.bits).seed

    def twisted(self, twists: int) -> State:
        self.bits.random_raw(WORDS * twists, output=False)
        return self.bits.state["state"]["key"]


_ENGINE = _Engine()


def from_bytes(content: bytes) -> State | None:
    """GCC's `std::mt19937` keeps each word in eight bytes on a 64-bit machine. None if it is not whole."""
    if len(content) not in (4 * WORDS, 8 * WORDS):
        return None
    return np.frombuffer(content, "<u4")[:: len(content) // (4 * WORDS)]


def seeded(seed: int, twists: int = 0) -> State:
    """`init_genrand`, and then so many twists."""
    _ENGINE.seed(seed & _WORD)
    return _ENGINE.twisted(twists)


def outputs(seed: int, count: int) -> NDArray[np.uint64]:
    _ENGINE.seed(seed & _WORD)
    return _ENGINE.bits.random_raw(count)


def has_mark(state: State, mark: int) -> bool:
    """A mark is a state's first eight bytes, which tell one twist's state from another's."""
    return int(state[0]) == mark & _WORD and mark >> 32 in (int(state[1]), 0)


def advance(state: State, mark: int) -> tuple[State, int] | None:
    """The later state with that mark, and how many twists away it is."""
    _ENGINE.bits.state = {"bit_generator": "MT19937", "state": {"key": state.tolist(), "pos": WORDS}}
    for twists in range(SEARCHED_TWISTS + 1):
        if has_mark(state, mark):
            return state, twists
        state = _ENGINE.twisted(1)
    return None


def recover(mark: int, far: int) -> tuple[int, State, int] | None:
    """From its mark and its word `FAR`, a state that was twisted once at most: its seed, itself, its twists."""
    # A twist sets word FAR to word 0, xor a shift of the low 31 bits of word FAR + 1 as it was seeded.
    shifted = far ^ mark & _WORD
    low = ((shifted ^ _MATRIX) << 1 | 1 if shifted >> 31 else shifted << 1) & _WORD >> 1
    for seed, twists in ((mark & _WORD, 0), (_unwind(low), 1), (_unwind(low | 1 << 31), 1)):
        state = seeded(seed, twists)
        if has_mark(state, mark) and state[FAR] == far:
            return seed, state, twists
    return None


def _unwind(word: int) -> int:
    """Runs `init_genrand` backwards from word FAR + 1."""
    for index in range(FAR + 1, 0, -1):
        word = (word - index) * _INVERSE & _WORD
        word ^= word >> 30
    return word
