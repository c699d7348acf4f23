"""Events as JSON Lines and CSV. Both are made a column at a time, in constant memory."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from json.encoder import encode_basestring_ascii
from typing import Any

from twinrun.captures.events import OWN, HookReader, in_order
from twinrun.captures.log import Calls
from twinrun.captures.values import Gap, jsonable
from twinrun.errors import UsageError

PINNED_RUN = "pinned_run"
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def names_of(reader: HookReader) -> list[str]:
    return list(dict.fromkeys([*OWN, *reader.names]))


def headings(chosen: list[HookReader]) -> list[str]:
    """The columns of a table of all these hooks."""
    fields = [name for reader in chosen for name in reader.names]
    if PINNED_RUN in fields:
        raise UsageError(
            f"A field is named {PINNED_RUN}, as is a column of every export.",
            "Leave its hook out with --hook.",
        )
    return list(dict.fromkeys([*OWN, PINNED_RUN, *fields]))


def json_text(value: Any) -> str:
    return encode_basestring_ascii(value) if type(value) is str else json.dumps(jsonable(value))


def _spelled(column: Iterable[Any], spell: Callable[[Any], str]) -> Iterable[Any]:
    """Whole numbers spell themselves, and names and flags repeat, so few values need `spell`."""
    if isinstance(column, list):
        kinds = set(map(type, column))
        if kinds == {int}:
            return column
        if kinds in ({str}, {bool}):
            return map({value: spell(value) for value in set(column)}.__getitem__, column)
    return map(spell, column)


def _lines(
    reader: HookReader, calls: Calls, form: str, names: list[str], spell: Callable[[Any], str]
) -> Iterator[str]:
    columns = [_spelled(reader.column(calls, name), spell) for name in names]
    return map(str.__mod__, repeat(form), zip(*columns, strict=True))


def json_lines(chosen: list[HookReader], *, pinned: bool | None = None) -> Iterator[str]:
    """With `pinned`, each line says whether the run was."""
    ending = "}\n" if pinned is None else f', "{PINNED_RUN}": {json.dumps(pinned)}}}\n'

    def convert(reader: HookReader, calls: Calls) -> Iterator[str]:
        names = names_of(reader)
        form = "{" + ", ".join(f"{json.dumps(name).replace('%', '%%')}: %s" for name in names) + ending
        return _lines(reader, calls, form, names, json_text)

    return in_order(chosen, convert)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula.
        text = "'" * value.lstrip(" ").startswith(_FORMULA) + value
    elif isinstance(value, bytes):
        return f"0x{value.hex()}"
    elif isinstance(value, bool):
        return "true" if value else "false"
    elif isinstance(value, int | float):
        return repr(value)
    else:
        text = str(value) if isinstance(value, Gap) and value.part is None else json_text(value)
    return '"' + text.replace('"', '""') + '"'


def csv_lines(chosen: list[HookReader], *, pinned: bool) -> Iterator[str]:
    columns = headings(chosen)

    def convert(reader: HookReader, calls: Calls) -> Iterator[str]:
        cells = dict.fromkeys(names_of(reader), "%s") | {PINNED_RUN: _cell(pinned)}
        form = ",".join(cells.get(name, "") for name in columns) + "\r\n"
        return _lines(reader, calls, form, [name for name in columns if cells.get(name) == "%s"], _cell)

    yield ",".join(map(_cell, columns)) + "\r\n"
    yield from in_order(chosen, convert)
