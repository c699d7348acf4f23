"""The ledger's two ways with arrays: grouping by a key, and finding which calls are open at a moment."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinrun.captures.log import Indices


class Groups:
    """The distinct keys, in the order in which they first appear."""

    def __init__(self, keys: NDArray[Any]) -> None:
        runs = Runs(keys)
        _, first, codes = np.unique(keys[runs.first], return_index=True, return_inverse=True)
        order = np.argsort(first)
        self.first: Indices = runs.first[first[order]]
        self.codes: Indices = np.repeat(np.argsort(order)[codes], runs.last - runs.first + 1)

    def sums(self, *columns: NDArray[Any] | int) -> list[list[int]]:
        """Each column's sum in each group."""
        totals = np.zeros((len(columns), len(self.first)), np.int64)
        for total, values in zip(totals, columns, strict=True):
            np.add.at(total, self.codes, np.asarray(values, np.int64))
        return totals.tolist()


class Runs:
    """The stretches of equal keys."""

    def __init__(self, keys: NDArray[Any]) -> None:
        self._keys = keys
        edges = np.flatnonzero(keys[1:] != keys[:-1])
        self.first: Indices = np.append(0, edges + 1)[: len(keys)]
        self.last: Indices = np.append(edges, len(keys) - 1)[: len(keys)]

    @cached_property
    def keys(self) -> Indices:
        return self._keys[self.first]

    def previous(self, values: NDArray[Any], held: NDArray[Any]) -> NDArray[Any]:
        """The value before each in its run. `held` has each key's latest, and is brought up to date."""
        before = np.roll(values, 1)
        before[self.first], held[self.keys] = held[self.keys], values[self.last]
        return before


def oldest_open(entries: Indices, exits: Indices, moments: Indices) -> Indices:
    """For each moment, the first call that was entered before it and has not left before it, or -1.

    `entries` must rise.
    """
    found = np.searchsorted(np.maximum.accumulate(exits), moments)
    return np.where(np.append(entries, np.iinfo(np.int64).max)[found] < moments, found, -1)


def all_open(entries: Indices, exits: Indices, moments: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Every such pair of a call and a moment's index, by layers of calls that do not overlap."""
    calls = np.arange(len(entries))
    while len(calls) and len(moments):
        apart = entries[calls] > np.append(-1, np.maximum.accumulate(exits[calls])[:-1])
        apart[0] = True
        layer, calls = calls[apart], calls[~apart]
        found = oldest_open(entries[layer], exits[layer], moments)
        inside = np.flatnonzero(found >= 0)
        yield layer[found[inside]], inside
