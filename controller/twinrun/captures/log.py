"""The calls of a run as rows of raw words. Everything is read in chunks, so memory does not grow with the run.

Each call has an entry row and, if its hook reads anything when it returns, an exit row. docs/captures.md describes
the words of a row.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twinrun.arrays import Flags, Indices, Rows
from twinrun.captures.capture import Capture
from twinrun.captures.event_source import EventSource
from twinrun.captures.note_kinds import ProgramNote
from twinrun.captures.ring_source import RingSource
from twinrun.captures.upper_halves import ALL_ONES, is_on_the_stack
from twinrun.errors import UsageError, suggest
from twinrun.runner.job import ROW_HEADER, Field, Hook, Phase

SEQ = 0
"""The word of a row that says how many calls, of all hooks, were entered before it was written."""
FLAGS = 1
"""The word that has the thread in its low half. The high half has each field's status, `PINNED` and `LEFT`."""
LINK = 2
"""The word that has an entry's return address, or the number of an exit's entry row."""
FIELDS = ROW_HEADER // 8
"""The word at which a row's fields begin."""

UNREADABLE, CUT, _READ_AS_LEFT = 1, 2, 3
"""The statuses of a field. A value that is whole has 0."""
THREAD = 0xFFFFFFFF
PINNED = 1 << 62
LEFT = 1 << 63
"""Marks the exit row of a call that ended without returning, as by an exception or `longjmp`."""

CHUNK = 1 << 15
"""How many rows to read at once."""
_READ_AHEAD = 1 << 20
_OPEN_CALLS = 256
"""How far from its entry's row an exit is looked for first."""


def threads_of(entries: Rows) -> Rows:
    """Return the number of each row's thread."""
    return entries[:, FLAGS] & np.uint64(THREAD)


def _stored_status(rows: Rows, field: int) -> Rows:
    return rows[:, FLAGS] >> np.uint64(32 + 2 * field) & np.uint64(3)


def status(rows: Rows, field: int) -> Rows:
    """Return 0, `UNREADABLE` or `CUT` for each row. Every exit field of a call that was left is `UNREADABLE`."""
    found = _stored_status(rows, field)
    found[found == _READ_AS_LEFT] = UNREADABLE
    return found


def was_left(exits: Rows) -> Flags:
    """Return for each exit row whether its call ended without returning."""
    return exits[:, FLAGS] >= np.uint64(LEFT)


def was_read_as_left(exits: Rows, field: int) -> Flags:
    """Return for each exit row whether the field holds what was in memory as its call was left."""
    return np.equal(_stored_status(exits, field), _READ_AS_LEFT)


class RowTable:
    """The entry rows, or the exit rows, of one hook. Its methods take a field by its position among `fields`."""

    def __init__(self, source: EventSource, phase: Phase) -> None:
        self._source, self._ring = source, phase["ring"]
        self.fields: list[Field] = phase["fields"]
        self.width = FIELDS + len(self.fields)
        self.count = source.count(self._ring)
        self._untyped = [index for index, field in enumerate(self.fields) if field.get("untyped")]
        self._has_upper_half: dict[int, bool] = {}

    def column(self, name: str) -> int | None:
        """Return a field's position among the fields, or None if this table lacks it."""
        return next((index for index, field in enumerate(self.fields) if field["name"] == name), None)

    def read(self, start: int, stop: int) -> Rows:
        """Return those of these rows that exist. A field with no type has 32 bits, and `upper_halves` the rest."""
        rows = self._stored(start, stop)
        untyped = (FIELDS + field for field in self._untyped)
        too_wide = [word for word in untyped if rows[:, word].max(initial=0) > ALL_ONES]
        if too_wide:
            rows = rows.copy()
            rows[:, too_wide] &= np.uint64(ALL_ONES)
        return rows

    def _stored(self, start: int, stop: int) -> Rows:
        """Return those of these rows that exist, as the source has them."""
        stop = min(stop, self.count)
        if stop <= start:
            return np.zeros((0, self.width), np.uint64)
        return self._source.rows(self._ring, start, stop)

    def chunks(self, start: int = 0, size: int = CHUNK) -> Iterator[tuple[int, Rows]]:
        """Yield all rows from `start` on, a chunk at a time, each with the number of its first row."""
        for at in range(start, self.count, size):
            yield at, self.read(at, at + size)

    def first_row(self, seq: int) -> int:
        """Return the first row whose `seq` is at least this, or the number of rows if there is none."""
        if seq <= 0:
            return 0
        return bisect_left(range(self.count), seq, key=lambda row: int(self.read(row, row + 1)[0, SEQ]))

    def has_upper_half(self, field: int) -> bool:
        """Return whether this field has no type, and had more than 32 bits in any call."""
        if field not in self._untyped:
            return False
        if field not in self._has_upper_half:
            chunks = (self._stored(at, at + CHUNK) for at in range(0, self.count, CHUNK))
            self._has_upper_half[field] = any(rows[:, FIELDS + field].max() > ALL_ONES for rows in chunks)
        return self._has_upper_half[field]

    def upper_halves(self, field: int, rows: Indices) -> Rows:
        """Return what these rows held beyond the field's 32 bits. Row -1 held nothing."""
        halves, present = np.zeros(len(rows), np.uint64), rows >= 0
        if len(wanted := rows[present]):
            first = int(wanted.min())
            stored = self._stored(first, int(wanted.max()) + 1)
            halves[present] = stored[wanted - first, FIELDS + field] >> np.uint64(32)
        return halves

    def field_bytes(self, field: int, start: int, size: int) -> bytes:
        """Return a part of the bytes that a buffer, string or walk had in all calls. `edges` says whose they are."""
        ring = self.fields[field]["ring"]
        assert ring is not None
        return self._source.field_bytes(ring, start, size)

    def blob(self, field: int, row: int) -> bytes:
        """Return the bytes that a buffer, string or walk had in one row."""
        return next(self.blobs(field, np.array([row])))

    def blobs(self, field: int, rows: Indices) -> Iterator[bytes]:
        """Yield the field's bytes for each of these rows, reading neighbours together. Row -1 has none."""
        begins, ends = self._extents(field, rows)
        last_end = int(ends.max(initial=0))
        held, held_from, held_to = b"", 0, 0
        for begin, end in zip(begins.tolist(), ends.tolist(), strict=True):
            if end < begin:
                raise self._out_of_order(field)
            if begin < end and not (held_from <= begin and end <= held_to):
                held_from, held_to = begin, max(end, min(last_end, begin + _READ_AHEAD))
                held = self.field_bytes(field, held_from, held_to - held_from)
            yield held[begin - held_from : end - held_from]

    def _extents(self, field: int, rows: Indices) -> tuple[Rows, Rows]:
        """Return where each row's bytes begin and where they end. They begin where those of the row before end."""
        begins, ends = np.zeros((2, len(rows)), np.uint64)
        present = rows >= 0
        if len(wanted := rows[present]):
            first = max(int(wanted.min()) - 1, 0)
            stored_ends = self.read(first, int(wanted.max()) + 1)[:, FIELDS + field]
            begins[present] = np.where(wanted > 0, stored_ends[wanted - first - 1], np.uint64(0))
            ends[present] = stored_ends[wanted - first]
        return begins, ends

    def edges(self, field: int, start: int, stop: int) -> Indices:
        """Return the offset at which each of these rows' bytes begin, and then that at which the last row's end."""
        ends = self.read(max(start - 1, 0), stop)[:, FIELDS + field].astype(np.int64)
        edges = ends if start else np.append(0, ends)
        if edges[0] < 0 or (edges[1:] < edges[:-1]).any():
            raise self._out_of_order(field)
        return edges

    def _out_of_order(self, field: int) -> UsageError:
        return self._source.damaged(f"the bytes of {self.fields[field]['name']} are out of order")

    def buffered(self, start: int, stop: int) -> int:
        """Return how many bytes of buffers, strings and walks these rows have, without reading those."""
        words = [FIELDS + at for at, field in enumerate(self.fields) if field["ring"] is not None]
        stop = min(stop, self.count)
        if not words or start >= stop:
            return 0
        before = sum(self.read(start - 1, start)[0, words].tolist()) if start else 0
        return int(sum(self.read(stop - 1, stop)[0, words].tolist()) - before)


@dataclass(frozen=True)
class Calls:
    """Consecutive calls of one hook, each with its exit."""

    start: int
    """The number of the first call's entry row."""
    entries: Rows
    exits: Rows
    """Each call's exit row, or zeros if it has none."""
    exit_rows: Indices
    """The number of each call's exit row, or -1 if it has none."""

    def rows_at(self, *, entry: bool) -> tuple[Rows, Indices]:
        """Return the calls' entry rows or their exit rows, and the numbers that those have in their table."""
        if entry:
            return self.entries, self.start + np.arange(len(self.entries))
        return self.exits, self.exit_rows


def _as_read(hook: Hook, phase: Phase) -> Phase:
    """Return a phase with the types that its fields are read as.

    A `call` with no number to pin records only whether it was made, which must not pass for the argument 1.
    """
    if "call" not in hook or any(argument["expr"]["op"] == "given" for argument in hook["call"]["args"]):
        return phase
    fields: list[Field] = [
        {**field, "type": "bool"} if field["expr"]["op"] == "given" else field for field in phase["fields"]
    ]
    return {**phase, "fields": fields}


class HookLog:
    """The calls of one hook."""

    def __init__(self, source: EventSource, hook: Hook) -> None:
        self.hook, self.name = hook, hook["name"]
        self.entries = RowTable(source, _as_read(hook, hook["entry"]))
        self.exits = RowTable(source, _as_read(hook, hook["exit"])) if hook["exit"] else None
        self.tables = [self.entries, self.exits] if self.exits else [self.entries]
        self.fields = {field["name"]: field for table in self.tables for field in table.fields}

    def locate(self, name: str) -> tuple[RowTable, int] | None:
        """Return the table that has a field, and the field's position in it."""
        for table in self.tables:
            if (column := table.column(name)) is not None:
                return table, column
        return None

    def has_upper_half(self, name: str) -> bool:
        """Return whether a field has no type, and had more than 32 bits in any call."""
        if found := self.locate(name):
            table, column = found
            return table.has_upper_half(column)
        return False

    def buffered(self, start: int, stop: int) -> int:
        """Return about how many bytes of buffers, strings and walks these calls have."""
        return sum(table.buffered(start, stop) for table in self.tables)

    def span(self, start: int, stop: int) -> Calls:
        """Return the calls from `start` up to `stop`, each with its exit."""
        entries = self.entries.read(start, stop)
        count = len(entries)
        if not self.exits or not count:
            width = self.exits.width if self.exits else FIELDS
            no_exits = np.broadcast_to(np.uint64(0), (count, width))
            return Calls(start, entries, no_exits, np.broadcast_to(-1, count))
        # Calls that neither nest nor overlap return in the order in which they were entered.
        exits, same_rows = self.exits.read(start, stop), np.arange(start, start + count)
        if np.array_equal(exits[:, LINK].view(np.int64), same_rows):
            return Calls(start, entries, exits, same_rows)
        return _with_exits_searched(self.exits, start, entries)

    def calls(self, size: int = CHUNK, seq: int = 0) -> Iterator[Calls]:
        """Yield all calls from the one at `seq` on, `size` at a time."""
        for start in range(self.entries.first_row(seq), self.entries.count, size):
            yield self.span(start, start + size)


def _with_exits_searched(table: RowTable, start: int, entries: Rows) -> Calls:
    """Return the calls with these entry rows, after searching the table of exits for the row that links to each."""
    count, first_seq = len(entries), int(entries[0, SEQ])
    # The search begins a little before `start`, unless exits of these calls may lie earlier still.
    first = max(start - _OPEN_CALLS, 0)
    if first and not (table.read(first, first + 1)[:, SEQ] <= first_seq).any():
        first = table.first_row(first_seq + 1)
    # Each call has a slot for the number of its exit row. The two outer slots take the exits of all other calls.
    slots = np.full(count + 2, -1)
    exit_rows = slots[1:-1]
    exits = np.zeros((count, table.width), np.uint64)
    for at, rows in table.chunks(first, max(count, 4096) + 2 * _OPEN_CALLS):
        slot_of_row = np.clip(rows[:, LINK].view(np.int64) - (start - 1), 0, count + 1)
        if at == first:
            # The first chunk has nearly all the exits, so it is quicker to gather them than to pick them out.
            slots[slot_of_row] = np.arange(at, at + len(rows))
            exits = rows.take(exit_rows - at, 0, mode="clip")
            exits[exit_rows < 0] = 0
        else:
            wanted = np.flatnonzero((slot_of_row > 0) & (slot_of_row <= count))
            slots[slot_of_row[wanted]] = at + wanted
            exits[slot_of_row[wanted] - 1] = rows[wanted]
        if exit_rows.min() >= 0:
            break
    return Calls(start, entries, exits, exit_rows)


class EventLog:
    """The calls of all hooks of a capture, or of any other source of events."""

    def __init__(self, source: Capture | EventSource) -> None:
        self.source: EventSource = RingSource(source) if isinstance(source, Capture) else source
        self.notes = self.source.notes
        self.hooks = {hook["name"]: HookLog(self.source, hook) for hook in self.source.hooks}
        self.calls = {name: hook.entries.count for name, hook in self.hooks.items()}
        """How often each hook fired."""
        tick = source.request.probe.declares.get("tick") if isinstance(source, Capture) else None
        self.tick_hook = self.hooks.get(str(tick)) if tick else None
        """The hook that the probe names as its tick, if it names one and the run had hooks."""

    @cached_property
    def _tick_seqs(self) -> Rows:
        assert self.tick_hook
        chunks = [rows[:, SEQ].copy() for _, rows in self.tick_hook.entries.chunks()]
        return np.concatenate([np.zeros(0, np.uint64), *chunks])

    def ticks_at(self, seqs: Rows) -> Indices:
        """Return the tick of each `seq`, which is the number of the tick hook's latest call, or -1 before its first."""
        return np.searchsorted(self._tick_seqs, seqs, "right") - 1

    def tick_at(self, seq: int) -> int | None:
        """Return the tick of one `seq`, or None if no hook is the tick."""
        return int(self.ticks_at(np.array([seq], np.uint64))[0]) if self.tick_hook else None

    def shows_upper_half(self, hook: HookLog, name: str) -> bool:
        """Return whether a field's events have its upper half beside it."""
        field = hook.fields[name]
        if not field.get("untyped") or name == "observed":
            return False
        arch = next((program.arch for program in self.notes.of(ProgramNote)), "")
        if is_on_the_stack(field, hook.hook["convention"], arch, self.source.system):
            return False
        return hook.has_upper_half(name)

    def hook(self, name: str) -> HookLog:
        """Return the calls of a hook that the user named."""
        if name not in self.hooks:
            raise UsageError(f"{self.source.name} has no hook {name!r}.", suggest(name, list(self.hooks)))
        return self.hooks[name]
