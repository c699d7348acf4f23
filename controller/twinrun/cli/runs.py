from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from twinrun.cli import common
from twinrun.cli.common import say

if TYPE_CHECKING:
    from twinrun.captures.stored_runs import StoredRun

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

    most = limit if json else (limit or _SHOWN) + 1
    found = stored(
        captures, probe=probe, arm=arm, guest=guest, output=output, since=since, faulty=faulty, limit=most
    )
    if json:
        common.print_json({"runs": [each.as_json() for each in found]})
        return
    if not found:
        say(f"No run in {captures} matches.")
        return
    rows = [("capture", "guest", "outputs"), *map(_row, found[: limit or _SHOWN])]
    # A table would fold the names, which are there to be copied.
    names, guests = (max(len(row[column]) for row in rows) for column in (0, 1))
    for number, (name, where, outputs) in enumerate(rows):
        say(f"{name:{names}}  {where:{guests}}  {outputs}", None if number else "bold")
    if len(found) == most:
        say("There are older ones: use --limit.")


def _row(run: "StoredRun") -> tuple[str, str, str]:
    from twinrun.views.results import hashes

    if not run.capture:
        return run.folder.name, "", run.faults[0]
    outputs = f"inconclusive: {run.faults[0]}" if run.faults else hashes(run.capture)
    return run.folder.name, run.capture.request.guest, outputs
