"""Finds many short byte strings in one pass."""

from collections.abc import Callable, Collection, Iterator

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]
_AT_ONCE = 1 << 16
"""So few words stay in the processor's cache."""
_ODD = np.uint32(0x9E3779B1)


def where(words: Words, test: Callable[[Words], NDArray[np.bool]]) -> NDArray[np.int64]:
    parts = (
        at + np.flatnonzero(test(words[at : at + _AT_ONCE])) for at in range(0, len(words) + 1, _AT_ONCE)
    )
    return np.concatenate(list(parts))


def matches(
    data: memoryview, needles: Collection[bytes], first: int, step: int
) -> Iterator[tuple[int, bytes]]:
    """The offset of each needle, in order, among those from `first` on that are `step` apart. None is under 4 bytes."""
    if len(data) < first + 4:
        return
    words: Words = np.ndarray((len(data) - first - 4) // step + 1, "<u4", data, first, step)
    heads = np.frombuffer(b"".join(needle[:4] for needle in needles), "<u4")
    likely = np.zeros(1 << 16, bool)
    likely[heads * _ODD >> 16] = True
    found = where(words, lambda part: likely.take(part * _ODD >> 16))
    for at in (first + step * found[np.isin(words[found], heads)]).tolist():
        yield from ((at, needle) for needle in sorted(needles) if data[at : at + len(needle)] == needle)
