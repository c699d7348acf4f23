"""Events with their fields typed, in the order in which the calls were entered."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from twinrun.arrays import Indices
from twinrun.captures.address_space import AddressSpace
from twinrun.captures.columns import TypedColumn, of_arrays, of_pointers, of_words, repeating, typed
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
    RowTable,
    status,
    threads_of,
    was_left,
)
from twinrun.captures.merged_calls import CallWindow, windows
from twinrun.captures.opening import CaptureOrPath, opened
from twinrun.captures.upper_halves import is_upper_name, upper_name
from twinrun.captures.values import CODES, Gap, jsonable
from twinrun.runner.job import Field

TICK, CALLER_FUNCTION = "tick", "caller_function"
_NEVER_RETURNED, _LEFT = -1, -2
"""Two more statuses of a field, beside those that the log has."""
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
"""The field that a hook with no other field at its exit gets, to show that one of its calls was left."""
_NOT_STORED = -1
"""The position of that field, which no row has."""
_CALLS_AT_ONCE = 1 << 12


@dataclass
class Event:
    """One call of a hook. The class is not frozen, because that would double the time to make an event."""

    seq: int
    hook: str
    thread: int
    """Threads are numbered from 1, in the order of their first events."""
    caller: str
    fields: dict[str, Any]
    """The hook's fields by name. A hook with a pin also has `observed`, `used` and `pinned`."""
    process: str = ""
    """The process's place in the run's tree, such as `dash/game`, which is the same in twins."""
    shows_process: bool = False
    """Whether JSON names the process, as it does in a capture with events from a later one."""
    tick: int | None = None
    """The number of the tick hook's latest call, from 0, or -1 before its first. None if no hook is the tick."""
    caller_function: str | None = None
    """The name of the function that made the call, if that is known."""

    def as_json(self) -> dict[str, Any]:
        """Return the event as a line of `show --jsonl` has it, with each field under its own name."""
        own: dict[str, Any] = {"seq": self.seq}
        if self.tick is not None:
            own[TICK] = self.tick
        own["hook"] = self.hook
        if self.shows_process:
            own["process"] = self.process
        own |= {"thread": self.thread, "caller": self.caller, **jsonable(self.fields)}
        own.setdefault(CALLER_FUNCTION, self.caller_function)
        return own


def own_names(log: EventLog) -> tuple[str, ...]:
    """Return what tables and JSON show of every event before its hook's fields. `CALLER_FUNCTION` follows those."""
    tick = [TICK] if log.tick_hook else []
    process = ["process"] if log.notes.has_later_processes else []
    return "seq", *tick, "hook", *process, "thread", "caller"


class HookReader:
    """Types one hook's calls a column at a time, which is what makes millions of them quick."""

    def __init__(self, log: EventLog, hook: HookLog) -> None:
        self.log, self.hook = log, hook
        self.sources = _field_sources(log, hook)
        """For each field of its events, the table that has it and its position there."""
        self.names = list(self.sources)
        """The fields that its events have, in their order."""
        if hook.hook["pin"]:
            self.names.append("pinned")
        self._walk_readers: dict[tuple[str, AddressSpace], Callable[[bytes], Any]] = {}

    def field(self, name: str) -> Field:
        """Return how one of `sources` was recorded."""
        table, column = self.sources[name]
        return _RETURNED if column == _NOT_STORED else table.fields[column]

    def events(self, calls: Calls) -> Iterator[Event]:
        """Return an event for each call. Each is made when it is asked for, since a walk may be large."""
        # With `map` and `zip`, no Python code runs for an event but its constructor.
        columns = [self.column(calls, name) for name in self.names]
        values = zip(*columns, strict=True) if columns else repeat(())
        fields = map(dict, map(zip, repeat(self.names), values))
        own = (self._own(calls, name) for name in ("seq", "hook", "thread", "caller", "process"))
        seqs, hooks, threads, callers, processes = own
        shows_process = repeat(self.log.notes.has_later_processes)
        ticks = self._own(calls, TICK) if self.log.tick_hook else repeat(None)
        functions = self._caller_functions(callers)
        return map(Event, seqs, hooks, threads, callers, fields, processes, shows_process, ticks, functions)

    def _caller_functions(self, callers: TypedColumn) -> TypedColumn:
        return TypedColumn(list(map(self.log.notes.functions.calling, callers.values)), callers.codes)

    def column(self, calls: Calls, name: str) -> TypedColumn:
        """Return one of `own_names` or of `names` for these calls, of which there must be at least one."""
        if name not in self.sources:
            return self._own(calls, name)
        table, column = self.sources[name]
        notes = self.log.notes
        if column == _NOT_STORED:
            statuses = np.select([calls.exit_rows < 0, was_left(calls.exits)], [_NEVER_RETURNED, _LEFT])
            return _with_gaps(of_words(np.ones(len(statuses), np.uint64), "bool", notes), statuses)
        field, at_entry = table.fields[column], table is self.hook.entries
        rows, row_numbers = calls.rows_at(entry=at_entry)
        statuses = np.where(row_numbers < 0, _NEVER_RETURNED, status(rows, column).view(np.int64))
        if not at_entry and statuses.any():
            statuses[was_left(rows)] = _LEFT
        if is_upper_name(name):
            values = of_words(table.upper_halves(column, row_numbers), "u32", notes)
        elif field["kind"] == "walk":
            blobs, threads = table.blobs(column, row_numbers), threads_of(calls.entries).tolist()
            return TypedColumn(map(partial(self._read_walk, name), blobs, statuses.tolist(), threads))
        elif field["ring"] is not None:
            return self._of_blobs(field, table.blobs(column, row_numbers), statuses)
        elif field["type"] == "ptr":
            values = of_pointers(rows[:, FIELDS + column], threads_of(calls.entries), notes)
        else:
            values = of_words(rows[:, FIELDS + column], field["type"], notes)
        return _with_gaps(values, statuses)

    def _of_blobs(self, field: Field, blobs: Iterable[bytes], statuses: Indices) -> TypedColumn:
        """Return the column of a buffer or a string, from the bytes that it had in each call."""
        read = partial(typed, field, notes=self.log.notes)
        if field["type"] not in CODES:
            # Text and plain bytes are decoded once for each distinct value.
            distinct: dict[bytes, int] = {}
            codes = np.array([distinct.setdefault(raw, len(distinct)) for raw in blobs])
            return _with_gaps(TypedColumn(list(map(read, distinct)), codes), statuses)
        if field["kind"] == "bytes" and statuses.max() < CUT:
            blobs = list(blobs)
            if arrays := of_arrays(blobs, np.flatnonzero(statuses == 0), field["type"]):
                return _with_gaps(arrays, statuses)
        # Each event gets a list of its own, since its user may change it.
        return TypedColumn(map(partial(_read_or_gap, read), blobs, statuses.tolist()))

    def _read_walk(self, name: str, raw: bytes, walk_status: int, thread: int) -> Any:
        space = self.log.notes.space_of(thread)
        if (name, space) not in self._walk_readers:
            self._walk_readers[name, space] = self.log.source.walk_reader(self.field(name), space)
        return _read_or_gap(self._walk_readers[name, space], raw, walk_status)

    def _own(self, calls: Calls, name: str) -> TypedColumn:
        """Return a column that comes from the rows' headers: one of `own_names`, or `pinned`."""
        entries = calls.entries
        match name:
            case "seq":
                return TypedColumn(entries[:, SEQ])
            case "tick":
                return TypedColumn(self.log.ticks_at(entries[:, SEQ]))
            case "caller_function":
                return self._caller_functions(self._own(calls, "caller"))
            case "hook":
                return TypedColumn([self.hook.name], np.zeros(len(entries), np.int64))
            case "thread":
                return repeating(threads_of(entries), int)
            case "caller":
                return of_pointers(entries[:, LINK], threads_of(entries), self.log.notes)
            case "process":
                return repeating(threads_of(entries), self.log.notes.process_of)
        return repeating((entries[:, FLAGS] | calls.exits[:, FLAGS]) & np.uint64(PINNED), bool)


def _field_sources(log: EventLog, hook: HookLog) -> dict[str, tuple[RowTable, int]]:
    """Return where each field of a hook's events is recorded, in the order in which the events have them."""
    sources = {
        field["name"]: (table, column) for table in hook.tables for column, field in enumerate(table.fields)
    }
    if pin := hook.hook["pin"]:
        if "observed" in sources:
            sources["observed"] = sources.pop("observed")  # This moves it behind the probe's own fields.
        sources["used"] = sources[pin["field"]]
    for name in hook.fields:
        if log.shows_upper_half(hook, name):
            sources[upper_name(name)] = sources[name]
    # A region may have no field at its exit that could say that a call was left, so then it gets one.
    exits = hook.exits
    is_silent = exits and not exits.fields and _RETURNED["name"] not in sources
    if exits and is_silent and any(was_left(rows).any() for _, rows in exits.chunks()):
        sources[_RETURNED["name"]] = exits, _NOT_STORED
    return sources


def _with_gaps(column: TypedColumn, statuses: Indices) -> TypedColumn:
    """Return the column with a gap for each call whose status says that its value is not whole."""
    if not statuses.any():
        return column
    gaps = [(gap, np.flatnonzero(statuses == code)) for code, gap in _GAPS.items()]
    if cut := np.flatnonzero(statuses >= CUT).tolist():
        values = list(column)
        gaps += [(Gap("cut short", values[call]), np.array([call])) for call in cut]
    return replace(column, gaps=gaps)


def _read_or_gap(read: Callable[[bytes], Any], raw: bytes, field_status: int) -> Any:
    """Return the value of one call's bytes, or the gap that its status calls for."""
    if not field_status:
        return read(raw)
    return _GAPS.get(field_status) or Gap("cut short", read(raw))


def readers(log: EventLog, hooks: Iterable[str] | None = None) -> list[HookReader]:
    """Return a reader for each hook that is named, or for all of them."""
    return [HookReader(log, log.hook(name)) for name in dict.fromkeys(hooks or log.hooks)]


def read_events(log: EventLog, hooks: Iterable[str] | None = None) -> Iterator[Event]:
    """Return the events of these hooks, or of all, in the order in which the calls were entered."""
    chosen = readers(log, hooks)

    def in_order(window: CallWindow) -> Iterator[Event]:
        streams = [chosen[number].events(calls) for number, calls in window.parts]
        # For each call in order, this says which stream has its event.
        turns = window.merged(
            [np.full(len(calls.entries), at, np.uint64) for at, (_, calls) in enumerate(window.parts)]
        )
        return map(next, map(streams.__getitem__, turns.tolist()))

    all_windows = windows([reader.hook for reader in chosen], _CALLS_AT_ONCE)
    return chain.from_iterable(map(in_order, all_windows))


def events(
    capture: CaptureOrPath, hooks: Iterable[str] | None = None, *, layouts: Path | str | None = None
) -> Iterator[Event]:
    """Return the events of all hooks, or of those named, in the order in which the calls were entered."""
    return read_events(EventLog(opened(capture, layouts)), hooks)
