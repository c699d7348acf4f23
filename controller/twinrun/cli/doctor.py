"""The arguments of `twinrun doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import live_progress, print_json


def doctor(
    probe: Annotated[
        Path | None, typer.Argument(metavar="[PROBE]", help="Without one, the stand-in tests the guest.")
    ] = None,
    settings: common.Settings = None,
    guest: common.GuestName = "local",
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write a file for a bug report, with no secrets in it."),
    ] = None,
    force: common.Force = False,
    json: common.Json = False,
) -> None:
    """Check a guest or a probe, and say how to fix what fails."""
    from twinrun.diagnosing.doctor import doctor as examine
    from twinrun.guests import registry
    from twinrun.views import doctor as view

    # `doctor NAME` is taken to mean `doctor --guest NAME`.
    if probe and not probe.exists() and str(probe) in (known.name for known in registry.guests()):
        guest, probe = str(probe), None
    with live_progress() as progress:
        diagnosis = examine(
            probe,
            variables=common.variables(settings),
            guest=guest,
            report=report,
            force=force,
            progress=progress,
        )
    if json:
        print_json(diagnosis.as_json())
    else:
        common.print_sections(view.for_terminal(diagnosis, probe))
    raise typer.Exit(0 if diagnosis.healthy else 1)
