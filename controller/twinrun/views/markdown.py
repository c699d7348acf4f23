"""Renders a report as Markdown, as GitHub reads it."""

import re
from collections.abc import Iterable, Iterator

from twinrun.views.document import Report, left_out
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
_QUOTED_CODE = re.compile(r"(?<!`)`([^`]+)`(?!`)")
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
            yield f"**{_sentence(block.text)}**" if block.strong else _sentence(block.text)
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


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _table(grid: Grid) -> str:
    headings = [_text(column.heading) for column in grid.columns]
    alignments = ["--:" if column.kind == "number" else "---" for column in grid.columns]
    rows = [list(map(_cell, row, grid.columns)) for row in grid.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, alignments, *rows])


def _cell(text: str, column: TableColumn) -> str:
    """Return a table's cell. A cell cannot hold a line break, so each line of code becomes a span of its own."""
    if column.kind != "code":
        return _text(text)
    spans = [_code(line) for line in text.split("\n") if line]
    return ", ".join(spans).replace("|", "\\|")


def _sentence(text: str) -> str:
    """Return one of twinrun's sentences, in which a command or a key stands between backticks, with that as code."""
    pieces = _QUOTED_CODE.split(" ".join(plain(text).split()))
    # Splitting puts the code at the odd places, and the words around it at the even ones.
    return "".join(_code(piece) if place % 2 else _escaped(piece) for place, piece in enumerate(pieces))


def _text(text: str) -> str:
    """Return the text on one line, with a backslash before everything that would be markup."""
    return _escaped(" ".join(plain(text).split()))


def _escaped(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def _code(text: str) -> str:
    """Return the text as a code span."""
    text = " ".join(plain(text).splitlines())
    fence = _fence(text, 1)
    # Markdown drops one space from each end of a span, and a backtick at an end would join the fence.
    if text.strip() and (text[0] in "` " or text[-1] in "` "):
        text = f" {text} "
    return f"{fence}{text}{fence}"


def _fence(text: str, least: int) -> str:
    """Return a row of backticks that is longer than any in the text."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(least, longest + 1)
