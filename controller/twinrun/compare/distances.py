"""Measures how far apart the numbers are that differ between two runs."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from twinrun.arrays import Indices
from twinrun.captures.log import FIELDS
from twinrun.compare.buffers import SHORT, words_of
from twinrun.compare.sides import RecordedField

NUMBERS = {f"{kind}{8 * size}": f"<{kind}{size}" for kind in "uif" for size in (1, 2, 4, 8)}
"""NumPy's name for each type of field that is a number."""
_Numbers = NDArray[np.generic]


def largest_distance(a: RecordedField, b: RecordedField, calls: Indices) -> float | None:
    """Return the largest difference between the field's numbers in these calls, or None if it has no numbers there."""
    if a.field["type"] not in NUMBERS:
        return None
    pairs = _paired_numbers(a, b, calls, np.dtype(NUMBERS[a.field["type"]]))
    return max((_distance(ours, theirs) for ours, theirs in pairs if len(ours)), default=None)


def _paired_numbers(
    a: RecordedField, b: RecordedField, calls: Indices, kind: "np.dtype[np.generic]"
) -> Iterator[tuple[_Numbers, _Numbers]]:
    """Yield arrays of a's numbers and of their counterparts in b. Buffers pair up only if they have one length."""
    if a.field["ring"] is None:
        ours, theirs = (side.rows[calls, FIELDS + side.index].astype(f"<u{kind.itemsize}") for side in (a, b))
        yield ours.view(kind), theirs.view(kind)
        return
    lengths, our_words = words_of(a.table, a.index, a.row_numbers[calls])
    their_lengths, their_words = words_of(b.table, b.index, b.row_numbers[calls])
    alike = (lengths == their_lengths) & (lengths % kind.itemsize == 0)
    short, width = alike & (lengths <= SHORT), min(our_words.shape[1], their_words.shape[1])
    yield our_words[short, :width].ravel().view(kind), their_words[short, :width].ravel().view(kind)
    for call in calls[alike & ~short]:
        our_bytes, their_bytes = (side.table.blob(side.index, int(side.row_numbers[call])) for side in (a, b))
        yield np.frombuffer(our_bytes, kind), np.frombuffer(their_bytes, kind)


def _distance(ours: _Numbers, theirs: _Numbers) -> float:
    """Return the largest difference between counterparts. A NaN is infinitely far from any other bits."""
    bits = f"<u{ours.itemsize}"
    if ours.dtype.kind != "f":
        # Subtracting as unsigned numbers cannot overflow.
        return int((np.maximum(ours, theirs).view(bits) - np.minimum(ours, theirs).view(bits)).max())
    with np.errstate(all="ignore"):
        apart = np.abs(ours.astype(float) - theirs.astype(float))[ours.view(bits) != theirs.view(bits)]
    largest = float(apart.max(initial=0))
    return float("inf") if np.isnan(largest) else largest
