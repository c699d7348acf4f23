"""Writes events as one Parquet table, a group of rows at a time."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from twinrun.captures.columns import TypedColumn
from twinrun.captures.events import HookReader
from twinrun.captures.log import Calls
from twinrun.captures.merged_calls import windows
from twinrun.captures.values import CODES, Gap
from twinrun.errors import UsageError
from twinrun.exports.cells import cells, json_cell
from twinrun.exports.rows import PINNED_RUN, headings, names_of

try:
    import pyarrow as pa  # type: ignore[import-untyped]
    import pyarrow.parquet as pq  # type: ignore[import-untyped]
except ImportError:
    raise UsageError("Parquet needs pyarrow.", "Install twinrun with its extra: twinrun[parquet].") from None

GAPS = "(gaps)"
"""The column that says, as JSON, why some of a row's cells are null."""
_ROWS_AT_ONCE = 1 << 16
_OWN_TYPES = {
    "seq": pa.uint64(),
    "tick": pa.int64(),
    "hook": pa.string(),
    "process": pa.string(),
    "thread": pa.uint32(),
    "caller": pa.string(),
    "caller_function": pa.string(),
    "pinned": pa.bool_(),
}


def write_parquet(file: BinaryIO, chosen: list[HookReader], origin: dict[str, Any]) -> None:
    """Write the events of these hooks in call order, with `origin` as JSON in the table's metadata."""
    types = _column_types(chosen)
    stored_types = {name: kind or pa.string() for name, kind in types.items()}
    schema = pa.schema(stored_types, {"twinrun": json.dumps(origin)})
    # Looking for repeats among numbers takes most of the writer's time, and seldom finds any.
    texts = [column.name for column in schema if column.type in (pa.string(), pa.binary())]
    with pq.ParquetWriter(file, schema, use_dictionary=[*texts, "thread"]) as writer:
        for window in windows([reader.hook for reader in chosen], _ROWS_AT_ONCE):
            tables = [
                _table(chosen[at], calls, types, schema, pinned=origin["pinned"])
                for at, calls in window.parts
            ]
            if len(tables) == 1:
                writer.write_table(tables[0])
            else:
                writer.write_table(pa.concat_tables(tables).take(window.order))


def _column_types(chosen: list[HookReader]) -> dict[str, Any]:
    """Return each column's Arrow type, or None where it holds JSON text, as one does whose hooks differ in its type."""
    types = {}
    for name in headings(chosen):
        kinds = {_arrow_type(reader, name) for reader in chosen if name in names_of(reader)}
        types[name] = kinds.pop() if len(kinds) == 1 else _OWN_TYPES.get(name)
    return types | {PINNED_RUN: pa.bool_(), GAPS: pa.string()}


def _arrow_type(reader: HookReader, name: str) -> Any:
    """Return the type of one hook's column, or None if its values are stored as JSON text."""
    if name not in reader.sources:
        return _OWN_TYPES[name]
    field = reader.field(name)
    if field["kind"] == "string" or (field["kind"] == "value" and field["type"] == "ptr"):
        return pa.string()
    if field["kind"] == "value":
        return pa.from_numpy_dtype(np.dtype(CODES[field["type"]]))
    return pa.binary() if field["type"] == "bytes" or field["kind"] == "hash" else None


def _table(reader: HookReader, calls: Calls, types: dict[str, Any], schema: Any, *, pinned: bool) -> Any:
    """Return some calls of one hook as a table. The columns that only other hooks have are null."""
    count = len(calls.entries)
    arrays = {PINNED_RUN: pa.repeat(pinned, count)}
    gaps_by_row: dict[int, list[bytes]] = defaultdict(list)
    for name in names_of(reader):
        column = _with_listed_gaps(reader.column(calls, name), count)
        arrays[name] = _array(column, types[name], count)
        for gap, rows in column.gaps:
            member = json_cell({name: gap})[1:-1]  # Without its braces, it can be joined to the row's others.
            for row in rows.tolist():
                gaps_by_row[row].append(member)
    if gaps_by_row:
        texts = np.full(count, None)
        texts[list(gaps_by_row)] = [b"{%b}" % b", ".join(members) for members in gaps_by_row.values()]
        arrays[GAPS] = pa.array(texts, pa.string())
    for column in schema:
        if column.name not in arrays:
            arrays[column.name] = pa.nulls(count, column.type)
    return pa.Table.from_arrays([arrays[name] for name in schema.names], schema=schema)


def _with_listed_gaps(column: TypedColumn, count: int) -> TypedColumn:
    """Return the column with all its gaps in `gaps`. One whose values are made one by one has them among those."""
    if not isinstance(column.values, Iterator):
        return column
    values = list(column.values)
    gaps = [(value, np.array([row])) for row, value in enumerate(values) if isinstance(value, Gap)]
    return TypedColumn(values, np.arange(count), gaps)


def _array(column: TypedColumn, kind: Any, count: int) -> Any:
    """Return a column as an Arrow array that is null where there is a gap."""
    mask = None
    if column.gaps:
        mask = np.zeros(count, bool)
        for _, rows in column.gaps:
            mask[rows] = True
    if kind is None:
        return pa.array(list(cells(column, json_cell)), pa.string(), mask=mask)
    if column.codes is None:
        return pa.array(column.values, kind, mask=mask)
    return pa.array(column.values, kind).take(pa.array(column.codes, mask=mask))
