"""Finds many short byte strings in one pass."""

from collections.abc import Callable, Collection, Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinrun.arrays import Flags, Indices

Words = NDArray[np.uint32]
Needles = dict[bytes, int]
"""The byte strings to look for, each with the constant that it stands for."""
_WORDS_AT_ONCE = 1 << 16
"""This many words stay in the processor's cache."""
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)


class Use(NamedTuple):
    """One place that holds a constant."""

    address: int
    constant: int
    instruction: str | None
    """The code that uses it, disassembled, or None if the constant is stored as data."""


Access = Literal["call", "jump", "read", "write", "address", "pointer"]
"""What a reference does. `address` is code that only takes the address, and `pointer` is data that holds it."""


class Reference(NamedTuple):
    """One place that refers to an address, its `target`."""

    address: int
    target: int
    access: Access
    instruction: str | None


def indices_where(words: Words, test: Callable[[Words], Flags]) -> Indices:
    """Return the indices of the words that pass a test."""
    starts = range(0, len(words) + 1, _WORDS_AT_ONCE)
    return np.concatenate(
        [start + np.flatnonzero(test(words[start : start + _WORDS_AT_ONCE])) for start in starts]
    )


def matches(
    data: memoryview, needles: Collection[bytes], first: int, step: int
) -> Iterator[tuple[int, bytes]]:
    """Yield each offset at which a needle lies, with that needle, in order. A needle must have at least 4 bytes.

    Only the offsets `first`, `first + step` and so on are looked at.
    """
    if len(data) < first + 4:
        return
    words: Words = np.ndarray((len(data) - first - 4) // step + 1, "<u4", data, first, step)
    heads = np.frombuffer(b"".join(needle[:4] for needle in needles), "<u4")
    # A table of hashes rules out nearly every word, for the same cost however many needles there are.
    may_match = np.zeros(1 << 16, bool)
    may_match[_hashes(heads)] = True
    candidates = indices_where(words, lambda part: may_match.take(_hashes(part)))
    for index in candidates[np.isin(words[candidates], heads)].tolist():
        offset = first + step * index
        for needle in sorted(needles):
            if data[offset : offset + len(needle)] == needle:
                yield offset, needle


def _hashes(words: Words) -> NDArray[np.integer]:
    """Return a 16-bit hash of each word."""
    return words * _HASH_MULTIPLIER >> 16
