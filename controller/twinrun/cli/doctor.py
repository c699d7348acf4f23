from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.cli.common import say


def doctor(
    probe: Annotated[
        Path | None, typer.Argument(metavar="[PROBE]", help="Without one, the stand-in tests the guest.")
    ] = None,
    settings: common.Settings = None,
    guest: common.GuestName = "local",
    json: common.Json = False,
) -> None:
    """Check a guest or a probe, and say how to fix what fails."""
    from twinrun.diagnosing.doctor import doctor as examine
    from twinrun.guests import registry

    if probe and not probe.exists() and str(probe) in (each.name for each in registry.guests()):
        guest, probe = str(probe), None
    with common.live_progress() as progress:
        diagnosis = examine(probe, variables=common.variables(settings), guest=guest, progress=progress)
    if json:
        common.print_json(diagnosis.as_json())
    else:
        for item in diagnosis.items:
            say(
                f"{'FAIL' if item.fix else 'ok':4}  {item.name}: {item.found}",
                "bold red" if item.fix else None,
            )
            if item.fix:
                say(f"      {item.fix}")
        if diagnosis.healthy:
            say(f"\n{f'{probe} is ready to run on ' if probe else 'All is well on '}{guest}.", "bold")
    raise typer.Exit(0 if diagnosis.healthy else 1)
