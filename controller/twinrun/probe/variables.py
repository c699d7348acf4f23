"""The variables of a probe."""

import re
from pathlib import Path
from typing import Any

from twinrun import yamlfile
from twinrun.errors import UsageError, suggest
from twinrun.yamlfile import Document, Key

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def is_unknown(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["unknown"]


def _renumber(lines: dict[Key, str], key: Key, starts: list[tuple[int, bool]]) -> None:
    """Moves the lines of a list's items to where they now start, and those of a spliced one a level up."""
    below = {at[len(key) :]: lines.pop(at) for at in list(lines) if at[: len(key)] == key and at != key}
    for (index, *rest), line in below.items():
        if not isinstance(index, int) or index >= len(starts):
            continue  # Left by a value that another file replaced.
        start, spliced = starts[index]
        if not spliced:
            lines[*key, start, *rest] = line
        elif (
            rest
            and isinstance(rest[0], int)
            and (index + 1 == len(starts) or start + rest[0] < starts[index + 1][0])
        ):
            lines[*key, start + rest[0], *rest[1:]] = line


def substitute(document: Document, given: dict[str, str], site: Path | None) -> Document:
    """Replaces `${name}` for the names under `vars`. Any other `${...}` is the program's own business."""
    data = dict(document.data)
    declared = data.pop("vars", None) or {}
    if not isinstance(declared, dict):
        raise UsageError(
            f"{document.where('vars')}: expected names and values.", "Write `vars: {name: value}`."
        )
    for name in given.keys() - declared.keys():
        raise UsageError(f"The probe has no variable {name!r}.", suggest(name, list(declared)))
    values: dict[str, Any] = declared | given
    lines = dict(document.lines)
    unknown: dict[str, str] = {}
    budget = yamlfile.MAX_VALUES

    def lookup(name: str, key: Key, above: tuple[str, ...]) -> Any:
        if name in above:
            raise UsageError(
                f"{document.where('vars', name)}: ${{{name}}} is defined by itself.", "Give it a value."
            )
        if is_unknown(values[name]):
            unknown[name] = values[name]["unknown"]
            return ""
        return fill(values[name], key, (*above, name))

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
            starts: list[tuple[int, bool]] = []
            for index, item in enumerate(node):  # A list that stands for one item is spliced in.
                value = fill(item, (*key, index), above)
                starts.append((len(items), isinstance(item, str) and isinstance(value, list)))
                items += value if starts[-1][1] else [value]
            if any(spliced for _, spliced in starts):
                _renumber(lines, key, starts)
            return items
        if not isinstance(node, str):
            return node
        if (whole := _VARIABLE.fullmatch(node)) and whole[1] in values:
            # An error in the value belongs to the line that gave it.
            source = ("vars", whole[1])
            lines.update({(*key, *at[2:]): line for at, line in document.lines.items() if at[:2] == source})
            return lookup(whole[1], key, above)
        return _VARIABLE.sub(lambda found: text(found[1], key, above), node)

    data = fill(data, (), ())
    if unknown:
        listing = "".join(f"\n  {name}: {meaning}" for name, meaning in unknown.items())
        where = f"under `vars` in {site}, or " if site else ""
        raise UsageError(
            f"The probe needs what only you know:{listing}", f"Give each {where}with --set NAME=VALUE."
        )
    return Document(data, lines)
