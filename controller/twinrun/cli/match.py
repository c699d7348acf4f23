"""The arguments of `twinrun match`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import live_progress


def match(
    probe: common.ProbeFile,
    samples: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[CAPTURE]...", help="The original's runs. Default: all that the store has."),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="How many samples to match. The original is run for those that are missing."
        ),
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A stored score. Fail only on what has got worse.")
    ] = None,
    save_score: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Store the score in this file, for --baseline.")
    ] = None,
    hooks: Annotated[
        list[str] | None,
        typer.Option("--hook", metavar="NAME", help="A hook to compare even if the trace has no line of it."),
    ] = None,
    force: common.Force = False,
    keep_in: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Leave the engine's folders there, to debug in.")
    ] = None,
    cores: Annotated[
        int | None, typer.Option(metavar="N", help="How many runs of the engine at once. Default: all cores.")
    ] = None,
    settings: common.Settings = None,
    guest: common.GuestNames = None,
    jobs: common.Jobs = 1,
    cluster: common.Cluster = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Run your engine on samples of the original, and say where it departs."""
    import twinrun
    from twinrun.views.match import VIEW

    if common.is_piped(save_score, json=json):
        raise typer.BadParameter("name a file, or use --json.", param_hint="--save-score")
    # The engine's processes are in sessions of their own, so only twinrun can end them when a CI job is cancelled.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with live_progress() as progress:
        result = twinrun.match(
            probe,
            [common.located(each, captures) for each in samples or ()],
            seeds=seeds,
            baseline=baseline,
            save_score=save_score,
            hooks=hooks or (),
            force=force,
            keep_in=keep_in,
            cores=cores,
            variables=common.variables(settings),
            guest=guest or "local",
            jobs=jobs,
            cluster=cluster,
            captures=captures,
            progress=progress,
        )
    common.present(result, lambda: VIEW.for_terminal(result), json=json)
    raise typer.Exit(result.exit_status)
