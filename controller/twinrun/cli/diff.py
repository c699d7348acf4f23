from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.cli.commands import Layouts
from twinrun.cli.common import say
from twinrun.cli.views import print_differences

_LISTED, _FEW = 40, 10


def diff(
    a: Annotated[Path, typer.Argument(help="A capture or a file.")],
    b: Annotated[Path, typer.Argument(help="Another of the same kind.")],
    limit: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help=f"The most differences to list. Default: {_LISTED}, or {_FEW} if events diverge.",
        ),
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Bytes to pass over in walks, from `twinrun mask`.")
    ] = None,
    layouts: Layouts = None,
    json: common.Json = False,
) -> None:
    """Say where two captures, or two files, differ."""
    import twinrun

    result = twinrun.diff(a, b, mask=mask, layouts=layouts)
    if json:
        common.print_json(result.as_json())
    else:
        usual = _FEW if result.details.get("first_divergence") else _LISTED
        print_differences(result.differences, usual if limit is None else limit)
        for note in (*result.notes, *result.faults):
            say(note)
        equal = "Equal in what was compared." if result.partial else "Equal."
        say({0: equal, 1: "Different.", 3: "Inconclusive."}[result.exit_status], "bold")
    raise typer.Exit(result.exit_status)
