"""Finds which calls are open at given moments, for many moments at once.

Each function takes the times at which calls were entered, which must rise, and the times at which the same calls left.
"""

from collections.abc import Iterator

import numpy as np

from twinrun.arrays import Indices

NONE_OPEN = -1


def oldest_open(entries: Indices, exits: Indices, moments: Indices) -> Indices:
    """Return, for each moment, the index of the earliest call that is open then, or `NONE_OPEN`."""
    first_not_left = np.searchsorted(np.maximum.accumulate(exits), moments)
    # The extra entry stands for the case in which every call has left.
    entered = np.append(entries, np.iinfo(np.int64).max)[first_not_left] < moments
    return np.where(entered, first_not_left, NONE_OPEN)


def all_open(entries: Indices, exits: Indices, moments: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Yield every pair of a call and a moment at which it is open, as an array of each one's indices.

    The calls are taken a layer at a time, outermost first. Those of one layer do not overlap.
    """
    remaining = np.arange(len(entries))
    while len(remaining) and len(moments):
        latest_earlier_exit = np.append(-1, np.maximum.accumulate(exits[remaining])[:-1])
        is_outermost = entries[remaining] > latest_earlier_exit
        is_outermost[0] = True
        layer, remaining = remaining[is_outermost], remaining[~is_outermost]
        found = oldest_open(entries[layer], exits[layer], moments)
        inside = np.flatnonzero(found != NONE_OPEN)
        yield layer[found[inside]], inside
