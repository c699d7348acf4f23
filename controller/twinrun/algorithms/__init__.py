"""The algorithms of random number generators. To add one, implement `Algorithm` in a new file and list it here."""

from twinrun.algorithms.mt19937 import Mt19937
from twinrun.algorithms.protocol import Algorithm
from twinrun.algorithms.unknown import UnknownAlgorithm


def algorithm_named(name: str | None, word_size: int) -> Algorithm:
    """Return the algorithm that a probe's `algorithm` key names. `word_size` is the bytes of each word of the state."""
    if name == "mt19937":
        return Mt19937(word_size)
    return UnknownAlgorithm()
