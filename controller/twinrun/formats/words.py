"""Bytes as 64-bit words, so that NumPy can compare and hash them eight at a time."""

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
KEPT = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
"""The mask of a word's first so many bytes."""
_ODD = np.uint64(0x9E3779B97F4A7C15)


def mixed(values: Words) -> Words:
    """One to one, and 0 stays 0."""
    values = values * _ODD
    values ^= values >> np.uint64(29)
    return values
