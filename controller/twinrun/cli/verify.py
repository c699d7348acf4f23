from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.cli.common import say


def verify(
    captures: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[CAPTURE]...", help="Captures' folders, or stores. Default: the store `captures`."
        ),
    ] = None,
    json: common.Json = False,
) -> None:
    """Check captures against their hashes."""
    import twinrun
    from twinrun.captures.store import Store

    folders = [each for named in captures or [common.STORE] for each in Store(named).captures() or [named]]
    found = {str(folder): twinrun.verify(folder) for folder in folders}
    whole = not any(found.values())
    if json:
        common.print_json({"whole": whole, "problems": found})
    else:
        for folder, problems in found.items():
            say(f"{folder}: {'; '.join(problems) or 'whole'}")
    raise typer.Exit(0 if whole else 1)
