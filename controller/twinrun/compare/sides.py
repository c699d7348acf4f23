"""One side of a comparison: a run's calls as columns of words that are equal wherever two runs' values are."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from twinrun.arrays import Indices, Rows
from twinrun.captures.address_space import AddressSpace
from twinrun.captures.columns import by_space
from twinrun.captures.log import (
    CHUNK,
    FIELDS,
    FLAGS,
    LINK,
    SEQ,
    THREAD,
    UNREADABLE,
    Calls,
    EventLog,
    RowTable,
    status,
    threads_of,
)
from twinrun.captures.upper_halves import field_of, is_upper_name
from twinrun.compare.buffers import digests_of
from twinrun.compare.pointers import Pointers
from twinrun.compare.shared import CALLER, is_own
from twinrun.runner.job import Field

NEVER_RETURNED = 3
"""The status of an exit's field in a call that has no exit. The log has the other statuses."""
NO_THREAD = 0
"""Stands for the partner of a thread that has none. It makes no calls."""


@dataclass(frozen=True)
class Batch:
    """Some calls of one hook, in order. Unlike `Calls`, they need not be consecutive."""

    rows: Indices
    """The number of each call's entry row."""
    entries: Rows
    exit_rows: Indices
    exits: Rows

    @classmethod
    def of(cls, calls: Calls) -> Self:
        rows = np.arange(calls.start, calls.start + len(calls.entries))
        return cls(rows, calls.entries, calls.exit_rows, calls.exits)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Self:
        return type(self)(self.rows[part], self.entries[part], self.exit_rows[part], self.exits[part])

    def take(self, at: Indices) -> Self:
        """Return the batch of the calls at these positions."""
        return type(self)(self.rows[at], self.entries.take(at, 0), self.exit_rows[at], self.exits.take(at, 0))

    @property
    def seqs(self) -> Rows:
        return self.entries[:, SEQ]

    @property
    def threads(self) -> Rows:
        return threads_of(self.entries)

    @cached_property
    def plain_entries(self) -> bool:
        """Whether no entry has a flag set, so that no field there need be asked for its status."""
        return bool(self.entries[:, FLAGS].max() <= THREAD)

    @cached_property
    def plain_exits(self) -> bool:
        """Whether every call has an exit, and none of those has a flag set."""
        return bool(self.exits[:, FLAGS].max() <= THREAD and self.exit_rows.min() >= 0)


@dataclass(frozen=True)
class ComparableColumn:
    """One field of a batch, as a word for each call. Buffers are digests, and pointers are relative to modules."""

    values: Rows
    status: Rows | None
    """Each value's status, or None if all of them are whole."""


@dataclass(frozen=True)
class RecordedField:
    """Where one field of a batch is recorded."""

    table: RowTable
    index: int
    """The field's position in the table."""
    rows: Rows
    row_numbers: Indices
    """The number of each call's row in the table, or -1 if it has none."""
    at_exit: bool

    @property
    def field(self) -> Field:
        return self.table.fields[self.index]


class Side:
    """Reads the calls of one of the two runs."""

    def __init__(self, log: EventLog) -> None:
        self.log = log
        self._pointers: dict[AddressSpace, Pointers] = {}

    def _portable(self, addresses: Rows, batch: Batch) -> Rows:
        """Return the addresses in a form that is equal across runs, each by its own process's modules."""
        notes = self.log.notes
        if not notes.has_later_processes:
            return self._pointers_of(notes.space_in(notes.first_process)).portable(addresses)
        portable = np.zeros(len(addresses), np.uint64)
        for space, positions in by_space(notes, batch.threads):
            portable[positions] = self._pointers_of(space).portable(addresses[positions])
        return portable

    def _pointers_of(self, space: AddressSpace) -> Pointers:
        if space not in self._pointers:
            self._pointers[space] = Pointers(space)
        return self._pointers[space]

    def _processes(self, batch: Batch) -> Rows:
        """Return a digest of the name of each call's process."""
        threads, codes = np.unique(batch.threads, return_inverse=True)
        names = (ascii(self.log.notes.process_of(thread)).encode() for thread in threads.tolist())
        return np.array([zlib.crc32(name) for name in names], np.uint64)[codes]

    def batches(self, hook: str, thread: int | None = None, seq: int = 0) -> Iterator[Batch]:
        """Yield a hook's calls from `seq` on, in one thread or in all. No batch is empty."""
        if thread == NO_THREAD:
            return
        for calls in self.log.hooks[hook].calls(CHUNK, seq):
            batch = Batch.of(calls)
            if thread is not None:
                in_thread = np.flatnonzero(batch.threads == thread)
                if len(in_thread) < len(batch):
                    batch = batch.take(in_thread)
            if len(batch):
                yield batch

    def recorded(self, hook: str, name: str, batch: Batch) -> RecordedField:
        """Return where a field of these calls is recorded. An upper half is recorded with its field."""
        found = self.log.hooks[hook].locate(field_of(name))
        assert found
        table, index = found
        if table is self.log.hooks[hook].entries:
            return RecordedField(table, index, batch.entries, batch.rows, at_exit=False)
        return RecordedField(table, index, batch.exits, batch.exit_rows, at_exit=True)

    def column(self, hook: str, name: str, batch: Batch) -> ComparableColumn:
        """Return one field of these calls, or their callers or processes, in the form in which it is compared."""
        if name == CALLER:
            return ComparableColumn(self._portable(batch.entries[:, LINK], batch), None)
        if is_own(self.log.hooks[hook], name):
            return ComparableColumn(self._processes(batch), None)
        recorded = self.recorded(hook, name, batch)
        values = recorded.rows[:, FIELDS + recorded.index]
        if is_upper_name(name):
            values = recorded.table.upper_halves(recorded.index, recorded.row_numbers)
        elif recorded.field["ring"] is not None:
            values = digests_of(recorded.table, recorded.index, recorded.row_numbers)
        elif recorded.field["type"] == "ptr":
            values = self._portable(values, batch)
        is_plain = batch.plain_exits if recorded.at_exit else batch.plain_entries
        if is_plain:
            return ComparableColumn(values, None)
        statuses = status(recorded.rows, recorded.index)
        statuses[recorded.row_numbers < 0] = NEVER_RETURNED
        if not statuses.any():
            return ComparableColumn(values, None)
        # What was computed from an unreadable pointer means nothing.
        return ComparableColumn(np.where(statuses == UNREADABLE, np.uint64(0), values), statuses)
