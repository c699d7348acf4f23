"""Renders sections in the terminal."""

import io
import textwrap
from collections.abc import Iterable

import rich.table
import rich.text
from rich.console import Console

from twinrun.views.console import console
from twinrun.views.section import Grid, Section, SidesTable, Text, TextTable, Tone, sections_for
from twinrun.wording import plain, short

_STYLES: dict[Tone, str] = {
    "plain": "",
    "faint": "dim",
    "good": "green",
    "unsure": "yellow",
    "bad": "red",
}
_NARROWEST_SIDE = 24
_WIDEST_ROW = 120
_SIDE_MARGIN = 5


def print_sections(sections: Iterable[Section], *, stderr: bool = False) -> None:
    """Print the sections that are meant for the terminal, with an empty line between them."""
    _print_on(console(stderr=stderr), sections)


def as_text(sections: Iterable[Section]) -> str:
    """Return what a log would get for these sections."""
    text = io.StringIO()
    _print_on(
        Console(file=text, markup=False, emoji=False, highlight=False, width=_WIDEST_ROW, color_system=None),
        sections,
    )
    return text.getvalue()


def _print_on(screen: Console, sections: Iterable[Section]) -> None:
    for number, section in enumerate(sections_for("terminal", sections)):
        if number > 0:
            screen.print()
        if section.title and section.titled_in_terminal:
            _print_text(screen, Text(f"{section.title}:", strong=True, wrap=True))
        for block in section.blocks_for("terminal"):
            if isinstance(block, Text):
                _print_text(screen, block)
            else:
                _print_table(screen, block)


def _print_text(screen: Console, paragraph: Text) -> None:
    """Print a paragraph.

    A log gets each paragraph as one line. A terminal gets whole words, so that a capture's name stays whole.
    """
    text = plain(paragraph.text + paragraph.code)
    lines = [paragraph.lead + text]
    if paragraph.wrap and screen.is_terminal:
        lines = textwrap.wrap(
            text,
            screen.width,
            initial_indent=paragraph.lead,
            subsequent_indent=" " * len(paragraph.lead),
            break_long_words=False,
            break_on_hyphens=False,
        )
    style = _STYLES[paragraph.tone]
    if paragraph.strong:
        style = f"bold {style}"
    screen.print("\n".join(lines), style=style.strip() or None, soft_wrap=True)


def _print_table(screen: Console, table: TextTable) -> None:
    grid = table.grid("terminal")
    if isinstance(table, SidesTable):
        rows = [_on_one_line(*row, width=min(screen.width, _WIDEST_ROW)) for row in grid.rows]
        grid = Grid(grid.columns, rows, grid.left_out)
    if grid.rows:
        _print_grid(screen, grid, table.indent)
    if grid.left_out:
        _print_text(screen, Text(f"... and {grid.left_out:,} more{table.rest}.", lead=table.indent))


def _print_grid(screen: Console, grid: Grid, indent: str) -> None:
    drawn = rich.table.Table(box=None, pad_edge=False)
    for column in grid.columns:
        drawn.add_column(plain(column.heading), overflow="fold")
    for row in grid.rows:
        drawn.add_row(*map(plain, row))
    options = screen.options.update(width=screen.width - len(indent))
    for segments in screen.render_lines(drawn, options, pad=False):
        line = rich.text.Text.assemble(indent, *((segment.text, segment.style or "") for segment in segments))
        line.rstrip()  # Rich pads the last column.
        screen.print(line, soft_wrap=True)


def _on_one_line(place: str, a: str, b: str, *, width: int) -> list[str]:
    """Cut both sides so that the row fits the width, and still shows where they part."""
    from twinrun.formats.align import common_run

    room = max((width - len(place)) // 2 - _SIDE_MARGIN, _NARROWEST_SIDE)
    if max(len(a), len(b)) <= room:
        return [place, a, b]
    context = room // 3
    start = common_run(a, b, 0, 0) - context
    if start > context:
        a, b = f"...{a[start:]}", f"...{b[start:]}"
    return [place, short(a, room), short(b, room)]
