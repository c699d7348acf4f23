"""The kinds of NumPy array that twinrun passes around, and two ways to group their elements by a key."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.uint64]
"""Raw 64-bit words as the recorder wrote them: whole rows of the event log, or one column of them."""
Indices = NDArray[np.int64]
"""Positions in another array, or other signed whole numbers."""
Flags = NDArray[np.bool]


class Streaks:
    """Cuts an array of keys into streaks, each a stretch of neighbours with the same key."""

    def __init__(self, keys: NDArray[Any]) -> None:
        self._keys = keys
        ends = np.flatnonzero(keys[1:] != keys[:-1])
        # The slices leave no streak at all if there are no keys.
        self.first: Indices = np.append(0, ends + 1)[: len(keys)]
        """The index at which each streak starts."""
        self.last: Indices = np.append(ends, len(keys) - 1)[: len(keys)]
        """The index of each streak's last element."""

    @cached_property
    def keys(self) -> Indices:
        """The key of each streak."""
        return self._keys[self.first]

    def previous(self, values: NDArray[Any], remembered: NDArray[Any]) -> NDArray[Any]:
        """Return, for each value, the one before it with the same key. Each key may have only one streak.

        `remembered` is indexed by key. It supplies the value before each streak, and is updated to the streak's last.
        """
        before = np.roll(values, 1)
        before[self.first] = remembered[self.keys]
        remembered[self.keys] = values[self.last]
        return before


class Groups:
    """Groups the elements of an array by key, wherever they lie. Groups are numbered as their keys first appear."""

    def __init__(self, keys: NDArray[Any]) -> None:
        # Keys often repeat, and sorting one of each streak is much quicker than sorting them all.
        streaks = Streaks(keys)
        _, first, codes = np.unique(keys[streaks.first], return_index=True, return_inverse=True)
        order = np.argsort(first)
        self.first: Indices = streaks.first[first[order]]
        """The index of each group's first element."""
        self.codes: Indices = np.repeat(np.argsort(order)[codes], streaks.last - streaks.first + 1)
        """The number of each element's group."""

    def sizes(self) -> list[int]:
        """Return how many elements each group has."""
        return list(np.bincount(self.codes, minlength=len(self.first)).tolist())

    def sums(self, values: NDArray[Any]) -> list[int]:
        """Return the sum of these values in each group."""
        totals = np.zeros(len(self.first), np.int64)
        np.add.at(totals, self.codes, np.asarray(values, np.int64))
        return list(totals.tolist())


def paired(high: Indices, low: Indices) -> Indices:
    """Return one key for each pair of numbers. Both must be below 2**31, and neither negative."""
    return high << 32 | low


def ranks(order: Indices) -> Indices:
    """Return the position of each index in `order`, which must hold every index once."""
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    return positions
