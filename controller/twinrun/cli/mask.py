from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinrun.cli import common
from twinrun.cli.commands import Layouts
from twinrun.cli.common import print_table, say
from twinrun.cli.views import print_differences
from twinrun.wording import count

if TYPE_CHECKING:
    from twinrun.structures.learn_mask import MaskResult

_LISTED = 40
_LIKELY = 0.01


def mask(
    captures: Annotated[
        list[Path], typer.Argument(metavar="CAPTURE...", help="Runs with identical outputs.")
    ],
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the mask, to review and commit.")
    ] = None,
    force: common.Force = False,
    layouts: Layouts = None,
    json: common.Json = False,
) -> None:
    """Learn from runs that agree which recorded bytes are noise."""
    from twinrun.structures import learn_mask as operation

    piped = common.is_piped(write, json=json)
    result = operation.mask(captures, write=write, layouts=layouts, force=force)
    if json:
        common.print_json({**result.as_json(), "file": write})
    else:
        with common.beside_output(piped):
            _print(result)
        if not write:
            say("Keep it with --write FILE.")
        elif not piped:
            say(f"Wrote {write}. Review it, then use it with `twinrun diff --mask`.")
    raise typer.Exit(result.exit_status)


def _print(result: "MaskResult") -> None:
    from twinrun.structures.masks import spelled
    from twinrun.structures.walk_settings import settings_text

    say(f"{count(len(result.captures), 'run')} with identical outputs ({settings_text(result.captures[0])}).")
    rows: list[list[object]] = [
        [place, ", ".join(map(spelled, runs)), result.meanings[place]] for place, runs in result.mask.items()
    ]
    if rows:
        print_table(["in", "bytes that vary", "what they are"], rows)
    else:
        say("No byte needs a mask.")
    if result.expected_misses >= _LIKELY:
        say(
            f"Garbage matches by chance one time in 256: expect {result.expected_misses:.2f} bytes that no layout "
            "describes to have been missed. Each further run makes that 256 times rarer."
        )
    if result.unmasked:
        say("These fields vary although the outputs agree, and are not masked:", "bold yellow")
        print_differences(result.unmasked, _LISTED)
        say("If one means nothing, give it `noise: true` or a `when` in its layout.")
