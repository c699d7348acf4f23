"""Events as one Parquet table, written a group of rows at a time."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np

from twinrun.captures.columns import Column
from twinrun.captures.events import HookReader
from twinrun.captures.log import Calls, Indices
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
_GROUP = 1 << 16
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


def _array(column: Column, kind: Any, count: int) -> tuple[Any, Sequence[tuple[Gap, Indices]]]:
    """Null where there is a gap, and the gaps."""
    if isinstance(column.values, Iterator):
        made = list(column.values)
        lacking = [(each, np.array([at])) for at, each in enumerate(made) if isinstance(each, Gap)]
        column = Column(made, np.arange(count), lacking)
    missing = np.zeros(count, bool)
    for _, calls in column.gaps:
        missing[calls] = True
    mask = missing if column.gaps else None
    if kind is None:
        return pa.array(list(cells(column, json_cell)), pa.string(), mask=mask), column.gaps
    if column.codes is None:
        return pa.array(column.values, kind, mask=mask), column.gaps
    return pa.array(column.values, kind).take(pa.array(column.codes, mask=mask)), column.gaps


def _table(reader: HookReader, calls: Calls, types: dict[str, Any], schema: Any, *, pinned: bool) -> Any:
    count = len(calls.entries)
    columns = {PINNED_RUN: pa.repeat(pinned, count)}
    missing: dict[int, list[bytes]] = defaultdict(list)
    for name in names_of(reader):
        columns[name], gaps = _array(reader.column(calls, name), types[name], count)
        for gap, where in gaps:
            text = json_cell({name: gap})[1:-1]
            for at in where.tolist():
                missing[at].append(text)
    if missing:
        texts = np.full(count, None)
        texts[list(missing)] = [b"{%b}" % b", ".join(each) for each in missing.values()]
        columns[GAPS] = pa.array(texts, pa.string())
    filled = [columns[each.name] if each.name in columns else pa.nulls(count, each.type) for each in schema]
    return pa.Table.from_arrays(filled, schema=schema)


def write_parquet(file: BinaryIO, chosen: list[HookReader], origin: dict[str, Any]) -> None:
    types = _types(chosen)
    schema = pa.schema(
        {name: kind or pa.string() for name, kind in types.items()}, {"twinrun": json.dumps(origin)}
    )
    # Looking for repeats among numbers takes most of the writer's time, and seldom finds any.
    texts = [each.name for each in schema if each.type in (pa.string(), pa.binary())]
    with pq.ParquetWriter(file, schema, use_dictionary=[*texts, "thread"]) as writer:
        for window in windows([each.hook for each in chosen], _GROUP):
            tables = [
                _table(chosen[at], calls, types, schema, pinned=origin["pinned"])
                for at, calls in window.parts
            ]
            writer.write_table(pa.concat_tables(tables).take(window.order) if tables[1:] else tables[0])
