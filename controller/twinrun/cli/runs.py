"""The arguments of `twinrun runs`."""

from datetime import datetime
from typing import Annotated, Literal

import typer

from twinrun.cli import common
from twinrun.views.console import print_json

_SHOWN = 20


def runs(
    probe: Annotated[str | None, typer.Option(metavar="NAME", help="Only this probe's runs.")] = None,
    arm: Annotated[Literal["bare", "log", "pin"] | None, typer.Option(help="Only this arm's.")] = None,
    guest: Annotated[str | None, typer.Option(metavar="NAME", help="Only this guest's.")] = None,
    output: Annotated[
        str | None, typer.Option(metavar="HASH", help="Only those with an output whose SHA-256 starts so.")
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(
            metavar="TIME", formats=["%Y-%m-%d", "%Y-%m-%dT%H:%M"], help="Such as 2026-03-01T18:30, in UTC."
        ),
    ] = None,
    faulty: Annotated[bool, typer.Option("--faulty", help="Only those that cannot be evidence.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"The most to list. Default: {_SHOWN}, or all with --json."),
    ] = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """List the stored runs, newest first."""
    from twinrun.captures.stored_runs import runs as stored
    from twinrun.views import runs as view

    shown = limit or _SHOWN
    # The terminal asks for one more, to learn whether there are older ones.
    most = limit if json else shown + 1
    found = stored(
        captures, probe=probe, arm=arm, guest=guest, output=output, since=since, faulty=faulty, limit=most
    )
    if json:
        print_json({"runs": [run.as_json() for run in found]})
    else:
        common.print_sections(view.for_terminal(found, captures, shown))
