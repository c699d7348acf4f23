"""The arguments of `twinrun report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from twinrun.cli import common
from twinrun.views.console import print_json, say


def report(
    finding: Annotated[
        Path | None,
        typer.Argument(
            metavar="FINDING", help="The stored result, or one of its captures. Default: the newest."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The file to write, or - for standard output. Default: beside the finding.",
        ),
    ] = None,
    force: common.Force = False,
    format: Annotated[
        Literal["html", "markdown", "junit"] | None,
        typer.Option(help="Default: by the file's ending (.md, .xml), or else html."),
    ] = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Write the result of a check, hunt, sweep, trace or match as a page to share."""
    from twinrun.views import report as operation

    piped = common.is_piped(output, json=json)
    if finding and not finding.exists() and (captures / finding).exists():
        finding = captures / finding
    result = operation.report(finding, format=format or operation.format_for(output), captures=captures)
    if result.warning:
        say(result.warning, "yellow", stderr=True)
    path = result.write(output, force=force)
    if json:
        about = {"finding": result.finding, "format": result.format, "verdict": result.verdict}
        print_json({"report": path, **about, "warning": result.warning or None})
    elif not piped:
        say(path)
