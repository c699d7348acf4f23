"""Events with their fields typed, in the order in which the calls were entered."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from twinrun.captures.address_space import AddressSpace
from twinrun.captures.columns import Column, of_arrays, of_pointers, of_words, repeating, typed
from twinrun.captures.log import (
    CUT,
    FIELDS,
    FLAGS,
    LINK,
    PINNED,
    SEQ,
    UNREADABLE,
    Calls,
    EventLog,
    HookLog,
    Indices,
    Table,
    status,
    threads_of,
    was_left,
)
from twinrun.captures.merged_calls import Window, windows
from twinrun.captures.opening import Source, opened
from twinrun.captures.upper_halves import is_upper_name, upper_name
from twinrun.captures.values import CODES, Gap, jsonable
from twinrun.runner.job import Field

_NEVER_RETURNED, _LEFT = -1, -2
_GAPS = {
    UNREADABLE: Gap("unreadable"),
    _NEVER_RETURNED: Gap("never returned"),
    _LEFT: Gap("left without returning"),
}
_RETURNED: Field = {
    "name": "returned",
    "kind": "value",
    "type": "bool",
    "size": 1,
    "expr": {"op": "number", "value": "1"},
    "length": None,
    "ring": None,
}
_NOT_STORED = -1
_CALLS_AT_ONCE = 1 << 12


@dataclass
class Event:
    """Not frozen, which would make each take twice as long."""

    seq: int
    hook: str
    thread: int
    """Numbered from 1, by each thread's first event."""
    caller: str
    fields: dict[str, Any]
    """For a hook with a pin, also `observed`, `used` and `pinned`."""
    process: str = ""
    """The process's place in the run's tree, such as `dash/game`, which is the same in twins."""
    shows_process: bool = False
    """Whether JSON names the process, as it does in a capture with events from a later one."""

    def as_json(self) -> dict[str, Any]:
        own: dict[str, Any] = {"seq": self.seq, "hook": self.hook}
        if self.shows_process:
            own["process"] = self.process
        return {**own, "thread": self.thread, "caller": self.caller, **jsonable(self.fields)}


def own_names(log: EventLog) -> tuple[str, ...]:
    """Return what tables and JSON show of every event, beside its hook's fields."""
    if log.notes.has_later_processes:
        return "seq", "hook", "process", "thread", "caller"
    return "seq", "hook", "thread", "caller"


class HookReader:
    """Types one hook's calls a column at a time, which is what makes millions of them quick."""

    def __init__(self, log: EventLog, hook: HookLog) -> None:
        self.log, self.hook = log, hook
        self.sources: dict[str, tuple[Table, int]] = {
            field["name"]: (table, column)
            for table in filter(None, [hook.entries, hook.exits])
            for column, field in enumerate(table.fields)
        }
        if pin := hook.hook["pin"]:
            observed = {"observed": self.sources.pop("observed")} if "observed" in self.sources else {}
            self.sources |= observed | {"used": self.sources[pin["field"]]}
        for name in hook.fields:
            if log.shows_upper_half(hook, name):
                self.sources[upper_name(name)] = self.sources[name]
        # A region may have no field at its exit that could say that a call was left, so then it gets one.
        exits = hook.exits
        is_silent = exits and not exits.fields and _RETURNED["name"] not in self.sources
        if exits and is_silent and any(was_left(rows).any() for _, rows in exits.chunks()):
            self.sources[_RETURNED["name"]] = exits, _NOT_STORED
        self.names = list(self.sources)
        if pin:
            self.names.append("pinned")
        self._walk_readers: dict[tuple[str, AddressSpace], Callable[[bytes], Any]] = {}

    def field(self, name: str) -> Field:
        table, column = self.sources[name]
        return _RETURNED if column == _NOT_STORED else table.fields[column]

    def _read_walk(self, name: str, raw: bytes, state: int, thread: int) -> Any:
        key = name, self.log.notes.space_of(thread)
        if key not in self._walk_readers:
            from twinrun.captures.walks import WalkReader  # Its schemas are slow to import.

            self._walk_readers[key] = WalkReader(self.log.capture, self.field(name), key[1])
        return _read_or_gap(self._walk_readers[key], raw, state)

    def column(self, calls: Calls, name: str) -> Column:
        """One of `own_names` or of `names`, for at least one call."""
        if name not in self.sources:
            return self._own(calls, name)
        table, column = self.sources[name]
        if column == _NOT_STORED:
            states = np.select([calls.exit_rows < 0, was_left(calls.exits)], [_NEVER_RETURNED, _LEFT])
            return _with_gaps(of_words(np.ones(len(states), np.uint64), "bool", self.log.notes), states)
        field, at_entry = table.fields[column], table is self.hook.entries
        rows = calls.entries if at_entry else calls.exits
        indices = calls.start + np.arange(len(rows)) if at_entry else calls.exit_rows
        states = np.where(indices < 0, _NEVER_RETURNED, status(rows, column).view(np.int64))
        if not at_entry and states.any():
            states[was_left(rows)] = _LEFT
        if is_upper_name(name):
            return _with_gaps(of_words(table.upper_halves(column, indices), "u32", self.log.notes), states)
        if field["ring"] is None and field["type"] == "ptr":
            pointers = of_pointers(rows[:, FIELDS + column], threads_of(calls.entries), self.log.notes)
            return _with_gaps(pointers, states)
        if field["ring"] is None:
            return _with_gaps(of_words(rows[:, FIELDS + column], field["type"], self.log.notes), states)
        blobs: Iterable[bytes] = table.blobs(column, indices)
        if field["kind"] == "walk":
            threads = threads_of(calls.entries).tolist()
            return Column(map(partial(self._read_walk, name), blobs, states.tolist(), threads))
        read = partial(typed, field, notes=self.log.notes)
        if field["kind"] == "bytes" and field["type"] in CODES and states.max() < CUT:
            blobs = list(blobs)
            if arrays := of_arrays(blobs, np.flatnonzero(states == 0), field["type"]):
                return _with_gaps(arrays, states)
        if field["type"] in CODES:  # Lists cannot be shared between events.
            return Column(map(partial(_read_or_gap, read), blobs, states.tolist()))
        distinct: dict[bytes, int] = {}
        codes = np.array([distinct.setdefault(raw, len(distinct)) for raw in blobs])
        return _with_gaps(Column(list(map(read, distinct)), codes), states)

    def _own(self, calls: Calls, name: str) -> Column:
        entries = calls.entries
        match name:
            case "seq":
                return Column(entries[:, SEQ])
            case "hook":
                return Column([self.hook.name], np.zeros(len(entries), np.int64))
            case "thread":
                return repeating(threads_of(entries), int)
            case "caller":
                return of_pointers(entries[:, LINK], threads_of(entries), self.log.notes)
            case "process":
                return repeating(threads_of(entries), self.log.notes.process_of)
        return repeating((entries[:, FLAGS] | calls.exits[:, FLAGS]) & np.uint64(PINNED), bool)

    def events(self, calls: Calls) -> Iterator[Event]:
        columns = [self.column(calls, name) for name in self.names]
        values = zip(*columns, strict=True) if columns else repeat(())
        fields = map(dict, map(zip, repeat(self.names), values))
        own = (self._own(calls, name) for name in ("seq", "hook", "thread", "caller", "process"))
        seqs, hooks, threads, callers, processes = own
        shown = repeat(self.log.notes.has_later_processes)
        return map(Event, seqs, hooks, threads, callers, fields, processes, shown)


def _with_gaps(column: Column, states: Indices) -> Column:
    if not states.any():
        return column
    gaps = [(gap, np.flatnonzero(states == state)) for state, gap in _GAPS.items()]
    if len(cut := np.flatnonzero(states >= CUT)):
        values = list(column)
        gaps += [(Gap("cut short", values[at[0]]), at) for at in cut.reshape(-1, 1)]
    return replace(column, gaps=gaps)


def _read_or_gap(read: Callable[[bytes], Any], raw: bytes, state: int) -> Any:
    return read(raw) if not state else _GAPS.get(state) or Gap("cut short", read(raw))


def readers(log: EventLog, hooks: Iterable[str] | None = None) -> list[HookReader]:
    return [HookReader(log, log.hook(name)) for name in dict.fromkeys(hooks or log.hooks)]


def read_events(log: EventLog, hooks: Iterable[str] | None = None) -> Iterator[Event]:
    chosen = readers(log, hooks)

    def in_order(window: Window) -> Iterator[Event]:
        """Each is made when it is asked for, since a walk may be large."""
        sources = [chosen[number].events(calls) for number, calls in window.parts]
        turns = window.merged(
            [np.full(len(calls.entries), at, np.uint64) for at, (_, calls) in enumerate(window.parts)]
        )
        return map(next, map(sources.__getitem__, turns.tolist()))

    return chain.from_iterable(map(in_order, windows([each.hook for each in chosen], _CALLS_AT_ONCE)))


def events(
    capture: Source, hooks: Iterable[str] | None = None, *, layouts: Path | str | None = None
) -> Iterator[Event]:
    """Return the events of all hooks, or of those named, in the order in which the calls were entered."""
    return read_events(EventLog(opened(capture, layouts)), hooks)
