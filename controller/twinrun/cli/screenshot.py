"""The arguments of `twinrun screenshot`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import print_json, say


def screenshot(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A new PNG file, or - for standard output.")
    ] = Path("screenshot.png"),
    window: Annotated[
        str | None, typer.Option(metavar="TITLE", help="Only the inside of this window, as steps count it.")
    ] = None,
    force: common.Force = False,
    guest: common.GuestName = "local",
    json: common.Json = False,
) -> None:
    """Take a picture of a Windows guest's desktop, to read positions off."""
    from twinrun.diagnosing.screenshot import screenshot as take

    piped = common.is_piped(file, json=json)
    path = take(file, window=window, guest=guest, force=force)
    if json:
        print_json({"screenshot": str(path)})
    elif not piped:
        say(f"Wrote {path}.")
        if not window:
            say("For the positions that steps take, add --window TITLE.")
