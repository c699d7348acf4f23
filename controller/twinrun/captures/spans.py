"""Parts of the event log, found without reading what comes before them."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from twinrun.captures.log import FIELDS, LINK, SEQ, Calls, HookLog, Table

SPAN = 1 << 15


def first_row(table: Table, seq: int) -> int:
    """The first row whose `seq` is at least this."""
    if seq <= 0:
        return 0
    return bisect_left(range(table.count), seq, key=lambda row: int(table.read(row, row + 1)[0, SEQ]))


def span(log: HookLog, start: int, stop: int) -> Calls:
    """The calls from `start` up to `stop`, each with its exit."""
    entries = log.entries.read(start, stop)
    count = len(entries)
    if not log.exits or not count:
        width = log.exits.width if log.exits else FIELDS
        return Calls(
            start, entries, np.broadcast_to(np.uint64(0), (count, width)), np.broadcast_to(-1, count)
        )
    # Calls that neither nest nor overlap return in the order in which they were entered.
    exits, found = log.exits.read(start, stop), np.arange(start, start + count)
    if np.array_equal(exits[:, LINK].view(np.int64), found):
        return Calls(start, entries, exits, found)
    found = np.full(count, -1)
    exits = np.zeros((count, log.exits.width), np.uint64)
    whole_row = np.dtype((np.void, 8 * log.exits.width))
    for at, rows in log.exits.chunks(first_row(log.exits, int(entries[0, SEQ]) + 1), max(count, 4096) + 256):
        links = rows[:, LINK].view(np.int64) - start
        mine = np.flatnonzero((links >= 0) & (links < count))
        found[links[mine]] = at + mine
        exits.view(whole_row)[links[mine], 0] = rows.view(whole_row)[mine, 0]
        if found.min() >= 0:
            break
    return Calls(start, entries, exits, found)


def spans(log: HookLog, seq: int = 0, size: int = SPAN) -> Iterator[Calls]:
    """All calls from the one at `seq` on."""
    for start in range(first_row(log.entries, seq), log.entries.count, size):
        yield span(log, start, start + size)
