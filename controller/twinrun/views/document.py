"""What a report says, whatever its format. Every string is plain text, which the format must escape."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from twinrun.predictions.rules import Tested

MAX_ROWS = 200


@dataclass(frozen=True)
class Column:
    heading: str
    kind: str = "text"
    """`text`, `code`, `number` or `status`."""


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: tuple[tuple[str, ...], ...]
    left_out: int = 0


def table(headings: dict[str, str], rows: Iterable[Sequence[object]], most: int = MAX_ROWS) -> Table | None:
    """`headings` gives each column's kind. A column with nothing in it is dropped, and so is an empty table."""
    cells = [
        ["" if cell is None else f"{cell:,}" if type(cell) is int else str(cell) for cell in row]
        for row in rows
    ]
    used = [at for at in range(len(headings)) if any(row[at] for row in cells)]
    columns = [Column(*each) for each in headings.items()]
    shown = tuple(tuple(row[at] for at in used) for row in cells[:most])
    return Table(tuple(columns[at] for at in used), shown, len(cells) - len(shown)) if used else None


@dataclass(frozen=True)
class Bar:
    label: str
    caption: str
    parts: tuple[tuple[int, str], ...]
    """Each one's length and tone: `tone0` to `tone3`, `once` or `bad`."""

    @property
    def length(self) -> int:
        return sum(length for length, _ in self.parts)


@dataclass(frozen=True)
class Picture:
    caption: str
    png: bytes


@dataclass(frozen=True)
class Section:
    title: str
    lines: tuple[str, ...] = ()
    table: Table | None = None
    bars: tuple[Bar, ...] = ()
    pictures: tuple[Picture, ...] = ()
    commands: tuple[tuple[str, str], ...] = ()
    """Each after a sentence on what it does."""
    legend: str = ""
    """For `bars`."""
    folded: bool = False
    """Whether a page shows it only on request."""


@dataclass(frozen=True)
class Report:
    title: str
    description: str
    verdict: str
    verdict_status: int
    """The exit status that it would have without predictions."""
    reason: str
    limits: tuple[str, ...]
    next_step: str
    predictions: tuple[Tested, ...]
    warning: str
    """What has become of the evidence since, if anything."""
    sections: tuple[Section, ...]
    footer: str

    @property
    def falsified(self) -> int:
        return sum(each.status == "falsified" for each in self.predictions)
