"""How the parts of an engine's trace are shown: each generator, region and hook by itself."""

from collections.abc import Sequence

from twinrun.departures.result import TracePart
from twinrun.views.section import Section, TableColumn, TextTable
from twinrun.wording import at_tick

_COLUMNS = (
    TableColumn("part"),
    TableColumn("events", "number"),
    TableColumn("agree", "number"),
    TableColumn("first departure", "code"),
)
_TERMINAL_ROWS = 40


def parts_section(parts: Sequence[TracePart]) -> Section:
    rows = [
        [
            f"{part.kind} {part.name}",
            part.events,
            part.first.agreed if part.first else part.events,
            part.first.path + at_tick(part.first.tick) if part.first else "none",
        ]
        for part in parts
    ]
    return Section([TextTable(_COLUMNS, rows, terminal_rows=_TERMINAL_ROWS)], title="Each part by itself")
