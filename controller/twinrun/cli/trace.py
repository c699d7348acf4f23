"""The arguments of `twinrun trace`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import live_progress


def trace(
    probe: common.ProbeFile,
    within: Annotated[
        str | None,
        typer.Option(metavar="HOOK", help="Trace only this hook's calls. The rest runs at full speed."),
    ] = None,
    versus: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="Compare the probe as it is with this setting of a variable."
        ),
    ] = None,
    module: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A library of the system to trace as the program's own."),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many runs to trace. Default: 8 to 24, until the answer is sure."),
    ] = None,
    write: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Where the probe that hooks the place goes. Default: into the store."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    drcov: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write both sides' coverage there, for a disassembler.")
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
    """Find the first branch or value at which runs part, with no hook written."""
    import twinrun
    from twinrun.views.trace import VIEW

    with live_progress() as progress:
        result = twinrun.trace(
            probe,
            within=within,
            versus=common.variables(versus, "--versus"),
            modules=module or (),
            runs=runs,
            write=write,
            force=force,
            drcov=drcov,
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
