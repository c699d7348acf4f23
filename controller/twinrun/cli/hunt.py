"""The arguments of `twinrun hunt`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import beside_output, live_progress


def hunt(
    probe: common.ProbeFile,
    write: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where the pinned probe goes. Default: into the store."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    runs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="How many runs must agree to show that a value needs no pin. Default: 5 to 16, by their cost.",
        ),
    ] = None,
    settings: common.Settings = None,
    guest: common.GuestNames = None,
    jobs: common.Jobs = 1,
    cluster: common.Cluster = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Find what differs between processes, and the fewest pins that remove it."""
    from twinrun.hunting.hunt import hunt
    from twinrun.views.hunt import VIEW

    piped = common.is_piped(write, json=json)
    with live_progress() as progress:
        result = hunt(
            probe,
            write=write,
            force=force,
            runs=runs,
            variables=common.variables(settings),
            guest=guest or "local",
            jobs=jobs,
            cluster=cluster,
            captures=captures,
            progress=progress,
        )
    with beside_output(piped):
        common.present(result, lambda: VIEW.for_terminal(result), json=json)
    raise typer.Exit(result.exit_status)
