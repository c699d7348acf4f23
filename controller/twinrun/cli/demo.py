"""The arguments of `twinrun demo`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import live_progress, say


def demo(
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to put the stand-in and its probe.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace files in DIR, even if they may hold your own work.")
    ] = False,
    guest: common.GuestName = "local",
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """See twinrun at work on a small game that comes with it."""
    import twinrun
    from twinrun.standin.demo import lay_stand_in, target_for
    from twinrun.views import demo as view

    say(view.STORY, stderr=json)
    with live_progress() as progress:
        progress("building the stand-in (slow only the first time)")
        probe = lay_stand_in(folder or captures / "stand-in", target_for(guest), force=force)
        result = twinrun.check(probe, guest=guest, captures=captures, progress=progress)
    common.present(result, lambda: view.for_terminal(result, probe), json=json)
    raise typer.Exit(result.exit_status)
