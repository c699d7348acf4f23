"""Replaces each `${name}` in a probe with its value, and keeps track of the line that each value came from."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from twinrun import yamlfile
from twinrun.errors import UsageError, suggest
from twinrun.probe.withheld import VariableUse
from twinrun.yamlfile import Document, Key

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def is_unknown(value: Any) -> bool:
    """Return whether a variable is declared as `{unknown: what it means}`, so that the user must give its value."""
    return isinstance(value, dict) and list(value) == ["unknown"]


class _Start(NamedTuple):
    """Where an item of a list starts once the variables before it have been spliced in."""

    index_now: int
    spliced: bool


class _Lines:
    """The line on which each key was written, as a tree, so that the lines below one key are found without a search."""

    def __init__(self, lines: dict[Key, str] | None = None) -> None:
        self.line: str | None = None
        self.children: dict[str | int, _Lines] = {}
        self.update(lines or {})

    def at(self, key: Key) -> "_Lines":
        """Return the node for a key below this one, and make it if it is missing."""
        node = self
        for part in key:
            if part not in node.children:
                node.children[part] = _Lines()
            node = node.children[part]
        return node

    def update(self, lines: dict[Key, str]) -> None:
        for key, line in lines.items():
            self.at(key).line = line

    def flat(self, key: Key = ()) -> dict[Key, str]:
        """Return the lines in this tree by their whole keys, as a `Document` has them."""
        lines = {} if self.line is None else {key: self.line}
        for part, child in self.children.items():
            lines |= child.flat((*key, part))
        return lines

    def renumber(self, starts: list[_Start]) -> None:
        """Move the lines of a list's items to where they now start, and those of a spliced one a level up."""
        items, self.children = self.children, {}
        for index, start in enumerate(starts):
            if index not in items:
                continue
            if not start.spliced:
                self.children[start.index_now] = items[index]
                continue
            stop = starts[index + 1].index_now if index + 1 < len(starts) else math.inf
            for inner, child in items[index].children.items():
                # Other keys were left by a value that another file replaced.
                if isinstance(inner, int) and start.index_now + inner < stop:
                    self.children[start.index_now + inner] = child


class Substituted(NamedTuple):
    """A probe with its variables replaced, and every place that one of them went."""

    document: Document
    uses: list[VariableUse]


def _texts_in(value: Any, key: Key) -> Iterator[tuple[Key, str]]:
    """Yield each piece of text in a value that lies at `key`, with its own key."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _texts_in(item, (*key, name))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _texts_in(item, (*key, index))


def substitute(document: Document, given: dict[str, str], site: Path | None) -> Substituted:
    """Replace `${name}` for the names under `vars`. Any other `${...}` is the program's own business."""
    data = dict(document.data)
    declared = data.pop("vars", None) or {}
    if not isinstance(declared, dict):
        raise UsageError(
            f"{document.where('vars')}: expected names and values.", "Write `vars: {name: value}`."
        )
    if undeclared := [name for name in given if name not in declared]:
        raise UsageError(
            f"The probe has no variable {undeclared[0]!r}.", suggest(undeclared[0], list(declared))
        )
    filler = _Filler(document, declared | given)
    data = filler.fill(data, (), ())
    if filler.unknown:
        listing = "".join(f"\n  {name}: {meaning}" for name, meaning in filler.unknown.items())
        fix = "Give each with --set NAME=VALUE."
        if site:
            fix = f"Give each under `vars` in {site}, or with --set NAME=VALUE."
        raise UsageError(f"The probe needs what only you know:{listing}", fix)
    return Substituted(Document(data, filler.lines.flat()), filler.uses)


class _Filler:
    """Fills the variables into one document.

    In each method `key` is where the value will lie, and `above` names the variables that are being expanded.
    """

    def __init__(self, document: Document, values: dict[str, Any]) -> None:
        self._document = document
        self._values = values
        self._lines_as_written = _Lines(document.lines)
        self._values_left = yamlfile.MAX_VALUES
        self.lines = _Lines(document.lines)
        self.unknown: dict[str, str] = {}
        """The meaning of each variable that was used and has no value."""
        self.uses: list[VariableUse] = []

    def fill(self, node: Any, key: Key, above: tuple[str, ...]) -> Any:
        """Return a part of the document with its variables replaced."""
        self._values_left -= 1
        if self._values_left < 0 or len(key) + len(above) > yamlfile.MAX_DEPTH:
            raise UsageError(f"{self._document.where(*key)}: the variables expand too far.", "Simplify them.")
        if isinstance(node, dict):
            return {name: self.fill(value, (*key, name), above) for name, value in node.items()}
        if isinstance(node, list):
            return self._fill_list(node, key, above)
        if not isinstance(node, str):
            return node
        if (whole := _VARIABLE.fullmatch(node)) and whole[1] in self._values:
            # An error in the value belongs to the line that gave it.
            self.lines.at(key).update(self._lines_as_written.at(("vars", whole[1])).flat())
            return self._value_of(whole[1], key, above)
        return _VARIABLE.sub(lambda found: self._text_of(found[1], key, above), node)

    def _fill_list(self, written: list[Any], key: Key, above: tuple[str, ...]) -> list[Any]:
        """Fill a list. Where an item is a variable that holds a list, that list is spliced in."""
        items: list[Any] = []
        starts: list[_Start] = []
        for index, item in enumerate(written):
            value = self.fill(item, (*key, index), above)
            spliced = isinstance(item, str) and isinstance(value, list)
            starts.append(_Start(len(items), spliced))
            items += value if spliced else [value]
        if any(start.spliced for start in starts):
            self.lines.at(key).renumber(starts)
        return items

    def _value_of(self, name: str, key: Key, above: tuple[str, ...]) -> Any:
        if name in above:
            raise UsageError(
                f"{self._document.where('vars', name)}: ${{{name}}} is defined by itself.", "Give it a value."
            )
        if is_unknown(self._values[name]):
            self.unknown[name] = self._values[name]["unknown"]
            return ""
        value = self.fill(self._values[name], key, (*above, name))
        for inner_key, text in _texts_in(value, key):
            self.uses.append(VariableUse(name, inner_key, text))
        return value

    def _text_of(self, name: str, key: Key, above: tuple[str, ...]) -> str:
        """Return what a variable stands for inside longer text. An undeclared one stays as it is written."""
        if name not in self._values:
            return f"${{{name}}}"
        value = self._value_of(name, key, above)
        if not isinstance(value, str):
            raise UsageError(
                f"{self._document.where(*key)}: ${{{name}}} is not text.", "Write it alone, or make it text."
            )
        return value
