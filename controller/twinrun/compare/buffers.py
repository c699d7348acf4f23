"""Turns buffers and strings into columns of words, so that NumPy can compare them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Indices, Rows
from twinrun.captures.log import CHUNK, RowTable
from twinrun.formats.words import KEPT, mixed

SHORT = 64
"""The most bytes that are compared as they are. Longer contents are known by their hash."""
_PIECE = 4 << 20


class _Piece(NamedTuple):
    """A part of a field's bytes that holds the contents of several calls."""

    calls: Indices
    """The positions of those calls among all that were asked for."""
    data: bytes
    starts: Indices
    """Where each call's contents begin in `data`."""
    ends: Indices


def _pieces(table: RowTable, field: int, rows: Indices) -> Iterator[_Piece]:
    """Yield the contents of these rows, a few megabytes at a time. Row -1 has none, and is passed over."""
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    done = int(np.searchsorted(ordered, 0))
    while done < len(rows):
        first = int(ordered[done])
        nearby = ordered[done : np.searchsorted(ordered, first + CHUNK)] - first
        edges = table.edges(field, first, first + int(nearby[-1]) + 1)
        starts, ends = edges[nearby] - edges[0], edges[nearby + 1] - edges[0]
        count = max(int(np.searchsorted(ends, _PIECE)), 1)
        data = table.field_bytes(field, int(edges[0]), int(ends[count - 1]))
        yield _Piece(order[done : done + count], data, starts[:count], ends[:count])
        done += count


def _words_for(size: int) -> int:
    """Return how many 64-bit words it takes to hold this many bytes."""
    return (size + 7) // 8


def words_of(table: RowTable, field: int, rows: Indices) -> tuple[Indices, Rows]:
    """Return each row's length in bytes, and its contents as words that are padded with zeros.

    Contents longer than `SHORT` have only their hash, in the first word. Row -1 is empty.
    """
    lengths = np.zeros(len(rows), np.int64)
    words = np.zeros((len(rows), _words_for(min(table.fields[field]["size"], SHORT))), np.uint64)
    for calls, data, starts, ends in _pieces(table, field, rows):
        sizes = ends - starts
        lengths[calls] = sizes
        is_long = sizes > SHORT
        sizes[is_long] = 0
        # The elements of this view overlap: each is the word that starts at one byte of the data.
        word_at: Rows = np.ndarray(len(data) + SHORT - 7, "<u8", data + bytes(SHORT), strides=1)
        for word in range(_words_for(int(sizes.max()))):
            words[calls, word] = word_at[starts + 8 * word] & KEPT[np.clip(sizes - 8 * word, 0, 8)]
        spans = zip(starts[is_long].tolist(), ends[is_long].tolist(), strict=True)
        hashes = [hash(data[start:end]) for start, end in spans]
        words[calls[is_long], 0] = np.array(hashes, np.int64).view("<u8")
    return lengths, words


def digests_of(table: RowTable, field: int, rows: Indices) -> Rows:
    """Return one word for each row, which depends on its length and on all its contents in their order."""
    lengths, words = words_of(table, field, rows)
    digests = mixed(lengths.astype(np.uint64))
    for index in range(words.shape[1]):
        digests += mixed(mixed(words[:, index]) * np.uint64(2 * index + 3))
    return digests
