"""The places in which two runs or two files differ."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from twinrun.formats.base import Difference
from twinrun.views.section import Section, SidesTable, TableColumn, TextTable
from twinrun.wording import ABSENT

if TYPE_CHECKING:  # A diff of two files is shown through this module, and must start quickly.
    from twinrun.captures.capture import Capture

_COLUMNS = (TableColumn("where", "code"), TableColumn("a", "code"), TableColumn("b", "code"))
_TERMINAL_ROWS = 6


def difference_table(differences: Sequence[Difference], terminal_rows: int) -> TextTable:
    return TextTable(_COLUMNS, _rows(differences), terminal_rows=terminal_rows)


def where_runs_differ(
    differences: Sequence[Difference], captures: Sequence["Capture"], same_places: bool | None = None
) -> Section:
    """Return how two of the runs differ. `same_places` tells whether other pairs of runs differ likewise."""
    title = "The runs differ" if same_places else "Two runs differ"
    if output := _only_output(differences, captures):
        title += f" in {output}"
        differences = [replace(place, path=place.path.removeprefix(f"{output}:")) for place in differences]
    if same_places is True:
        title += ", always in this place" if len(differences) == 1 else ", always in these places"
    elif same_places is False:
        title += " as follows, and other runs differ in other places"
    return Section([SidesTable(_COLUMNS, _rows(differences), terminal_rows=_TERMINAL_ROWS)], title=title)


def _only_output(differences: Sequence[Difference], captures: Sequence["Capture"]) -> str | None:
    """Return the name of the output that has all the differences, if one has."""
    if not captures:
        return None
    for name in captures[0].outputs:
        if all(difference.path.startswith(f"{name}:") for difference in differences):
            return name
    return None


def _rows(differences: Sequence[Difference]) -> list[list[str]]:
    return [[difference.path, _side(difference.a), _side(difference.b)] for difference in differences]


def _side(text: str | None) -> str:
    return ABSENT if text is None else text
