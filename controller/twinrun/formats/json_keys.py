"""Compares JSON files key by key, and names each place by its JSON Pointer.

A document is split one level at a time, so a part that is the same in both files is never parsed.
"""

import json
from collections.abc import Iterator
from itertools import count, zip_longest
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from twinrun.errors import UsageError
from twinrun.formats import text
from twinrun.formats.align import LineUp, gaps, steady_gaps
from twinrun.formats.base import HIDDEN, Difference, Format, UnequalLeaf, Value, escape, shorten
from twinrun.formats.plugged import secret_names, secrets_in

MAX_DEPTH = 200
Children = dict[str, Raw] | list[Raw] | None
"""The unparsed members of an object or elements of an array. Any other value has none."""
ChildPair = tuple[str | int, Raw | None, Raw | None]
"""A key or an index, and what each document has there."""
_SPLITTERS: dict[int, Any] = {
    ord("{"): msgspec.json.Decoder(dict[str, Raw]),
    ord("["): msgspec.json.Decoder(list[Raw]),
}
_UNREADABLE = (ValueError, RecursionError, msgspec.MsgspecError)


class _Mismatch(NamedTuple):
    """A place at which two documents have values that cannot be lined up any further."""

    difference: Difference
    path: str
    added_as: str
    """The path with `*` in place of a final index."""
    a: Raw | None
    b: Raw | None


class _Documents:
    """Some JSON documents that are read together.

    Numbers stay as they are spelled, because Python would call 1, 1.0 and true equal, and NaN unequal to itself.
    """

    def __init__(self, *files: bytes, line_up: LineUp = gaps) -> None:
        self._line_up = line_up
        self._secret_endings = tuple(f"/{escape(name)}" for name in secret_names())
        self._stand_ins: dict[bytes, bytes] = {}
        try:
            self.roots = list(map(self._root, files))
        except msgspec.DecodeError:
            # Python writes these words, which msgspec refuses. Numbers that no file has stand in for them meanwhile.
            numbers = (b"9E-0%d" % number for number in count(777_000))
            unused = (number for number in numbers if not any(number in data for data in files))
            self._stand_ins = {word: next(unused) for word in (b"NaN", b"Infinity")}
            self.roots = list(map(self._root, files))

    def _root(self, data: bytes) -> Raw:
        """Return a whole document without its spacing, or raise one of `_UNREADABLE`."""
        if not data.isascii():
            data.decode()  # msgspec would find fault with bad UTF-8 only half way through the comparison.
        for word, number in self._stand_ins.items():
            data = data.replace(word, number)
        return Raw(msgspec.json.format(data.removeprefix(b"\xef\xbb\xbf"), indent=-1))

    def _as_written(self, data: bytes) -> bytes:
        """Put NaN and Infinity back in place of their stand-ins."""
        for word, number in self._stand_ins.items():
            data = data.replace(number, word)
        return data

    def is_secret(self, path: str) -> bool:
        return path.endswith(self._secret_endings)

    def children(self, node: Raw | None) -> Children:
        if node is None or _is_leaf(node):
            return None
        found: Children = _SPLITTERS[memoryview(node)[0]].decode(node)
        if self._stand_ins and isinstance(found, dict):
            return {self._as_written(key.encode()).decode(): child for key, child in found.items()}
        return found

    def value(self, leaf: Raw) -> Value:
        value: Value = json.loads(self._as_written(bytes(leaf)))
        return value

    def mismatches(
        self, a: Raw | None, b: Raw | None, parent: str = "", key: str | int | None = None, depth: int = 0
    ) -> Iterator[_Mismatch]:
        """Yield the innermost places at which two values differ. One is None if it is absent."""
        if depth > MAX_DEPTH:
            raise RecursionError
        path = parent if key is None else f"{parent}/{escape(str(key))}"
        added_as = f"{parent}/*" if isinstance(key, int) else path
        if self.is_secret(path):
            hidden = Difference(path, None if a is None else HIDDEN, None if b is None else HIDDEN)
            yield _Mismatch(hidden, path, added_as, a, b)
            return
        ours, theirs = self.children(a), self.children(b)
        pairs: Iterator[ChildPair]
        if isinstance(ours, dict) and isinstance(theirs, dict):
            pairs = ((name, ours.get(name), theirs.get(name)) for name in ours | theirs)
        elif isinstance(ours, list) and isinstance(theirs, list):
            pairs = _unmatched_elements(ours, theirs, self._line_up)
        else:
            left, right = self._shown(a, ours), self._shown(b, theirs)
            if left != right:
                yield _Mismatch(Difference(path or "/", *shorten(left, right)), path, added_as, a, b)
            return
        for child, child_a, child_b in pairs:
            if child_a is None or child_b is None or child_a != child_b:
                yield from self.mismatches(child_a, child_b, path, child, depth + 1)

    def leaves_in(self, node: Raw | None, path: str, depth: int = 0) -> Iterator[str]:
        """Yield the path of every leaf in a value. A secret is one leaf, whatever it holds."""
        if depth > MAX_DEPTH:
            raise RecursionError
        if node is None:
            return
        children = None if self.is_secret(path) else self.children(node)
        if not children:
            yield path
            return
        for key, child in children.items() if isinstance(children, dict) else enumerate(children):
            yield from self.leaves_in(child, f"{path}/{escape(str(key))}", depth + 1)

    def _shown(self, node: Raw | None, children: Children) -> str | None:
        if node is None:
            return None
        if isinstance(children, dict):
            return f"object of {len(children):,}"
        if isinstance(children, list):
            return f"array of {len(children):,}"
        written = self._as_written(bytes(node)).decode()
        if written.startswith('"'):
            return json.dumps(
                self.value(node), ensure_ascii=False
            )  # Escapes may spell one text in many ways.
        return written


def _is_leaf(node: Raw) -> bool:
    return memoryview(node)[0] not in _SPLITTERS


def _unmatched_elements(ours: list[Raw], theirs: list[Raw], line_up: LineUp) -> Iterator[ChildPair]:
    """Yield the elements that are left over once two arrays are lined up."""
    for left, right in line_up(ours, theirs, bytes):
        for i, j in zip_longest(left, right):
            if i is None:
                yield j, None, theirs[j]
            elif j is None:
                yield i, ours[i], None
            else:
                yield i, ours[i], theirs[j]


def compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    """Yield the keys that differ. If that is not possible or finds nothing, yield the lines that differ."""
    try:
        documents = _Documents(a, b)
    except _UNREADABLE:
        # This may be JSON Lines, or any other text that starts with a bracket.
        yield from _compare_lines(a, b)
        return
    try:
        found = (each.difference for each in documents.mismatches(documents.roots[0], documents.roots[1]))
        if first := next(found, None):
            yield first
            yield from found
            return
        yield "The keys and values are the same; spacing, order, escapes or a repeated key differ."
    except RecursionError:
        yield f"The JSON nests over {MAX_DEPTH} deep, so lines are compared."
    yield from _compare_lines(a, b)


def unequal_leaves(a: bytes, b: bytes) -> Iterator[UnequalLeaf]:
    """Yield every leaf that differs. Files that are not one JSON document each have lines for leaves."""
    if not _is_document(a):
        yield from text.unequal_leaves(a, b)
        return
    try:
        documents = _Documents(a, b, line_up=steady_gaps)
        for found in documents.mismatches(documents.roots[0], documents.roots[1]):
            ours = dict.fromkeys(documents.leaves_in(found.a, found.path))
            yield from (UnequalLeaf(path or "/") for path in ours)
            for path in documents.leaves_in(found.b, found.path):
                if path not in ours:
                    yield UnequalLeaf(path or "/", found.added_as + path.removeprefix(found.path))
    except _UNREADABLE:
        raise UsageError(
            f"It is not one JSON document, or nests over {MAX_DEPTH} deep.", "Check that the file is whole."
        ) from None


def _is_document(data: bytes) -> bool:
    try:
        _Documents(data)
    except _UNREADABLE:
        return False
    return True


def _compare_lines(a: bytes, b: bytes) -> Iterator[Difference | str]:
    if secrets := secrets_in(a, b):
        # A secret's value need not be on the line of its key.
        yield f"The lines are not shown, because a file holds {', '.join(secrets)}."
    else:
        yield from text.compare(a, b)


def read(data: bytes, path: str) -> dict[str, Value]:
    """Return the leaves that a JSON Pointer matches, in which `*` is any key or index. Secrets are left out."""
    try:
        document = _Documents(data)
        found = {"": document.roots[0]}
        for step in path.split("/")[1:]:
            found = _matching_children(document, found, step)
        return {where: document.value(node) for where, node in found.items() if _is_leaf(node)}
    except _UNREADABLE:
        raise UsageError("It is not one JSON document.", "Check that the file is whole.") from None


def _matching_children(document: _Documents, parents: dict[str, Raw], step: str) -> dict[str, Raw]:
    """Return, by their paths, the children of these parents that one step of a path matches."""
    matching = {}
    for parent, node in parents.items():
        children = document.children(node)
        keyed = children.items() if isinstance(children, dict) else enumerate(children or ())
        for key, child in keyed:
            name = escape(str(key))
            if step in (name, "*") and not document.is_secret(f"/{name}"):
                matching[f"{parent}/{name}"] = child
    return matching


FORMAT = Format("json", text.looks_like_json, compare, read, unequal_leaves=unequal_leaves)
