"""Events with their fields typed, in the order in which the calls were entered."""

import heapq
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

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
    Rows,
    Table,
    status,
)
from twinrun.captures.notes import Notes
from twinrun.captures.values import CODES
from twinrun.captures.values import Gap as Gap
from twinrun.captures.values import jsonable as jsonable
from twinrun.runner.job import Field

T = TypeVar("T")
OWN = ("seq", "hook", "thread", "caller")
_GAPS = {UNREADABLE: Gap("unreadable"), -1: Gap("never returned")}
_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Event:
    seq: int
    hook: str
    thread: int
    """Numbered from 1, by each thread's first event."""
    caller: str
    fields: dict[str, Any]
    """For a hook with a pin, also `observed`, `used` and `pinned`."""

    def as_json(self) -> dict[str, Any]:
        own = {"seq": self.seq, "hook": self.hook, "thread": self.thread, "caller": self.caller}
        return {**own, **jsonable(self.fields)}


def typed(field: Field, raw: int | bytes, notes: Notes) -> Any:
    """Any field but a walk."""
    kind = field["type"]
    if isinstance(raw, int):
        return _numbers(np.array([raw], np.uint64), kind, notes)[0]
    if field["kind"] == "string":
        return raw.decode(kind, "backslashreplace")
    if kind not in CODES or len(raw) % struct.calcsize(CODES[kind]):
        return raw
    return [each for (each,) in struct.iter_unpack(f"<{CODES[kind]}", raw)]


def _numbers(raw: Rows, kind: str, notes: Notes) -> list[Any]:
    if kind == "ptr":
        addresses, where = np.unique(raw, return_inverse=True)
        return list(np.array([notes.name(each) for each in addresses.tolist()], object)[where])
    wanted = np.dtype("u1" if kind == "bool" else CODES[kind])
    values = raw.astype(f"u{wanted.itemsize}").view(wanted)
    return (values != 0 if kind == "bool" else values).tolist()  # type: ignore[no-any-return]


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
        self.names = [*self.sources, *["pinned"] * bool(pin)]

    def field(self, name: str) -> Field:
        table, column = self.sources[name]
        return table.fields[column]

    @cached_property
    def _walks(self) -> dict[str, Callable[[bytes], Any]]:
        names = [name for name in self.sources if self.field(name)["kind"] == "walk"]
        if not names:
            return {}
        from twinrun.captures.walks import WalkReader  # Its schemas are slow to import.

        return {name: WalkReader(self.log.capture, self.field(name), self.log.notes) for name in names}

    def column(self, calls: Calls, name: str) -> Iterable[Any]:
        """One of `OWN` or of `names`. A list, unless its values may be large."""
        if name not in self.sources:
            return self._own(calls, name)
        table, column = self.sources[name]
        at_entry = table is self.hook.entries
        rows = calls.entries if at_entry else calls.exits
        indices = calls.start + np.arange(len(rows)) if at_entry else calls.exit_rows
        states = np.where(indices < 0, -1, status(rows, column).astype(np.int64))
        if table.fields[column]["ring"] is not None:
            return self._buffers(name, indices, states)
        values = _numbers(rows[:, FIELDS + column], table.fields[column]["type"], self.log.notes)
        for at in np.flatnonzero(states).tolist():
            values[at] = _GAPS.get(states[at]) or Gap("cut short", values[at])
        return values

    def _own(self, calls: Calls, name: str) -> list[Any]:
        entries = calls.entries
        if name == "hook":
            return [self.hook.name] * len(entries)
        if name == "caller":
            return _numbers(entries[:, LINK], "ptr", self.log.notes)
        if name == "pinned":
            return list(map(bool, ((entries[:, FLAGS] | calls.exits[:, FLAGS]) & np.uint64(PINNED)).tolist()))
        return _numbers(
            entries[:, SEQ if name == "seq" else FLAGS], "u64" if name == "seq" else "u32", self.log.notes
        )

    def _buffers(self, name: str, indices: NDArray[np.int64], states: NDArray[np.int64]) -> Iterator[Any]:
        (table, column), walk = self.sources[name], self._walks.get(name)
        for raw, state in zip(table.blobs(column, indices.tolist()), states.tolist(), strict=True):
            if state in _GAPS:
                yield _GAPS[state]
            else:
                value = walk(raw) if walk else typed(table.fields[column], raw, self.log.notes)
                yield Gap("cut short", value) if state == CUT else value

    def events(self, calls: Calls) -> Iterator[Event]:
        own = zip(*(self._own(calls, name) for name in OWN), strict=True)
        for head, *values in zip(own, *(self.column(calls, name) for name in self.names), strict=True):
            yield Event(*head, dict(zip(self.names, values, strict=True)))  # type: ignore[call-arg]


def readers(log: EventLog, hooks: Iterable[str] | None = None) -> list[HookReader]:
    return [HookReader(log, log.hook(name)) for name in dict.fromkeys(hooks or log.hooks)]


def in_order(chosen: list[HookReader], convert: Callable[[HookReader, Calls], Iterable[T]]) -> Iterator[T]:
    """What `convert` makes of each call, merged across the hooks."""
    size = max(_ROWS_AT_ONCE // (len(chosen) or 1), 64)

    def numbered(reader: HookReader) -> Iterator[tuple[int, T]]:
        for calls in reader.hook.calls(size):
            yield from zip(calls.entries[:, SEQ].tolist(), convert(reader, calls), strict=True)

    return map(itemgetter(1), heapq.merge(*map(numbered, chosen), key=itemgetter(0)))


def read_events(log: EventLog, hooks: Iterable[str] | None = None) -> Iterator[Event]:
    return in_order(readers(log, hooks), HookReader.events)
