"""The arguments of `twinrun run`."""

from typing import Annotated, Literal

import typer

from twinrun.cli import common
from twinrun.views.console import live_progress, print_json


def run(
    probe: common.ProbeFile,
    arm: Annotated[
        Literal["bare", "log", "pin"] | None,
        typer.Option(
            help="Without hooks, with hooks, or with hooks and pins. Default: log, or pin when values are given."
        ),
    ] = None,
    seeds: common.Seeds = None,
    pin_from: common.PinFrom = None,
    settings: common.Settings = None,
    guest: common.GuestName = "local",
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Run a probe in one fresh process, and keep the capture."""
    import twinrun
    from twinrun.views import run as view

    with live_progress() as progress:
        result = twinrun.run(
            probe,
            arm=arm,
            seeds=seeds or (),
            pin_from=pin_from and common.located(pin_from, captures),
            variables=common.variables(settings),
            guest=guest,
            captures=captures,
            progress=progress,
        )
    if json:
        print_json(result.as_json())
    else:
        common.print_sections(view.for_terminal(result, pin_from))
    raise typer.Exit(result.exit_status)
