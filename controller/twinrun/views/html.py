"""Renders a report as one page that needs no other file."""

from base64 import b64encode
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from twinrun.views.document import Report, left_out
from twinrun.views.quoted_code import pieces
from twinrun.views.section import Bar, Text
from twinrun.wording import plain


@dataclass(frozen=True)
class _Rectangle:
    """One part of a bar. It is measured in percent, so that the bars shrink with the page and their text does not."""

    x: str
    width: str
    colour: str


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("twinrun.views", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else plain(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html.j2").render(
        report=report,
        left_out=left_out,
        pieces=pieces,
        rectangles=_rectangles,
        is_text=lambda block: isinstance(block, Text),
        base64=lambda content: b64encode(content).decode(),
    )


def _rectangles(bar: Bar, longest: int) -> list[_Rectangle]:
    rectangles = []
    start = 0
    for part in bar.parts:
        rectangles.append(_Rectangle(f"{start / longest:.3%}", f"{part.length / longest:.3%}", part.colour))
        start += part.length
    return rectangles
