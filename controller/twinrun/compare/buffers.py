"""Fields of bytes and text as columns of words, so that NumPy can compare them."""

from collections.abc import Iterator

import numpy as np

from twinrun.captures.log import CHUNK, Indices, Rows, Table
from twinrun.formats.words import KEPT, mixed

SHORT = 64
"""Longer contents are known by their hash."""
_PIECE = 4 << 20


def _pieces(table: Table, column: int, rows: Indices) -> Iterator[tuple[Indices, bytes, Indices, Indices]]:
    """Positions in `rows`, a part of the field's file, and where in it each of them starts and ends."""
    ring = table.fields[column]["ring"]
    assert ring is not None
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    at = int(np.searchsorted(ordered, 0))
    while at < len(rows):
        first = int(ordered[at])
        part = ordered[at : np.searchsorted(ordered, first + CHUNK)] - first
        edges = table.edges(column, first, first + int(part[-1]) + 1)
        starts, ends = edges[part] - edges[0], edges[part + 1] - edges[0]
        count = max(int(np.searchsorted(ends, _PIECE)), 1)
        data = table.ring_bytes(ring, int(edges[0]), int(ends[count - 1]))
        yield order[at : at + count], data, starts[:count], ends[:count]
        at += count


def words_of(table: Table, column: int, rows: Indices) -> tuple[Indices, Rows]:
    """Each row's length, and its contents padded with zeros. A row of -1 is empty."""
    lengths = np.zeros(len(rows), np.int64)
    words = np.zeros((len(rows), -(-min(table.fields[column]["size"], SHORT) // 8)), np.uint64)
    for places, data, starts, ends in _pieces(table, column, rows):
        lengths[places] = sizes = ends - starts
        long = sizes > SHORT
        sizes = np.where(long, 0, sizes)
        at_each_byte: Rows = np.ndarray(len(data) + SHORT - 7, "<u8", data + bytes(SHORT), strides=1)
        for word in range(-(-int(sizes.max()) // 8)):
            words[places, word] = at_each_byte[starts + 8 * word] & KEPT[np.clip(sizes - 8 * word, 0, 8)]
        spans = zip(starts[long].tolist(), ends[long].tolist(), strict=True)
        words[places[long], 0] = np.array([hash(data[start:end]) for start, end in spans], np.int64).view(
            "<u8"
        )
    return lengths, words


def digests_of(table: Table, column: int, rows: Indices) -> Rows:
    lengths, words = words_of(table, column, rows)
    result = mixed(lengths.astype(np.uint64))
    for index in range(words.shape[1]):
        result += mixed(mixed(words[:, index]) * np.uint64(2 * index + 3))
    return result
