"""Options and printing that the verbs share."""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Captures = Annotated[Path, typer.Option("--captures", metavar="DIR", help="The capture store.")]
GuestName = Annotated[str, typer.Option("--guest", metavar="NAME", help="Where the program runs.")]

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """Text from a program or a guest, with nothing left in it that a terminal would obey."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 200
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: object = "", style: str | None = None, *, stderr: bool = False) -> None:
    console(stderr=stderr).print(plain(text), style=style, soft_wrap=True)


def table(headings: list[str], rows: list[list[object]]) -> "Table":
    from rich.table import Table

    result = Table(box=None, pad_edge=False)
    for heading in headings:
        result.add_column(plain(heading), overflow="fold")
    for row in rows:
        result.add_row(*map(plain, row))
    return result


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, default=str))
