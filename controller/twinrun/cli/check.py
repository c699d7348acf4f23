"""The arguments of `twinrun check`."""

from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import live_progress


def check(
    probe: common.ProbeFile,
    runs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The fewest runs in each arm. Default: enough for 6 to agree.",
        ),
    ] = None,
    seeds: common.Seeds = None,
    pin_from: common.PinFrom = None,
    settings: common.Settings = None,
    guest: common.GuestNames = None,
    jobs: common.Jobs = 1,
    cluster: common.Cluster = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Run the program several times, with and without hooks and pins, and say whether the runs agree."""
    import twinrun
    from twinrun.views.check import VIEW

    with live_progress() as progress:
        result = twinrun.check(
            probe,
            runs=runs,
            seeds=seeds or (),
            pin_from=pin_from and common.located(pin_from, captures),
            variables=common.variables(settings),
            guest=guest or "local",
            jobs=jobs,
            cluster=cluster,
            captures=captures,
            progress=progress,
        )
    common.present(result, lambda: VIEW.for_terminal(result), json=json)
    raise typer.Exit(result.exit_status)
