"""Tells pointers from numbers among a trace's values. Pointers differ between runs, and that alone is harmless."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from twinrun.captures.note_kinds import TracedNote

Values = NDArray[np.uint64]

_LOW = 1 << 32
_REACH = 1 << 34
"""Above the low addresses, memory is sparse. So whatever lies this near to any is taken for a pointer into newer memory."""
_ALIGNMENT = 4


class Memory:
    """The addresses that one run's process used."""

    def __init__(self, ranges: Iterable[tuple[int, int]], own: Sequence[TracedNote]) -> None:
        """`ranges` has the start and the size of each piece of memory."""
        edges: list[int] = []
        for start, stop in sorted(map(_widened, ranges)):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], stop)
            else:
                edges += [start, stop]
        self._edges = np.array(edges, np.uint64)
        self._own = [(int(module.base, 16), module.size, module.offset) for module in own]

    def holds(self, values: Values) -> NDArray[np.bool_]:
        return (self._edges.searchsorted(values, "right") & 1).astype(bool)

    def code_offsets(self, values: Values) -> NDArray[np.int64]:
        """Return where in the program's own modules each value points, or -1."""
        offsets = np.full(len(values), -1)
        for base, size, offset in self._own:
            within = values - np.uint64(base)
            np.add(within.view(np.int64), offset, out=offsets, where=within < size)
        return offsets


def _widened(piece: tuple[int, int]) -> tuple[int, int]:
    start, size = piece
    if start < _LOW:
        return start, start + size
    return max(start - _REACH, _LOW), min(start + size + _REACH, (1 << 64) - 1)


def differ_as_pointers(
    mine: Values, my_memory: Memory, theirs: Values, their_memory: Memory
) -> NDArray[np.bool_]:
    """Return which of these unequal values could be the same thing at another address.

    Pointers into the program's own modules are so only if they point to the same place there.
    """
    both = my_memory.holds(mine) & their_memory.holds(theirs)
    # Low addresses look like ordinary numbers. But a thing that has moved has kept its alignment.
    both &= (mine >= _LOW) | ((mine ^ theirs) & (_ALIGNMENT - 1) == 0)
    both &= my_memory.code_offsets(mine) == their_memory.code_offsets(theirs)
    return both
