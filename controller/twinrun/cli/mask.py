"""The arguments of `twinrun mask`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import beside_output, print_json


def mask(
    captures: Annotated[
        list[Path], typer.Argument(metavar="CAPTURE...", help="Runs with identical outputs.")
    ],
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the mask, to review and commit.")
    ] = None,
    force: common.Force = False,
    layouts: common.Layouts = None,
    json: common.Json = False,
) -> None:
    """Learn from runs that agree which recorded bytes are noise."""
    from twinrun.structures import learn_mask as operation
    from twinrun.views import mask as view

    piped = common.is_piped(write, json=json)
    result = operation.mask(
        [common.located(each) for each in captures], write=write, layouts=layouts, force=force
    )
    if json:
        print_json({**result.as_json(), "file": write})
    else:
        with beside_output(piped):
            common.print_sections(view.for_terminal(result, write, piped=piped))
    raise typer.Exit(result.exit_status)
