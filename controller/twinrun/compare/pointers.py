"""Addresses, as far as they can be equal across processes."""

import zlib
from itertools import pairwise

import numpy as np

from twinrun.captures.address_space import AddressSpace
from twinrun.captures.log import Rows

OUTSIDE = 1
"""What every address but null becomes that lies in no module."""
_ALL = (1 << 64) - 1


class Pointers:
    """Maps a pointer into a module to that module and an offset. Of any other it keeps only whether it is null."""

    def __init__(self, space: AddressSpace) -> None:
        ranges = [(0, 0, 0), (1, 0, OUTSIDE)]  # Where each starts, a mask, and what to add.
        for module, following in pairwise([*space.modules, None]):
            assert module
            name = (zlib.crc32(ascii(module.name).encode()) | 1) << 32
            ranges.append((module.base, _ALL, name - module.base & _ALL))
            if not following or module.base + module.size < following.base:
                ranges.append((module.base + module.size, 0, OUTSIDE))
        self._starts, self._masks, self._addends = (
            np.array(column, np.uint64) for column in zip(*ranges, strict=True)
        )

    def portable(self, addresses: Rows) -> Rows:
        if not len(addresses):
            return addresses
        addresses = np.ascontiguousarray(addresses)
        low, high = np.searchsorted(self._starts, [addresses.min(), addresses.max()], "right") - 1
        at = low if low == high else np.searchsorted(self._starts, addresses, "right") - 1
        result: Rows = (addresses & self._masks[at]) + self._addends[at]
        return result
