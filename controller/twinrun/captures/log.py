"""The raw event log, as columns. Everything is read in chunks, so memory does not grow with the capture."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twinrun.captures.capture import Capture, damaged, member
from twinrun.captures.notes import Notes
from twinrun.errors import UsageError, suggest
from twinrun.runner.job import ROW_HEADER, Field, Hook, Phase

Rows = NDArray[np.uint64]
SEQ, FLAGS, LINK, FIELDS = 0, 1, 2, ROW_HEADER // 8
"""Columns of a row. `FLAGS` has the thread in its low half."""
UNREADABLE, CUT = 1, 2
PINNED = 1 << 62
THREAD = 0xFFFFFFFF
CHUNK = 1 << 16


def status(rows: Rows, field: int) -> Rows:
    """0, `UNREADABLE` or `CUT` for each row."""
    return rows[:, FLAGS] >> np.uint64(32 + 2 * field) & np.uint64(3)


class Table:
    """The entries, or the exits, of one hook."""

    def __init__(self, capture: Capture, phase: Phase) -> None:
        self._capture, self._ring = capture, phase["ring"]
        self.fields: list[Field] = phase["fields"]
        self.width = FIELDS + len(self.fields)
        self.count = capture.rows(self._ring)

    def column(self, name: str) -> int | None:
        """A field's position among the fields."""
        return next((index for index, field in enumerate(self.fields) if field["name"] == name), None)

    def _bytes(self, ring: int, start: int, size: int) -> bytes:
        instrument = self._capture.manifest["instrument"]
        assert instrument
        name = f"events/{instrument['rings'][ring]['file']}"
        data = b""
        try:
            if 0 <= size <= self._capture.run["files"][name]["size"] - start:
                with member(self._capture.folder, name).open("rb") as file:
                    file.seek(start)
                    data = file.read(size)
        except OSError as error:
            raise damaged(self._capture.folder, f"{name}: {error.strerror}") from None
        if len(data) != size:
            raise damaged(self._capture.folder, f"{name} lacks bytes that its events refer to")
        return data

    def read(self, start: int, stop: int) -> Rows:
        stop = max(start, min(stop, self.count))
        data = self._bytes(self._ring, 8 * self.width * start, 8 * self.width * (stop - start))
        return np.frombuffer(data, "<u8").reshape(-1, self.width)

    def chunks(self, start: int = 0, size: int = CHUNK) -> Iterator[tuple[int, Rows]]:
        for at in range(start, self.count, size):
            yield at, self.read(at, at + size)

    def blob(self, field: int, row: int) -> bytes:
        """The bytes of a field that is not a value."""
        ring = self.fields[field]["ring"]
        assert ring is not None
        *before, end = self.read(max(row - 1, 0), row + 1)[:, FIELDS + field].tolist()
        return self._bytes(ring, sum(before), end - sum(before))


@dataclass(frozen=True)
class Calls:
    """Consecutive calls of one hook, each with its exit."""

    start: int
    entries: Rows
    exits: Rows
    """Aligned with `entries`. All zeros where there is none."""
    exit_rows: NDArray[np.int64]
    """Where each exit is in its table, or -1."""


class HookLog:
    def __init__(self, capture: Capture, hook: Hook) -> None:
        self.hook, self.name = hook, hook["name"]
        self.entries = Table(capture, hook["entry"])
        self.exits = Table(capture, hook["exit"]) if hook["exit"] else None

    def calls(self, size: int = CHUNK) -> Iterator[Calls]:
        first = 0  # Every exit before this row belongs to a call that has been given.
        for start, entries in self.entries.chunks(size=size):
            exits = np.zeros((len(entries), self.exits.width if self.exits else FIELDS), np.uint64)
            found = np.full(len(entries), -1, np.int64)
            later = None
            for at, rows in self.exits.chunks(first, size) if self.exits else ():
                links = rows[:, LINK].view(np.int64) - start
                mine = np.flatnonzero((links >= 0) & (links < len(entries)))
                exits[links[mine]], found[links[mine]] = rows[mine], at + mine
                if later is None:
                    beyond = np.flatnonzero(links >= len(entries))
                    later = at + int(beyond[0]) if len(beyond) else None
                    first = at + len(rows) if later is None else later
                if found.min() >= 0:
                    break
            yield Calls(start, entries, exits, found)


class EventLog:
    def __init__(self, capture: Capture) -> None:
        instrument = capture.manifest["instrument"]
        self.capture = capture
        self.notes = Notes(capture)
        self.hooks = {
            hook["name"]: HookLog(capture, hook) for hook in (instrument["hooks"] if instrument else [])
        }

    def hook(self, name: str) -> HookLog:
        if name not in self.hooks:
            raise UsageError(f"{self.capture.folder} has no hook {name!r}.", suggest(name, list(self.hooks)))
        return self.hooks[name]
