"""How values and differences look in the terminal."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from twinrun.cli.common import console, say, table

if TYPE_CHECKING:
    from twinrun.compare.files import Difference

_LONGEST = 64


def short(value: object) -> str:
    """Large numbers are seeds and hashes, which people compare in hexadecimal."""
    if isinstance(value, bool | float):
        return json.dumps(value)
    if isinstance(value, int):
        return f"{value:#010x}" if value > 0xFFFF else str(value)
    if isinstance(value, list):
        text = f"[{', '.join(map(short, value[:_LONGEST]))}]"
    else:
        text = value.hex() if isinstance(value, bytes) else str(value)
    text = text.replace("\n", "\\n")
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def print_differences(differences: Sequence["Difference"], most: int) -> None:
    rows = [
        [each.path, *("(absent)" if side is None else side for side in (each.a, each.b))]
        for each in differences[:most]
    ]
    if rows:
        console().print(table(["where", "a", "b"], [list[object](row) for row in rows]))
    if len(differences) > most:
        say(f"... and {len(differences) - most:,} more.")
