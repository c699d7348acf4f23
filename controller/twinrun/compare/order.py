"""The calls of several hooks in the order in which they were entered."""

from collections.abc import Iterator, Mapping

import numpy as np

from twinrun.captures.log import CHUNK, FLAGS, SEQ, THREAD, Rows
from twinrun.compare.fields import Lane, Spot
from twinrun.compare.sides import NO_THREAD, Side

Part = tuple[Rows, Rows, Rows]
"""For each of some calls: its `seq`, its thread, and a code."""


def read_size(side: Side, hook: str) -> int:
    """Each hook's share of a span, so that many hooks need no more memory than one."""
    calls = side.log.capture.calls
    return max(256, min(CHUNK, 4 * CHUNK * calls[hook] // max(sum(calls.values()), 1)))


def merged(parts: Mapping[str, Iterator[Part]]) -> Iterator[tuple[int, Rows, Rows]]:
    """Windows of consecutive `seq`: the first, and each one's thread and code. `NO_THREAD` is another hook's call."""
    held = {hook: part for hook, each in parts.items() if (part := next(each, None))}
    window = 4 * CHUNK
    while held:
        low = min(int(seqs[0]) for seqs, _, _ in held.values())
        threads, codes = np.zeros(window, np.uint64), np.zeros(window, np.uint64)
        for hook in list(held):
            while hook in held and held[hook][0][0] < low + window:
                seqs, owners, values = held.pop(hook)
                count = int(np.searchsorted(seqs, np.uint64(low + window)))
                at = seqs[:count].view(np.int64) - low
                threads[at], codes[at] = owners[:count], values[:count]
                rest = (
                    (seqs[count:], owners[count:], values[count:])
                    if count < len(seqs)
                    else next(parts[hook], None)
                )
                if rest:
                    held[hook] = rest
        yield low, threads, codes


def _entries(side: Side, hook: str, code: int, start: int) -> Iterator[Part]:
    table = side.log.hooks[hook].entries
    for _, rows in table.chunks(table.first_row(start), read_size(side, hook)):
        yield rows[:, SEQ], rows[:, FLAGS] & np.uint64(THREAD), np.full(len(rows), code, np.uint64)


def _calls(lane: Lane, hooks: list[str], start: int) -> Iterator[Rows]:
    """One row for each call of the lane: its `seq`, its thread, and its hook's place in `hooks`."""
    side, thread, start = lane.side, lane.thread, max(start, lane.start)
    parts = {hook: _entries(side, hook, code, start) for code, hook in enumerate(hooks)}
    for low, threads, codes in merged(parts) if thread != NO_THREAD else ():
        mine = np.flatnonzero(threads != NO_THREAD if thread is None else threads == thread)
        if len(mine):
            yield np.array([mine.view(np.uint64) + np.uint64(low), threads[mine], codes[mine]]).T


def first_out_of_order(
    lanes: tuple[Lane, Lane], hooks: list[str], start: int
) -> tuple[Spot | None, Spot | None] | None:
    """Where one lane calls another hook than the other does, or goes on alone. They agree before `start`."""
    left, right = (_calls(lane, hooks, start) for lane in lanes)
    a, b = next(left, None), next(right, None)
    while a is not None and b is not None:
        count = min(len(a), len(b))
        odd = np.flatnonzero(a[:count, 2] != b[:count, 2])
        if len(odd):
            a, b = a[odd[0] :], b[odd[0] :]
            break
        a = a[count:] if len(a) > count else next(left, None)
        b = b[count:] if len(b) > count else next(right, None)
    if a is None and b is None:
        return None
    return _spot(lanes[0].side, hooks, a), _spot(lanes[1].side, hooks, b)


def _spot(side: Side, hooks: list[str], calls: Rows | None) -> Spot | None:
    if calls is None:
        return None
    seq, thread, code = calls[0].tolist()
    return Spot(hooks[code], side.log.hooks[hooks[code]].entries.first_row(seq), seq, thread, 2 * seq + 1)
