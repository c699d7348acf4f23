from typing import Annotated, Literal

import typer

from twinrun.cli import common
from twinrun.cli.common import say
from twinrun.cli.show import print_summary
from twinrun.cli.views import print_predictions


def run(
    probe: common.ProbeFile,
    arm: Annotated[
        Literal["bare", "log", "pin"] | None, typer.Option(help="Default: log, or pin when values are given.")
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

    with common.live_progress() as progress:
        result = twinrun.run(
            probe,
            arm=arm,
            seeds=seeds or (),
            pin_from=pin_from,
            variables=common.variables(settings),
            guest=guest,
            captures=captures,
            progress=progress,
        )
    if json:
        common.print_json(result.as_json())
    else:
        print_summary(result.capture)
        if result.reproduced is not None:
            say(
                f"The outputs {'are those of' if result.reproduced else 'differ from those of'} {pin_from}.",
                "bold",
            )
        print_predictions(result.predictions)
        say("\nOne run proves nothing; `twinrun check` takes twins.")
        say(f"Next: twinrun show {result.capture.folder}")
    raise typer.Exit(result.exit_status)
