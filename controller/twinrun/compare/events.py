"""Where the events of two captures differ. Addresses count only as far as they can be equal across processes."""

import zlib
from dataclasses import dataclass

import numpy as np

from twinrun.captures.log import FIELDS, FLAGS, LINK, PINNED, Calls, EventLog, HookLog, Rows, Table, status
from twinrun.captures.notes import Notes

_HEAP = np.uint64(1)


def portable(addresses: Rows, notes: Notes) -> Rows:
    """A pointer into a module as that module and an offset. Of any other, only whether it is null."""
    result = np.minimum(addresses, _HEAP)
    if notes.modules:
        bases = np.array([module.base for module in notes.modules], np.uint64)
        sizes = np.array([module.size for module in notes.modules], np.uint64)
        names = np.array(
            [(zlib.crc32(ascii(module.name).encode()) | 1) << 32 for module in notes.modules], np.uint64
        )
        index = np.searchsorted(bases, addresses, "right") - 1
        offsets = addresses - bases[index]
        result = np.where(offsets < sizes[index], names[index] | offsets, result)
    return result


@dataclass(frozen=True)
class FieldDifference:
    hook: str
    field: str
    first: int
    """The first call of the hook in which it differs, counting from 0."""
    calls: int
    pinned_calls: int
    """How many of `calls` were pinned."""


def _column(log: HookLog, calls: Calls, name: str, notes: Notes) -> tuple[Rows, Rows]:
    """A field's status and something that is equal where its values are."""
    if name == "caller":
        return np.zeros(len(calls.entries), np.uint64), portable(calls.entries[:, LINK], notes)
    at_entry = log.entries.column(name) is not None
    table: Table | None = log.entries if at_entry else log.exits
    assert table
    column = table.column(name)
    assert column is not None
    rows = calls.entries if at_entry else calls.exits
    indices = calls.start + np.arange(len(rows)) if at_entry else calls.exit_rows
    field, values = table.fields[column], rows[:, FIELDS + column]
    if field["ring"] is not None:
        values = np.array(
            [hash(table.blob(column, row)) if row >= 0 else 0 for row in indices.tolist()]
        ).view(np.uint64)
    elif field["type"] == "ptr":
        values = portable(values, notes)
    return np.where(indices < 0, np.uint64(3), status(rows, column)), values


def field_names(log: HookLog) -> list[str]:
    fields = [*log.entries.fields, *(log.exits.fields if log.exits else [])]
    return list(
        dict.fromkeys(["caller", *(field["name"] for field in fields if field["name"] != "observed")])
    )


def differing_fields(a: EventLog, b: EventLog) -> list[FieldDifference]:
    """Compares the hooks and fields that both have, call by call, as far as both go."""
    found: list[FieldDifference] = []
    for hook in (name for name in a.hooks if name in b.hooks):
        left, right = a.hooks[hook], b.hooks[hook]
        names = [name for name in field_names(left) if name in field_names(right)]
        seen: dict[str, FieldDifference] = {}
        for ours, theirs in zip(left.calls(), right.calls(), strict=False):
            count = min(len(ours.entries), len(theirs.entries))
            pinned = ((ours.entries[:, FLAGS] | ours.exits[:, FLAGS]) & np.uint64(PINNED))[:count] != 0
            for name in names:
                x, y = _column(left, ours, name, a.notes), _column(right, theirs, name, b.notes)
                odd = np.flatnonzero((x[0][:count] != y[0][:count]) | (x[1][:count] != y[1][:count]))
                if len(odd):
                    old = seen.get(name, FieldDifference(hook, name, ours.start + int(odd[0]), 0, 0))
                    counts = old.calls + len(odd), old.pinned_calls + int(pinned[odd].sum())
                    seen[name] = FieldDifference(hook, name, old.first, *counts)
        found += seen.values()
    return found
