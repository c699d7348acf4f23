"""The raw event log, as columns. Everything is read in chunks, so memory does not grow with the capture."""

import mmap
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from twinrun.captures.capture import Capture, damaged
from twinrun.captures.note_kinds import ProgramNote
from twinrun.captures.notes import read_notes
from twinrun.captures.upper_halves import ALL_ONES, is_on_the_stack
from twinrun.errors import UsageError, suggest
from twinrun.runner.job import ROW_HEADER, Field, Hook, Phase

Rows = NDArray[np.uint64]
Indices = NDArray[np.int64]
SEQ, FLAGS, LINK, FIELDS = 0, 1, 2, ROW_HEADER // 8
"""Columns of a row. `FLAGS` has the thread in its low half."""
UNREADABLE, CUT = 1, 2
_READ_AS_LEFT = 3
PINNED = 1 << 62
LEFT = 1 << 63
"""Marks the exit row of a call that ended without returning, as by an exception or `longjmp`."""
THREAD = 0xFFFFFFFF
CHUNK = 1 << 15
_READ_AHEAD = 1 << 20
_MAPPED = 1 << 17
"""From this size on, mapping is several times cheaper than copying. A map holds a descriptor, so small parts are not."""
_OPEN_CALLS = 256
"""How far from its entry's row an exit is looked for first."""


def threads_of(entries: Rows) -> Rows:
    return entries[:, FLAGS] & np.uint64(THREAD)


def _stored_status(rows: Rows, field: int) -> Rows:
    return rows[:, FLAGS] >> np.uint64(32 + 2 * field) & np.uint64(3)


def status(rows: Rows, field: int) -> Rows:
    """Return 0, `UNREADABLE` or `CUT` for each row. Every exit field of a call that was left is `UNREADABLE`."""
    found = _stored_status(rows, field)
    found[found == _READ_AS_LEFT] = UNREADABLE
    return found


def was_left(exits: Rows) -> NDArray[np.bool]:
    """Return for each exit row whether its call ended without returning."""
    return exits[:, FLAGS] >= np.uint64(LEFT)


def was_read_as_left(exits: Rows, field: int) -> NDArray[np.bool]:
    """Return for each exit row whether the field holds what was in memory as its call was left."""
    return np.equal(_stored_status(exits, field), _READ_AS_LEFT)


class Table:
    """The entries, or the exits, of one hook."""

    def __init__(self, capture: Capture, phase: Phase) -> None:
        self._capture, self._ring = capture, phase["ring"]
        self.fields: list[Field] = phase["fields"]
        self.width = FIELDS + len(self.fields)
        self.count = capture.rows(self._ring)
        self._paths: dict[int, Path] = {}
        self._untyped = [index for index, field in enumerate(self.fields) if field.get("untyped")]
        self._has_upper_half: dict[int, bool] = {}

    def column(self, name: str) -> int | None:
        """A field's position among the fields."""
        return next((index for index, field in enumerate(self.fields) if field["name"] == name), None)

    def ring_bytes(self, ring: int, start: int, size: int) -> bytes:
        return bytes(self._part(ring, start, size))

    def _part(self, ring: int, start: int, size: int) -> bytes | memoryview:
        instrument = self._capture.request.instrument
        assert instrument
        name = f"events/{instrument['rings'][ring]['file']}"
        if ring not in self._paths:
            self._paths[ring] = self._capture.file(name)
        path = self._paths[ring]
        data: bytes | memoryview = b""
        try:
            if 0 <= size <= self._capture.run.files[name]["size"] - start:
                with path.open("rb", buffering=0) as file, suppress(ValueError):  # The file is too short.
                    if size < _MAPPED:
                        file.seek(start)
                        data = file.read(size)
                    else:
                        skip = start % mmap.ALLOCATIONGRANULARITY
                        window = mmap.mmap(
                            file.fileno(), skip + size, access=mmap.ACCESS_READ, offset=start - skip
                        )
                        data = memoryview(window)[skip:]
        except OSError as error:
            raise damaged(self._capture.folder, f"{name}: {error.strerror}") from None
        if len(data) != size:
            raise damaged(self._capture.folder, f"{name} lacks bytes that its events refer to")
        return data

    def read(self, start: int, stop: int) -> Rows:
        """Return these rows. A field with no type has its 32 bits, and `upper_halves` gives the rest."""
        rows = self._stored(start, stop)
        wide = [FIELDS + each for each in self._untyped if rows[:, FIELDS + each].max(initial=0) > ALL_ONES]
        if wide:
            rows = rows.copy()
            rows[:, wide] &= np.uint64(ALL_ONES)
        return rows

    def has_upper_half(self, field: int) -> bool:
        """Return whether any call had more than 32 bits for this field, which has no type."""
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

    def _stored(self, start: int, stop: int) -> Rows:
        stop = max(start, min(stop, self.count))
        data = self._part(self._ring, 8 * self.width * start, 8 * self.width * (stop - start))
        return np.frombuffer(data, "<u8").reshape(-1, self.width)

    def chunks(self, start: int = 0, size: int = CHUNK) -> Iterator[tuple[int, Rows]]:
        for at in range(start, self.count, size):
            yield at, self.read(at, at + size)

    def first_row(self, seq: int) -> int:
        """The first row whose `seq` is at least this."""
        return bisect_left(
            range(self.count if seq > 0 else 0), seq, key=lambda row: int(self.read(row, row + 1)[0, SEQ])
        )

    def blob(self, field: int, row: int) -> bytes:
        """The bytes of a field that is not a value."""
        return next(self.blobs(field, np.array([row])))

    def blobs(self, field: int, rows: Indices) -> Iterator[bytes]:
        """The same for many rows, read together where they lie near each other. Row -1 has none."""
        ring, present = self.fields[field]["ring"], rows >= 0
        assert ring is not None
        begins, ends = np.zeros((2, len(rows)), np.uint64)
        if len(wanted := rows[present]):
            first = max(int(wanted.min()) - 1, 0)
            edges = self.read(first, int(wanted.max()) + 1)[:, FIELDS + field]
            begins[present], ends[present] = edges[wanted - first - 1] * (wanted > 0), edges[wanted - first]
        held, start, stop, last = b"", 0, 0, int(ends.max(initial=0))
        for begin, end in zip(begins.tolist(), ends.tolist(), strict=True):
            if begin != end and not start <= begin <= end <= stop:
                start, stop = begin, max(end, min(last, begin + _READ_AHEAD)) if begin <= end else end
                held = self.ring_bytes(ring, start, stop - start)
            yield held[begin - start : end - start]

    def edges(self, field: int, start: int, stop: int) -> Indices:
        """The offset at which each of these rows' bytes begin, and that at which the last one's end."""
        ends = self.read(max(start - 1, 0), stop)[:, FIELDS + field].astype(np.int64)
        edges = ends if start else np.append(0, ends)
        if edges[0] < 0 or (edges[1:] < edges[:-1]).any():
            raise damaged(self._capture.folder, f"the bytes of {self.fields[field]['name']} are out of order")
        return edges

    def buffered(self, start: int, stop: int) -> int:
        """How many bytes of buffers these rows have, from the offsets at which those end."""
        columns = [FIELDS + at for at, field in enumerate(self.fields) if field["ring"] is not None]
        if not columns or start >= (stop := min(stop, self.count)):
            return 0
        before = sum(self.read(start - 1, start)[0, columns].tolist()) if start else 0
        return int(sum(self.read(stop - 1, stop)[0, columns].tolist()) - before)


@dataclass(frozen=True)
class Calls:
    """Consecutive calls of one hook, each with its exit."""

    start: int
    entries: Rows
    exits: Rows
    """Aligned with `entries`. All zeros where there is none."""
    exit_rows: Indices
    """Where each exit is in its table, or -1."""


class HookLog:
    def __init__(self, capture: Capture, hook: Hook) -> None:
        self.hook, self.name = hook, hook["name"]
        self.entries = Table(capture, hook["entry"])
        self.exits = Table(capture, hook["exit"]) if hook["exit"] else None
        self.fields = {
            field["name"]: field
            for table in filter(None, [self.entries, self.exits])
            for field in table.fields
        }

    def locate(self, name: str) -> tuple[Table, int] | None:
        """Return the table that has a field, and the field's position in it."""
        for table in filter(None, [self.entries, self.exits]):
            if (column := table.column(name)) is not None:
                return table, column
        return None

    def has_upper_half(self, name: str) -> bool:
        """Return whether any call had more than 32 bits for a field with no type."""
        found = self.locate(name)
        return found is not None and found[0].has_upper_half(found[1])

    def buffered(self, start: int, stop: int) -> int:
        """About how many bytes of buffers these calls have."""
        return self.entries.buffered(start, stop) + (self.exits.buffered(start, stop) if self.exits else 0)

    def span(self, start: int, stop: int) -> Calls:
        """The calls from `start` up to `stop`, each with its exit."""
        entries = self.entries.read(start, stop)
        count = len(entries)
        if not self.exits or not count:
            width = self.exits.width if self.exits else FIELDS
            return Calls(
                start, entries, np.broadcast_to(np.uint64(0), (count, width)), np.broadcast_to(-1, count)
            )
        # Calls that neither nest nor overlap return in the order in which they were entered.
        exits, found = self.exits.read(start, stop), np.arange(start, start + count)
        if np.array_equal(exits[:, LINK].view(np.int64), found):
            return Calls(start, entries, exits, found)
        first, seq = max(start - _OPEN_CALLS, 0), int(entries[0, SEQ])
        if first and not (self.exits.read(first, first + 1)[:, SEQ] <= seq).any():
            first = self.exits.first_row(seq + 1)
        slots = np.full(count + 2, -1)  # The two outer ones take the exits of other calls.
        found = slots[1:-1]
        exits = np.zeros((count, self.exits.width), np.uint64)
        for at, rows in self.exits.chunks(first, max(count, 4096) + 2 * _OPEN_CALLS):
            links = np.clip(rows[:, LINK].view(np.int64) - (start - 1), 0, count + 1)
            if at == first:
                slots[links] = np.arange(at, at + len(rows))
                exits = rows.take(found - at, 0, mode="clip")
                exits[found < 0] = 0
            else:
                mine = np.flatnonzero((links > 0) & (links <= count))
                slots[links[mine]], exits[links[mine] - 1] = at + mine, rows[mine]
            if found.min() >= 0:
                break
        return Calls(start, entries, exits, found)

    def calls(self, size: int = CHUNK, seq: int = 0) -> Iterator[Calls]:
        """All calls from the one at `seq` on."""
        for start in range(self.entries.first_row(seq), self.entries.count, size):
            yield self.span(start, start + size)


class EventLog:
    def __init__(self, capture: Capture) -> None:
        instrument = capture.request.instrument
        self.capture = capture
        self.notes = read_notes(capture)
        self.hooks = {
            hook["name"]: HookLog(capture, hook) for hook in (instrument["hooks"] if instrument else [])
        }

    def shows_upper_half(self, hook: HookLog, name: str) -> bool:
        """Return whether a field's events have its upper half beside it."""
        field = hook.fields[name]
        if not field.get("untyped") or name == "observed":
            return False
        arch = next((each.arch for each in self.notes.of(ProgramNote)), "")
        if is_on_the_stack(field, hook.hook["convention"], arch, self.capture.run.system):
            return False
        return hook.has_upper_half(name)

    def hook(self, name: str) -> HookLog:
        if name not in self.hooks:
            raise UsageError(f"{self.capture.folder} has no hook {name!r}.", suggest(name, list(self.hooks)))
        return self.hooks[name]
