"""Treats bytes as 64-bit words, so that NumPy can compare and hash them eight at a time."""

import numpy as np
from numpy.typing import NDArray

Words64 = NDArray[np.uint64]
KEPT = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
"""`KEPT[n]` is the mask that keeps the first n bytes of a word."""
_ODD = np.uint64(0x9E3779B97F4A7C15)


def mixed(values: Words64) -> Words64:
    """Scramble the bits of each word, as one step of a hash. Different words stay different, and 0 stays 0."""
    values = values * _ODD
    values ^= values >> np.uint64(29)
    return values
