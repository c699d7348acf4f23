"""Events with their fields typed, in the order in which the calls were entered."""

import heapq
import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from twinrun.captures.log import (
    CUT,
    FIELDS,
    FLAGS,
    LINK,
    PINNED,
    SEQ,
    THREAD,
    UNREADABLE,
    EventLog,
    HookLog,
    Table,
)
from twinrun.captures.notes import Notes
from twinrun.runner.job import Field

_CODES = {"bool": "?", "f32": "f", "f64": "d", "u8": "B", "i8": "b", "u16": "H", "i16": "h"}
_CODES |= {"u32": "I", "i32": "i", "u64": "Q", "i64": "q"}
_CHUNK = 1024


@dataclass(frozen=True)
class Gap:
    """A value that is not there, or not whole. It equals no real value, not even an empty one."""

    reason: str
    part: Any = None

    def __str__(self) -> str:
        return f"({self.reason})"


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


def jsonable(value: Any) -> Any:
    match value:
        case Gap():
            return {"gap": value.reason} | ({} if value.part is None else {"part": jsonable(value.part)})
        case bytes():
            return value.hex()
        case dict():
            return {key: jsonable(each) for key, each in value.items()}
        case list():
            return list(map(jsonable, value))
        case float() if not math.isfinite(value):
            return str(value)
    return value


def typed(field: Field, raw: int | bytes, notes: Notes) -> Any:
    kind = field["type"]
    if isinstance(raw, int):
        if kind == "ptr":
            return notes.name(raw)
        return raw if kind[0] == "u" else struct.unpack_from(f"<{_CODES[kind]}", raw.to_bytes(8, "little"))[0]
    if field["kind"] == "string":
        return raw.decode(kind, "backslashreplace")
    if kind == "bytes" or len(raw) % struct.calcsize(_CODES[kind]):
        return raw
    return [each for (each,) in struct.iter_unpack(f"<{_CODES[kind]}", raw)]


def _fields(table: Table, index: int, row: list[int], notes: Notes) -> dict[str, Any]:
    if index < 0:
        return {field["name"]: Gap("never returned") for field in table.fields}
    values = {}
    for column, field in enumerate(table.fields):
        status = row[FLAGS] >> 32 + 2 * column & 3
        if status == UNREADABLE:
            values[field["name"]] = Gap("unreadable")
            continue
        value = typed(
            field, row[FIELDS + column] if field["ring"] is None else table.blob(column, index), notes
        )
        values[field["name"]] = Gap("cut short", value) if status == CUT else value
    return values


def event(
    log: HookLog, notes: Notes, index: int, entry: list[int], exit_index: int, exit_row: list[int]
) -> Event:
    fields = _fields(log.entries, index, entry, notes)
    if log.exits:
        fields |= _fields(log.exits, exit_index, exit_row, notes)
    if pin := log.hook["pin"]:
        pinned = bool((entry[FLAGS] | exit_row[FLAGS]) & PINNED)
        fields |= {"observed": fields.pop("observed"), "used": fields[pin["field"]], "pinned": pinned}
    return Event(entry[SEQ], log.name, entry[FLAGS] & THREAD, notes.name(entry[LINK]), fields)


def _hook_events(log: HookLog, notes: Notes) -> Iterator[Event]:
    for calls in log.calls(_CHUNK):
        for at, exit_index in enumerate(calls.exit_rows.tolist()):
            yield event(
                log, notes, calls.start + at, calls.entries[at].tolist(), exit_index, calls.exits[at].tolist()
            )


def read_events(log: EventLog, hooks: Iterable[str] | None = None) -> Iterator[Event]:
    chosen = [log.hook(name) for name in hooks] if hooks else log.hooks.values()
    return heapq.merge(*(_hook_events(each, log.notes) for each in chosen), key=lambda each: each.seq)
