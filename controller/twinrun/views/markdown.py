"""Renders a report as Markdown, as GitHub reads it."""

import re
from collections.abc import Iterable, Iterator

from twinrun.views.document import Report, left_out
from twinrun.views.quoted_code import pieces
from twinrun.views.section import Grid, Section, TableColumn, Text
from twinrun.wording import plain

_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>|~&\#$@]           # These are markup anywhere.
    | (?<![^\W_])_ | _(?![^\W_])    # An underscore is, unless it is inside a word.
    | :(?=//) | (?<=www)\.          # GitHub would make a link of these.
    | ^[-+=]                        # These would start a list, or underline a heading.
    """,
    re.VERBOSE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])")


def render(report: Report) -> str:
    paragraphs = [
        f"## {_text(report.title)}: {_text(report.headline)}",
        _text(report.description),
        f"**{_sentence(report.reason)}**",
        _sentence(report.warning),
        _bullets(map(_sentence, report.limits)),
    ]
    if report.next_step:
        paragraphs.append(f"Next: {_sentence(report.next_step)}")
    for section in report.sections:
        if not section.folded:
            paragraphs += _section(section)
    paragraphs.append(_text(report.footer))
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"


def _section(section: Section) -> Iterator[str]:
    """Yield the section's paragraphs. Some may be empty."""
    yield f"### {_text(section.title)}"
    for block in section.blocks_for("page"):
        if isinstance(block, Text):
            yield _paragraph(block)
            continue
        grid = block.grid("page")
        yield _table(grid)
        if grid.left_out:
            yield left_out(grid.left_out)
    yield _bullets(_code(figure.caption) for figure in section.figures)
    for command in section.commands:
        fence = _fence(command.line, 3)
        yield _text(command.purpose)
        yield f"{fence}\n{plain(command.line)}\n{fence}"


def _paragraph(paragraph: Text) -> str:
    text = _sentence(paragraph.text)
    if paragraph.strong:
        text = f"**{text}**"
    if paragraph.code:
        text += f" {_code(paragraph.code)}"
    return text


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _table(grid: Grid) -> str:
    headings = [_text(column.heading) for column in grid.columns]
    alignments = ["--:" if column.kind == "number" else "---" for column in grid.columns]
    rows = [list(map(_cell, row, grid.columns)) for row in grid.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, alignments, *rows])


def _cell(text: str, column: TableColumn) -> str:
    """Return a table's cell. A cell cannot hold a line break, so each line of code becomes a span of its own."""
    if column.kind == "sentence":
        return _sentence(text, in_table=True)
    if column.kind != "code":
        return _text(text)
    return ", ".join(_code(line, in_table=True) for line in text.split("\n") if line)


def _sentence(text: str, *, in_table: bool = False) -> str:
    """Return one of twinrun's sentences, in which a command or a key stands between backticks, with that as code."""
    return "".join(
        _code(piece.text, in_table=in_table) if piece.is_code else _escaped(piece.text)
        for piece in pieces(" ".join(plain(text).split()))
    )


def _text(text: str) -> str:
    """Return the text on one line, with a backslash before everything that would be markup."""
    return _escaped(" ".join(plain(text).split()))


def _escaped(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def _code(text: str, *, in_table: bool = False) -> str:
    """Return the text as a code span."""
    text = " ".join(plain(text).splitlines())
    fence = _fence(text, 1)
    # Markdown drops one space from each end of a span, and a backtick at an end would join the fence.
    if text.strip() and (text[0] in "` " or text[-1] in "` "):
        text = f" {text} "
    if in_table:
        text = text.replace("|", "\\|")  # A bar ends a cell even inside a span.
    return f"{fence}{text}{fence}"


def _fence(text: str, least: int) -> str:
    """Return a row of backticks that is longer than any in the text."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(least, longest + 1)
