"""The variables of a probe."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from twinrun import yamlfile
from twinrun.errors import UsageError, suggest
from twinrun.probe.withheld import Use
from twinrun.yamlfile import Document, Key

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def is_unknown(value: Any) -> bool:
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
    document: Document
    uses: list[Use]


def _texts_in(value: Any, key: Key) -> Iterator[tuple[Key, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        for part, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts_in(each, (*key, part))


def substitute(document: Document, given: dict[str, str], site: Path | None) -> Substituted:
    """Replaces `${name}` for the names under `vars`. Any other `${...}` is the program's own business."""
    data = dict(document.data)
    declared = data.pop("vars", None) or {}
    if not isinstance(declared, dict):
        raise UsageError(
            f"{document.where('vars')}: expected names and values.", "Write `vars: {name: value}`."
        )
    if strangers := [name for name in given if name not in declared]:
        raise UsageError(
            f"The probe has no variable {strangers[0]!r}.", suggest(strangers[0], list(declared))
        )
    values: dict[str, Any] = declared | given
    written, lines = _Lines(document.lines), _Lines(document.lines)
    unknown: dict[str, str] = {}
    uses: list[Use] = []
    budget = yamlfile.MAX_VALUES

    def lookup(name: str, key: Key, above: tuple[str, ...]) -> Any:
        if name in above:
            raise UsageError(
                f"{document.where('vars', name)}: ${{{name}}} is defined by itself.", "Give it a value."
            )
        if is_unknown(values[name]):
            unknown[name] = values[name]["unknown"]
            return ""
        value = fill(values[name], key, (*above, name))
        uses.extend(Use(name, *each) for each in _texts_in(value, key))
        return value

    def text(name: str, key: Key, above: tuple[str, ...]) -> str:
        value = lookup(name, key, above) if name in values else f"${{{name}}}"
        if not isinstance(value, str):
            raise UsageError(
                f"{document.where(*key)}: ${{{name}}} is not text.", "Write it alone, or make it text."
            )
        return value

    def fill(node: Any, key: Key, above: tuple[str, ...]) -> Any:
        nonlocal budget
        if (budget := budget - 1) < 0 or len(key) + len(above) > yamlfile.MAX_DEPTH:
            raise UsageError(f"{document.where(*key)}: the variables expand too far.", "Simplify them.")
        if isinstance(node, dict):
            return {name: fill(value, (*key, name), above) for name, value in node.items()}
        if isinstance(node, list):
            items: list[Any] = []
            starts: list[_Start] = []
            for index, item in enumerate(node):  # A list that stands for one item is spliced in.
                value = fill(item, (*key, index), above)
                spliced = isinstance(item, str) and isinstance(value, list)
                starts.append(_Start(len(items), spliced))
                items += value if spliced else [value]
            if any(start.spliced for start in starts):
                lines.at(key).renumber(starts)
            return items
        if not isinstance(node, str):
            return node
        if (whole := _VARIABLE.fullmatch(node)) and whole[1] in values:
            # An error in the value belongs to the line that gave it.
            lines.at(key).update(written.at(("vars", whole[1])).flat())
            return lookup(whole[1], key, above)
        return _VARIABLE.sub(lambda found: text(found[1], key, above), node)

    data = fill(data, (), ())
    if unknown:
        listing = "".join(f"\n  {name}: {meaning}" for name, meaning in unknown.items())
        where = f"under `vars` in {site}, or " if site else ""
        raise UsageError(
            f"The probe needs what only you know:{listing}", f"Give each {where}with --set NAME=VALUE."
        )
    return Substituted(Document(data, lines.flat()), uses)
