"""Events as one Parquet table, written a group of rows at a time."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from twinrun.captures.events import HookReader
from twinrun.captures.log import FIELDS, SEQ, Calls
from twinrun.captures.values import CODES, Gap
from twinrun.errors import UsageError
from twinrun.exports.rows import PINNED_RUN, headings, json_text, names_of

try:
    import pyarrow as pa  # type: ignore[import-untyped]
    import pyarrow.parquet as pq  # type: ignore[import-untyped]
except ImportError:
    raise UsageError("Parquet needs pyarrow.", "Install twinrun with its extra: twinrun[parquet].") from None

GAPS = "(gaps)"
_GROUP = 1 << 16
_GROUP_BYTES = 16 << 20
_OWN = {
    "seq": pa.uint64(),
    "hook": pa.string(),
    "thread": pa.uint32(),
    "caller": pa.string(),
    "pinned": pa.bool_(),
}


def _type(reader: HookReader, name: str) -> Any:
    """None for values that are stored as JSON text."""
    if name not in reader.sources:
        return _OWN[name]
    field = reader.field(name)
    if field["kind"] == "string" or (field["kind"] == "value" and field["type"] == "ptr"):
        return pa.string()
    if field["kind"] == "value":
        return pa.from_numpy_dtype(np.dtype(CODES[field["type"]]))
    return pa.binary() if field["type"] == "bytes" else None


def _types(chosen: list[HookReader]) -> dict[str, Any]:
    """A name that has several types among the hooks is stored as JSON text."""
    found = {}
    for name in headings(chosen):
        kinds = {_type(reader, name) for reader in chosen if name in names_of(reader)}
        found[name] = kinds.pop() if len(kinds) == 1 else _OWN.get(name)
    return found | {PINNED_RUN: pa.bool_(), GAPS: pa.string()}


def _columns(reader: HookReader, calls: Calls, types: dict[str, Any]) -> dict[str, Any]:
    columns = {}
    gaps: dict[int, dict[str, Gap]] = {}
    for name in names_of(reader):
        values = list(reader.column(calls, name))
        missing = (
            [at for at, value in enumerate(values) if type(value) is Gap] if Gap in map(type, values) else []
        )
        for at in missing:
            gaps.setdefault(at, {})[name], values[at] = values[at], None
        if types[name] is None:
            values = [None if value is None else json_text(value) for value in values]
        columns[name] = pa.array(values, types[name] or pa.string())
    if gaps:
        columns[GAPS] = pa.array(
            [json_text(gaps[at]) if at in gaps else None for at in range(len(calls.entries))]
        )
    return columns


def _buffered(reader: HookReader, start: int, stop: int) -> int:
    """About how many bytes of buffers these calls have, from the offsets at which those end."""
    total = 0
    for table in filter(None, [reader.hook.entries, reader.hook.exits]):
        columns = [FIELDS + at for at, field in enumerate(table.fields) if field["ring"] is not None]
        last = min(stop, table.count)
        if columns and start < last:
            before = table.read(start - 1, start)[0, columns].sum() if start else 0
            total += int(table.read(last - 1, last)[0, columns].sum()) - int(before)
    return total


def _groups(chosen: list[HookReader]) -> Iterator[list[tuple[HookReader, Calls]]]:
    """All the calls of one stretch of `seq` after another."""
    starts, size = [0] * len(chosen), _GROUP
    while heads := [
        int(reader.hook.entries.read(start, start + 1)[0, SEQ])
        for reader, start in zip(chosen, starts, strict=True)
        if start < reader.hook.entries.count
    ]:
        stops = [reader.hook.entries.first_row(min(heads) + size) for reader in chosen]
        parts = [part for part in zip(chosen, starts, stops, strict=True) if part[1] < part[2]]
        if size > 1 and sum(_buffered(*part) for part in parts) > _GROUP_BYTES:
            size //= 2
            continue
        yield [(reader, reader.hook.span(start, stop)) for reader, start, stop in parts]
        starts, size = stops, min(2 * size, _GROUP)


def write_parquet(file: BinaryIO, chosen: list[HookReader], origin: dict[str, Any]) -> None:
    types = _types(chosen)
    schema = pa.schema(
        {name: kind or pa.string() for name, kind in types.items()}, {"twinrun": json.dumps(origin)}
    )
    with pq.ParquetWriter(file, schema) as writer:
        for group in _groups(chosen):
            tables = []
            for reader, calls in group:
                rows = len(calls.entries)
                columns = _columns(reader, calls, types) | {PINNED_RUN: pa.repeat(origin["pinned"], rows)}
                filled = [
                    columns[each.name] if each.name in columns else pa.nulls(rows, each.type)
                    for each in schema
                ]
                tables.append(pa.table(filled, schema=schema))
            writer.write_table(pa.concat_tables(tables).sort_by("seq"))
