"""The reference MT19937, as far as the ledger needs it. NumPy does the twisting."""

import numpy as np
from numpy.typing import NDArray

from twinrun.probe.generator_fields import FAR, WORDS

State = NDArray[np.uint32]
SEARCHED_TWISTS = 2048
"""How far ahead a state is looked for before it counts as replaced."""
_MULTIPLIER, _MATRIX, _WORD = 0x6C078965, 0x9908B0DF, 0xFFFFFFFF
_INVERSE = pow(_MULTIPLIER, -1, 1 << 32)


def seeded(seed: int) -> State:
    """`init_genrand`, before any twist."""
    return np.asarray(np.random.RandomState(seed & _WORD).get_state(legacy=False)["state"]["key"])


def _engine(state: State, position: int = WORDS) -> np.random.MT19937:
    engine = np.random.MT19937(0)
    engine.state = {"bit_generator": "MT19937", "state": {"key": state, "pos": position}}
    return engine


def twisted(state: State) -> State:
    engine = _engine(state)
    engine.random_raw(1)
    return engine.state["state"]["key"]


def outputs(seed: int, count: int) -> NDArray[np.uint64]:
    return _engine(seeded(seed)).random_raw(count)


def mark(state: State) -> int:
    """The first two words, which tell one twist's state from another's."""
    return int(state[0]) | int(state[1]) << 32


def advance(state: State, wanted: int, most: int = SEARCHED_TWISTS) -> tuple[State, int] | None:
    """The later state with that mark, and how many twists away it is."""
    engine = _engine(state)
    for twists in range(most + 1):
        if mark(state) == wanted:
            return state, twists
        engine.random_raw(WORDS, output=False)
        state = engine.state["state"]["key"]
    return None


def recover_seed(found: int, far: int) -> int | None:
    """The seed of a state that has been twisted once at most, from its mark and its word `FAR`."""
    # A twist sets word FAR to word 0, xor a shift of the low 31 bits of word FAR + 1 as it was seeded.
    shifted = far ^ found & _WORD
    low = ((shifted ^ _MATRIX) << 1 | 1 if shifted >> 31 else shifted << 1) & _WORD >> 1
    for seed in (found & _WORD, _unwind(low), _unwind(low | 1 << 31)):
        reached = advance(seeded(seed), found, 1)
        if reached and reached[0][FAR] == far:
            return seed
    return None


def _unwind(word: int) -> int:
    """Runs `init_genrand` backwards from word FAR + 1."""
    for index in range(FAR + 1, 0, -1):
        word = (word - index) * _INVERSE & _WORD
        word ^= word >> 30
    return word
