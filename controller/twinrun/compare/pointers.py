"""Gives addresses a form in which they can be equal across processes."""

import zlib
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Rows
from twinrun.captures.address_space import AddressSpace

OUTSIDE = 1
"""What an address becomes if it is not null and lies in no module."""
_ALL = (1 << 64) - 1


class _Stretch(NamedTuple):
    """The addresses from `start` up to the next stretch. Each of them becomes `(address & mask) + addend`."""

    start: int
    mask: int
    addend: int


class Pointers:
    """Maps a pointer into a module to that module and an offset. Of any other it keeps only whether it is null."""

    def __init__(self, space: AddressSpace) -> None:
        stretches = [_Stretch(0, 0, 0), _Stretch(1, 0, OUTSIDE)]
        next_bases = [*(module.base for module in space.modules[1:]), None]
        for module, next_base in zip(space.modules, next_bases, strict=False):
            # A digest of the module's name goes in the high half, and the offset in the low one.
            name = (zlib.crc32(ascii(module.name).encode()) | 1) << 32
            stretches.append(_Stretch(module.base, _ALL, (name - module.base) & _ALL))
            if next_base is None or module.base + module.size < next_base:
                stretches.append(_Stretch(module.base + module.size, 0, OUTSIDE))
        self._starts, self._masks, self._addends = (
            np.array(column, np.uint64) for column in zip(*stretches, strict=True)
        )

    def portable(self, addresses: Rows) -> Rows:
        """Return each address in the form that is the same in every process."""
        if not len(addresses):
            return addresses
        addresses = np.ascontiguousarray(addresses)
        # Often all addresses lie in one stretch, and then none needs to be looked up.
        low, high = np.searchsorted(self._starts, [addresses.min(), addresses.max()], "right") - 1
        stretch = low if low == high else np.searchsorted(self._starts, addresses, "right") - 1
        result: Rows = (addresses & self._masks[stretch]) + self._addends[stretch]
        return result
