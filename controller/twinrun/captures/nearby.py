"""Single events, and those around them."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np

from twinrun.captures.events import Event, event
from twinrun.captures.log import FLAGS, SEQ, THREAD, EventLog, HookLog
from twinrun.captures.spans import first_row, span

_ROWS = 4096


def event_at(log: EventLog, hook: str, row: int) -> Event:
    calls = span(log.hooks[hook], row, row + 1)
    entry, exit_row = calls.entries[0].tolist(), calls.exits[0].tolist()
    return event(log.hooks[hook], log.notes, row, entry, int(calls.exit_rows[0]), exit_row)


def _rows(log: HookLog, start: int, stop: int, thread: int, step: int) -> Iterator[tuple[int, str, int]]:
    """The `seq`, hook and row of one thread's calls, forwards or backwards."""
    for at in range(start, stop, _ROWS)[::step]:
        rows = log.entries.read(at, min(at + _ROWS, stop))
        for row in np.flatnonzero(rows[:, FLAGS] & np.uint64(THREAD) == thread)[::step].tolist():
            yield int(rows[row, SEQ]), log.name, at + row


def events_from(
    log: EventLog, hooks: Iterable[str], start: int, stop: int | None, thread: int
) -> Iterator[Event]:
    """One thread's events whose `seq` is from `start` up to `stop`."""
    parts = []
    for each in map(log.hook, hooks):
        last = each.entries.count if stop is None else first_row(each.entries, stop)
        parts.append(_rows(each, first_row(each.entries, start), last, thread, 1))
    return (event_at(log, hook, row) for _, hook, row in heapq.merge(*parts))


def events_before(log: EventLog, hooks: Iterable[str], seq: int, thread: int) -> Iterator[Event]:
    """One thread's events before `seq`, the latest first."""
    parts = [_rows(each, 0, first_row(each.entries, seq), thread, -1) for each in map(log.hook, hooks)]
    return (event_at(log, hook, row) for _, hook, row in heapq.merge(*parts, reverse=True))
