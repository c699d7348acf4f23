"""What two captures have in common, and each one's calls as columns that are equal where the calls are."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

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
    HookLog,
    Indices,
    Rows,
    Table,
    status,
    threads_of,
)
from twinrun.captures.upper_halves import field_of, is_upper_name, upper_name
from twinrun.compare.buffers import digests_of
from twinrun.compare.pointers import Pointers
from twinrun.generators.calls import declared
from twinrun.probe.generators.field_names import is_guess
from twinrun.runner.job import Field

CALLER, PROCESS = "caller", "process"
NEVER_RETURNED = 3
"""A status, beside those of the log."""
NO_THREAD = 0


@dataclass(frozen=True)
class Shared:
    fields: dict[str, list[str]]
    """For each hook that both have, the fields that can be compared."""
    left_out: list[str]
    """The other hooks and fields, each with the reason. Walks are not listed: they are compared by layout."""


def fields_of(log: HookLog) -> dict[str, Field]:
    return {name: field for name, field in log.fields.items() if name not in ("observed", CALLER)}


def is_own(log: HookLog, name: str) -> bool:
    """Return whether this is something that every event has, and not a field that the hook records."""
    return name == CALLER or (name == PROCESS and name not in log.fields)


def _compares_processes(a: EventLog, b: EventLog) -> bool:
    """Names of processes mean the same only in runs that began with the same program."""
    has_any = a.notes.has_later_processes or b.notes.has_later_processes
    return has_any and a.notes.first_process == b.notes.first_process


def shared(a: EventLog, b: EventLog) -> Shared:
    if bool(a.hooks) != bool(b.hooks):
        return Shared({}, [f"the events (only in {'a' if a.hooks else 'b'})"])
    left_out = [f"the hook {name} (only in a)" for name in a.hooks if name not in b.hooks]
    left_out += [f"the hook {name} (only in b)" for name in b.hooks if name not in a.hooks]
    draws = {function.hook for each in declared(a.capture) for function in each.having("draw")}
    fields: dict[str, list[str]] = {}
    for hook in (name for name in a.hooks if name in b.hooks):
        ours, theirs = fields_of(a.hooks[hook]), fields_of(b.hooks[hook])
        fields[hook] = [CALLER]
        if _compares_processes(a, b) and PROCESS not in ours | theirs:
            fields[hook].append(PROCESS)
        for name in ours | theirs:
            if name not in ours or name not in theirs:
                left_out.append(f"{hook}.{name} (only in {'a' if name in ours else 'b'})")
            elif ours[name]["kind"] == theirs[name]["kind"] == "walk":
                continue
            elif (ours[name]["kind"], ours[name]["type"]) != (theirs[name]["kind"], theirs[name]["type"]):
                left_out.append(f"{hook}.{name} (its types differ)")
            elif hook in draws and is_guess(name):
                left_out.append(f"{hook}.{name} (recorded only to find the counters)")
            else:
                fields[hook].append(name)
                both_untyped = ours[name].get("untyped") and theirs[name].get("untyped")
                if both_untyped and any(log.shows_upper_half(log.hooks[hook], name) for log in (a, b)):
                    fields[hook].append(upper_name(name))
                elif a.notes.pointer_size == 8 and any(
                    log.hooks[hook].has_upper_half(name) for log in (a, b)
                ):
                    left_out.append(
                        f"{hook}.{name} above 32 bits (it has no type: write `as u64` or `as u32`)"
                    )
    return Shared(fields, left_out)


@dataclass(frozen=True)
class Batch:
    """Calls of one hook, in order."""

    rows: Indices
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
        return type(self)(self.rows[at], self.entries.take(at, 0), self.exit_rows[at], self.exits.take(at, 0))

    @property
    def seqs(self) -> Rows:
        return self.entries[:, SEQ]

    @property
    def threads(self) -> Rows:
        return threads_of(self.entries)

    @cached_property
    def plain_entries(self) -> bool:
        """Whether no flag is set, so that no field need be asked for its status."""
        return bool(self.entries[:, FLAGS].max() <= THREAD)

    @cached_property
    def plain_exits(self) -> bool:
        return bool(self.exits[:, FLAGS].max() <= THREAD and self.exit_rows.min() >= 0)


@dataclass(frozen=True)
class Column:
    """A field of a batch."""

    values: Rows
    status: Rows | None
    """None if all are whole."""


@dataclass(frozen=True)
class Source:
    """Where a field of a batch is recorded."""

    table: Table
    index: int
    rows: Rows
    numbers: Indices
    at_exit: bool


class Side:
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
        """Of one thread, or of all, from `seq` on."""
        for calls in self.log.hooks[hook].calls(CHUNK, seq) if thread != NO_THREAD else ():
            batch = Batch.of(calls)
            if thread is not None:
                mine = np.flatnonzero(batch.threads == thread)
                batch = batch.take(mine) if len(mine) < len(batch) else batch
            if len(batch):
                yield batch

    def source(self, hook: str, name: str, batch: Batch) -> Source:
        log, name = self.log.hooks[hook], field_of(name)
        if (index := log.entries.column(name)) is not None:
            return Source(log.entries, index, batch.entries, batch.rows, at_exit=False)
        assert log.exits
        index = log.exits.column(name)
        assert index is not None
        return Source(log.exits, index, batch.exits, batch.exit_rows, at_exit=True)

    def column(self, hook: str, name: str, batch: Batch) -> Column:
        if name == CALLER:
            return Column(self._portable(batch.entries[:, LINK], batch), None)
        if is_own(self.log.hooks[hook], name):
            return Column(self._processes(batch), None)
        source = self.source(hook, name, batch)
        field, values = source.table.fields[source.index], source.rows[:, FIELDS + source.index]
        if is_upper_name(name):
            values = source.table.upper_halves(source.index, source.numbers)
        elif field["ring"] is not None:
            values = digests_of(source.table, source.index, source.numbers)
        elif field["type"] == "ptr":
            values = self._portable(values, batch)
        if batch.plain_exits if source.at_exit else batch.plain_entries:
            return Column(values, None)
        found = np.where(source.numbers < 0, np.uint64(NEVER_RETURNED), status(source.rows, source.index))
        if not found.any():
            return Column(values, None)
        # What was computed from an unreadable pointer means nothing.
        return Column(np.where(found == UNREADABLE, np.uint64(0), values), found)
