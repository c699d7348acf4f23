from typing import TYPE_CHECKING, Annotated, Literal

import typer

from twinrun.cli import common
from twinrun.cli.common import say
from twinrun.cli.show import print_summary
from twinrun.cli.views import print_predictions

if TYPE_CHECKING:
    from twinrun.running.run import RunResult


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
        _print_next(result)
    raise typer.Exit(result.exit_status)


def _print_next(result: "RunResult") -> None:
    request = result.capture.request
    hooks = request.instrument["hooks"] if request.instrument else []
    say()
    if request.arm == "log" and any(hook["pin"] for hook in hooks):
        say("The probe's pins were not applied: that takes --arm pin, --seeds or --pin-from.")
    if not result.faults:
        say("One run proves nothing; `twinrun check` takes twins.")
    verb = "ledger" if hooks and not result.faults and "generators" in request.probe.declares else "show"
    say(f"Next: twinrun {verb} {result.capture.folder}")
