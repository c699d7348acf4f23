"""JSON: the keys that differ, named by JSON Pointer."""

import gc
import json
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from twinrun.errors import UsageError
from twinrun.formats import text
from twinrun.formats.align import gaps
from twinrun.formats.base import HIDDEN, SECRET, Difference, Format, Value, escape, shorten

_OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")
_ABSENT = object()


def recognises(data: bytes) -> bool:
    return bool(_OPENING.match(data)) and text.recognises(data)


def _parse(data: bytes) -> Any:
    """Numbers stay as spelled, in bytes: Python would call 1, 1.0 and true equal, and NaN unequal."""
    collecting = gc.isenabled()
    gc.disable()  # A parsed document has no cycles, and looking for them takes most of the time.
    try:
        return json.loads(data, parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode)
    finally:
        if collecting:
            gc.enable()


def compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    try:
        left, right = _parse(a), _parse(b)
        if left != right:
            yield from _compare(left, right, "")
            return
        yield "The keys and values are the same; spacing, order, escapes or a repeated key differ."
    except (ValueError, RecursionError):
        yield "A file is not one JSON document that can be read, so lines are compared."
    if any(SECRET.encode() in side for side in (a, b)):
        # A secret's value need not be on the line of its key.
        yield f"The lines are not shown, because a file holds {SECRET}."
    else:
        yield from text.compare(a, b)


def _compare(a: Any, b: Any, path: str) -> Iterator[Difference]:
    if a == b:
        return
    if path.endswith(f"/{SECRET}"):
        yield Difference(path, None if a is _ABSENT else HIDDEN, None if b is _ABSENT else HIDDEN)
    elif isinstance(a, dict) and isinstance(b, dict):
        for key in a | b:
            if (left := a.get(key, _ABSENT)) != (right := b.get(key, _ABSENT)):
                yield from _compare(left, right, f"{path}/{escape(key)}")
    elif isinstance(a, list) and isinstance(b, list):
        for gap in gaps(a, b, repr):
            for i, j in zip_longest(*gap):
                left, right = _ABSENT if i is None else a[i], _ABSENT if j is None else b[j]
                yield from _compare(left, right, f"{path}/{j if i is None else i}")
    else:
        yield Difference(path or "/", *shorten(_show(a), _show(b)))


def _show(value: Any) -> str | None:
    if value is _ABSENT:
        return None
    if isinstance(value, dict | list):
        return f"{'object' if isinstance(value, dict) else 'array'} of {len(value):,}"
    return value.decode() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)


def read(data: bytes, path: str) -> dict[str, Value]:
    try:
        found = {"": json.loads(data)}
    except (ValueError, RecursionError):
        raise UsageError("It is not one JSON document.", "Check that the file is whole.") from None
    for step in path.split("/")[1:]:
        found = {
            f"{parent}/{name}": child
            for parent, node in found.items()
            for name, child in _children(node)
            if step in (name, "*") and name != SECRET
        }
    return {where: value for where, value in found.items() if not isinstance(value, dict | list)}


def _children(node: Any) -> Iterator[tuple[str, Any]]:
    pairs = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return ((escape(str(name)), child) for name, child in pairs)


FORMAT = Format("json", recognises, compare, read)
