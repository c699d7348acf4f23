"""JSON: the keys that differ, named by JSON Pointer.

A document is split one level at a time, so a part that is the same in both files is never parsed.
"""

import json
from collections.abc import Iterator
from itertools import count, zip_longest
from typing import Any

import msgspec
from msgspec import Raw

from twinrun.errors import UsageError
from twinrun.formats import text
from twinrun.formats.align import gaps
from twinrun.formats.base import HIDDEN, SECRET, Difference, Format, Value, escape, shorten

MAX_DEPTH = 200
_SPLITTERS: dict[int, Any] = {
    ord("{"): msgspec.json.Decoder(dict[str, Raw]),
    ord("["): msgspec.json.Decoder(list[Raw]),
}
_UNREADABLE = (ValueError, RecursionError, msgspec.MsgspecError)


class _Documents:
    """Numbers stay as spelled: Python would call 1, 1.0 and true equal, and NaN unequal."""

    def __init__(self, *files: bytes) -> None:
        self._stand_ins: dict[bytes, bytes] = {}
        try:
            self.roots = list(map(self._root, files))
        except msgspec.DecodeError:
            # Python writes these words, which msgspec refuses. Numbers stand in for them meanwhile.
            numbers = (b"9E-0%d" % number for number in count(777_000))
            unused = (number for number in numbers if not any(number in data for data in files))
            self._stand_ins = {word: next(unused) for word in (b"NaN", b"Infinity")}
            self.roots = list(map(self._root, files))

    def _root(self, data: bytes) -> Raw:
        """Without its spacing."""
        if not data.isascii():
            data.decode()  # msgspec would find fault with it only half way through the comparison.
        for word, number in self._stand_ins.items():
            data = data.replace(word, number)
        return Raw(msgspec.json.format(data.removeprefix(b"\xef\xbb\xbf"), indent=-1))

    def _spelled(self, data: bytes) -> bytes:
        for word, number in self._stand_ins.items():
            data = data.replace(number, word)
        return data

    def children(self, node: Raw) -> dict[str, Raw] | list[Raw] | None:
        splitter = _SPLITTERS.get(memoryview(node)[0])
        found = splitter and splitter.decode(node)
        if self._stand_ins and isinstance(found, dict):
            return {self._spelled(key.encode()).decode(): child for key, child in found.items()}
        return found

    def value(self, leaf: Raw) -> Value:
        return json.loads(self._spelled(bytes(leaf)))  # type: ignore[no-any-return]

    def shown(self, node: Raw | None, children: dict[str, Raw] | list[Raw] | None) -> str | None:
        if node is None:
            return None
        if children is not None:
            return f"{'object' if isinstance(children, dict) else 'array'} of {len(children):,}"
        spelled = self._spelled(bytes(node)).decode()
        return json.dumps(self.value(node), ensure_ascii=False) if spelled[0] == '"' else spelled

    def differences(self, a: Raw | None, b: Raw | None, path: str, depth: int) -> Iterator[Difference]:
        if depth > MAX_DEPTH:
            raise RecursionError
        if path.endswith(f"/{SECRET}"):
            yield Difference(path, None if a is None else HIDDEN, None if b is None else HIDDEN)
            return
        ours, theirs = (None if node is None else self.children(node) for node in (a, b))
        pairs: Iterator[tuple[object, Raw | None, Raw | None]]
        if isinstance(ours, dict) and isinstance(theirs, dict):
            pairs = ((key, ours.get(key), theirs.get(key)) for key in ours | theirs)
        elif isinstance(ours, list) and isinstance(theirs, list):
            pairs = (
                (j if i is None else i, None if i is None else ours[i], None if j is None else theirs[j])
                for gap in gaps(ours, theirs, bytes)
                for i, j in zip_longest(*gap)
            )
        else:
            left, right = self.shown(a, ours), self.shown(b, theirs)
            yield from [Difference(path or "/", *shorten(left, right))] * (left != right)
            return
        for key, x, y in pairs:
            if x is None or y is None or x != y:
                yield from self.differences(x, y, f"{path}/{escape(str(key))}", depth + 1)


def compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    try:
        documents = _Documents(a, b)
    except _UNREADABLE:
        documents = None  # Such as JSON Lines, or any text that starts with a bracket.
    try:
        if documents:
            found = documents.differences(documents.roots[0], documents.roots[1], "", 0)
            if first := next(found, None):
                yield first
                yield from found
                return
            yield "The keys and values are the same; spacing, order, escapes or a repeated key differ."
    except RecursionError:
        yield f"The JSON nests over {MAX_DEPTH} deep, so lines are compared."
    if any(SECRET.encode() in side for side in (a, b)):
        # A secret's value need not be on the line of its key.
        yield f"The lines are not shown, because a file holds {SECRET}."
    else:
        yield from text.compare(a, b)


def read(data: bytes, path: str) -> dict[str, Value]:
    try:
        document = _Documents(data)
        found = {"": document.roots[0]}
        for step in path.split("/")[1:]:
            found = {
                f"{parent}/{name}": child
                for parent, node in found.items()
                for name, child in _named(document.children(node))
                if step in (name, "*") and name != SECRET
            }
        return {
            where: document.value(node)
            for where, node in found.items()
            if memoryview(node)[0] not in _SPLITTERS
        }
    except _UNREADABLE:
        raise UsageError("It is not one JSON document.", "Check that the file is whole.") from None


def _named(children: dict[str, Raw] | list[Raw] | None) -> Iterator[tuple[str, Raw]]:
    pairs = children.items() if isinstance(children, dict) else enumerate(children or ())
    return ((escape(str(name)), child) for name, child in pairs)


FORMAT = Format("json", text.looks_like_json, compare, read)
