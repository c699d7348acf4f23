"""The arguments of `twinrun diff`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.errors import UsageError
from twinrun.views.console import print_json

_LISTED, _FEW = 40, 10


def diff(
    a: Annotated[Path, typer.Argument(metavar="A", help="A capture or a file.")],
    b: Annotated[
        Path, typer.Argument(metavar="B", help="Another of the same kind, or an engine's trace (.jsonl).")
    ],
    limit: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help=f"The most differences to list. Default: {_LISTED}, or {_FEW} if events diverge or there is a score.",
        ),
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Bytes to pass over in walks, from `twinrun mask`.")
    ] = None,
    layouts: common.Layouts = None,
    start: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="INPUT", help="Score B against A, as files that were made from this one."
        ),
    ] = None,
    copied: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="Leaves that B only copies from the recording. They are scored apart."
        ),
    ] = None,
    site: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=CALLER", help="The original's caller for one of a trace's site names."),
    ] = None,
    hook: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A hook to compare with a trace. Default: those that the trace has."
        ),
    ] = None,
    json: common.Json = False,
) -> None:
    """Say where two captures or two files differ, or where an engine's trace leaves a capture."""
    import twinrun
    from twinrun.views import diff as view

    result = twinrun.diff(
        common.located(a),
        common.located(b),
        mask=mask,
        layouts=layouts,
        start=start,
        copied=copied or (),
        sites=_sites(site or []),
        hooks=hook or (),
    )
    usual = _FEW if result.details.get("first_divergence") or start else _LISTED
    if json:
        print_json(result.as_json())
    else:
        common.print_sections(view.for_terminal(result, usual if limit is None else limit))
    raise typer.Exit(result.exit_status)


def _sites(pairs: list[str]) -> dict[str, list[str]]:
    sites: dict[str, list[str]] = {}
    for pair in pairs:
        name, _, caller = pair.rpartition("=")
        if not name or not caller:
            raise UsageError(f"--site {pair} is not NAME=CALLER.", "Write it as --site combat=game+0x1234.")
        sites.setdefault(name, []).append(caller)
    return sites
