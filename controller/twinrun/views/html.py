"""One page that needs no other file."""

from base64 import b64encode
from itertools import accumulate

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from twinrun.views.document import Bar, Report
from twinrun.views.phrases import headline, left_out
from twinrun.wording import plain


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
        headline=headline(report.verdict, report.falsified),
        left_out=left_out,
        blocks=_blocks,
        base64=lambda content: b64encode(content).decode(),
    )


def _blocks(bar: Bar, longest: int) -> list[tuple[str, str, str]]:
    """Where each part starts, its width and its tone. In percent, so that the bars shrink and their text does not."""
    starts = accumulate((length for length, _ in bar.parts), initial=0)
    return [
        (f"{start / longest:.3%}", f"{length / longest:.3%}", tone)
        for start, (length, tone) in zip(starts, bar.parts, strict=False)
    ]
