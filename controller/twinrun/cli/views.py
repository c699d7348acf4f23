"""How values and differences look in the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from twinrun.cli.common import console, say, table
from twinrun.wording import count as count
from twinrun.wording import short as short

if TYPE_CHECKING:
    from twinrun.compare.files import Difference


def print_differences(differences: Sequence["Difference"], most: int) -> None:
    rows = [
        [each.path, *("(absent)" if side is None else side for side in (each.a, each.b))]
        for each in differences[:most]
    ]
    if rows:
        console().print(table(["where", "a", "b"], [list[object](row) for row in rows]))
    if len(differences) > most:
        say(f"... and {len(differences) - most:,} more.")
