"""Markdown as GitHub reads it, for a file of findings."""

import re
from collections.abc import Iterator

from twinrun.views.document import Report, Section, Table
from twinrun.views.phrases import headline, left_out
from twinrun.wording import plain

_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])")


def render(report: Report) -> str:
    blocks = [
        f"## {_text(report.title)}: {_text(headline(report.verdict, report.falsified))}",
        _text(report.description),
        f"**{_text(report.reason)}**",
        _text(report.warning),
        "\n".join(f"- {_text(limit)}" for limit in report.limits),
        report.next_step and f"Next: {_text(report.next_step)}",
        *(block for section in report.sections if not section.folded for block in _section(section)),
        _text(report.footer),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _section(section: Section) -> Iterator[str]:
    yield f"### {_text(section.title)}"
    yield from map(_text, section.lines)
    if section.table:
        yield _table(section.table)
        yield left_out(section.table.left_out) if section.table.left_out else ""
    yield "\n".join(f"- {_code(picture.caption)}" for picture in section.pictures)
    for purpose, command in section.commands:
        fence = _fence(command, 3)
        yield f"{_text(purpose)}\n\n{fence}\n{plain(command)}\n{fence}"


def _table(table: Table) -> str:
    def cell(text: str, kind: str) -> str:
        if kind == "code":
            return ", ".join(map(_code, filter(None, text.split("\n")))).replace("|", "\\|")
        return _text(text)

    kinds = [column.kind for column in table.columns]
    rows = [
        [_text(column.heading) for column in table.columns],
        ["--:" if kind == "number" else "---" for kind in kinds],
        *(list(map(cell, row, kinds)) for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _text(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(plain(text).split()))
    return _NUMBERED.sub(r"\1\\\2", escaped)


def _code(text: str) -> str:
    text = " ".join(plain(text).splitlines())
    pad = " " * (bool(text.strip()) and (text[0] in "` " or text[-1] in "` "))
    return f"{_fence(text, 1)}{pad}{text}{pad}{_fence(text, 1)}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
