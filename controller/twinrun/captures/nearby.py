"""Finds single events, and those around them in the same thread, without decoding the rest of the log."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np

from twinrun.captures.events import Event, HookReader
from twinrun.captures.log import SEQ, EventLog, HookLog, threads_of

_ROWS = 4096


def event_at(log: EventLog, hook: str, row: int) -> Event:
    """Return the event of one of a hook's calls, without its walks, which are large and need a layout."""
    reader = HookReader(log, log.hooks[hook])
    reader.names = [name for name in reader.names if name == "pinned" or reader.field(name)["kind"] != "walk"]
    return next(reader.events(reader.hook.span(row, row + 1)))


def _rows(log: HookLog, start: int, stop: int, thread: int, step: int) -> Iterator[tuple[int, str, int]]:
    """Yield the `seq`, hook and row of one thread's calls. A `step` of 1 goes forwards, and -1 backwards."""
    for at in range(start, stop, _ROWS)[::step]:
        rows = log.entries.read(at, min(at + _ROWS, stop))
        for row in np.flatnonzero(threads_of(rows) == thread)[::step].tolist():
            yield int(rows[row, SEQ]), log.name, at + row


def events_from(
    log: EventLog, hooks: Iterable[str], start: int, stop: int | None, thread: int
) -> Iterator[Event]:
    """Return one thread's events whose `seq` is from `start` up to `stop`."""
    parts = []
    for calls in map(log.hook, hooks):
        last = calls.entries.count if stop is None else calls.entries.first_row(stop)
        parts.append(_rows(calls, calls.entries.first_row(start), last, thread, 1))
    return (event_at(log, hook, row) for _, hook, row in heapq.merge(*parts))


def events_before(log: EventLog, hooks: Iterable[str], seq: int, thread: int) -> Iterator[Event]:
    """Return one thread's events before `seq`, the latest first."""
    parts = [_rows(calls, 0, calls.entries.first_row(seq), thread, -1) for calls in map(log.hook, hooks)]
    return (event_at(log, hook, row) for _, hook, row in heapq.merge(*parts, reverse=True))
