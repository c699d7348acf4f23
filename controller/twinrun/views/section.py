"""The sections that a result becomes, whatever shows them.

A view turns a typed result into sections. The terminal, HTML and Markdown each render the same sections.
Every string here is plain text, which the renderer must escape.
"""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

Medium = Literal["terminal", "page"]
"""Where something is shown. A page is a report in HTML or Markdown."""

Tone = Literal["plain", "faint", "good", "unsure", "bad"]
STATUS_TONES: dict[int, Tone] = {0: "good", 1: "bad", 3: "unsure"}
"""The tone that goes with each exit status."""

PAGE_ROWS = 200


@dataclass(frozen=True)
class Text:
    """A paragraph. A page shows twinrun's commands and keys in it, which stand between backticks, as code."""

    text: str
    tone: Tone = "plain"
    _: KW_ONLY
    code: str = ""
    """Code that ends the paragraph, such as a user's command. It is shown exactly as it is."""
    strong: bool = False
    lead: str = ""
    """What the terminal puts before it, such as a bullet. Further lines are indented as far."""
    wrap: bool = False
    """Whether the terminal may break it between words. Paths and commands stay whole, to be copied."""
    only: Medium | None = None


@dataclass(frozen=True)
class TableColumn:
    heading: str
    kind: Literal["text", "sentence", "code", "number", "status"] = "text"
    """A `sentence` is twinrun's own, and is shown as a paragraph is. Other cells are shown exactly as they are."""
    _: KW_ONLY
    optional: bool = False
    """Whether the terminal leaves it out when it is empty. A page leaves out every empty column."""
    only: Medium | None = None


@dataclass(frozen=True)
class Grid:
    """The part of a table that one medium shows, with every cell as text."""

    columns: list[TableColumn]
    rows: list[list[str]]
    left_out: int
    """How many rows did not fit."""


@dataclass(frozen=True)
class TextTable:
    """Rows under headings. A cell that is None is empty, and an integer gets separators between thousands."""

    columns: Sequence[TableColumn]
    rows: Sequence[Sequence[object]]
    _: KW_ONLY
    terminal_rows: int | None = None
    """The most rows that the terminal shows, or None for all."""
    page_rows: int | None = PAGE_ROWS
    rest: str = ", which --json lists"
    """How the terminal's sentence about the rows that it left out ends."""
    indent: str = ""
    only: Medium | None = None

    def grid(self, medium: Medium) -> Grid:
        """Return the rows and the columns that this medium shows."""
        most = self.terminal_rows if medium == "terminal" else self.page_rows
        rows = [[_cell_text(cell) for cell in row] for row in self.rows[:most]]
        kept = []
        for index, column in enumerate(self.columns):
            needs_content = column.optional or medium == "page"
            has_content = any(row[index] for row in rows)
            if column.only in (None, medium) and (has_content or not needs_content):
                kept.append(index)
        return Grid(
            columns=[self.columns[index] for index in kept],
            rows=[[row[index] for index in kept] for row in rows],
            left_out=len(self.rows) - len(rows),
        )


class SidesTable(TextTable):
    """A table whose three columns are a place and its two sides. The terminal cuts each row to one line."""


def _cell_text(cell: object) -> str:
    if cell is None:
        return ""
    if type(cell) is int:
        return f"{cell:,}"
    return str(cell)


@dataclass(frozen=True)
class BarPart:
    length: int
    colour: str
    """A class of page.css: `tone0` to `tone3`, `once` or `bad`."""


@dataclass(frozen=True)
class Bar:
    label: str
    caption: str
    parts: Sequence[BarPart]

    @property
    def length(self) -> int:
        return sum(part.length for part in self.parts)


@dataclass(frozen=True)
class Chart:
    """Bars that picture a section's table. Only HTML draws them."""

    bars: Sequence[Bar]
    legend: str = ""


@dataclass(frozen=True)
class CaptionedImage:
    """A screenshot. HTML embeds it, and Markdown names it."""

    caption: str
    png: bytes


@dataclass(frozen=True)
class ShellCommand:
    """A command that a page offers to be copied, after a sentence on what it does."""

    purpose: str
    line: str


Block = Text | TextTable


@dataclass(frozen=True)
class Section:
    """Paragraphs and tables that belong together. The terminal puts an empty line between two sections."""

    blocks: Sequence[Block] = ()
    _: KW_ONLY
    title: str = ""
    titled_in_terminal: bool = True
    chart: Chart | None = None
    figures: Sequence[CaptionedImage] = ()
    commands: Sequence[ShellCommand] = ()
    folded: bool = False
    """Whether HTML shows it only on request. Markdown then leaves it out."""
    only: Medium | None = None

    def blocks_for(self, medium: Medium) -> list[Block]:
        """Return the blocks that this medium shows, without the tables that have no rows."""
        meant = [block for block in self.blocks if block.only in (None, medium)]
        return [block for block in meant if isinstance(block, Text) or block.rows]


def sections_for(medium: Medium, sections: Iterable[Section]) -> list[Section]:
    """Return the sections that are meant for this medium and have something to show in it."""
    shown = []
    for section in sections:
        has_extras = medium == "page" and bool(section.figures or section.commands)
        if section.only in (None, medium) and (section.blocks_for(medium) or has_extras):
            shown.append(section)
    return shown
