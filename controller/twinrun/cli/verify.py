"""The arguments of `twinrun verify`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import print_json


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
    from twinrun.views import verify as view

    problems = {}
    for named in map(common.located, captures or [common.STORE]):
        for folder in Store(named).captures() or [named]:
            problems[str(folder)] = twinrun.verify(folder)
    whole = not any(problems.values())
    if json:
        print_json({"whole": whole, "problems": problems})
    else:
        common.print_sections(view.for_terminal(problems))
    raise typer.Exit(0 if whole else 1)
