"""The arguments of `twinrun sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.errors import UsageError
from twinrun.views.console import live_progress

_INTERRUPTED = 130
"""The exit status after Ctrl-C."""
_MAX_LIST = 4 << 20


def sweep(
    probe: common.ProbeFile,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="How many seeds to run.")] = None,
    master_seed: Annotated[
        str | None,
        typer.Option(metavar="S", help="The number from which those seeds are derived. Default: 0."),
    ] = None,
    seed_list: Annotated[str | None, typer.Option(metavar="A,B,…", help="Run exactly these seeds.")] = None,
    seed_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run the seeds that this file lists.")
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,…", help="Take each seed with each value of a variable."),
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(metavar="N", help="How many runs repeat a seed. Default: enough, up to 12.")
    ] = None,
    per_process: Annotated[
        int, typer.Option(metavar="N", help="How many samples to take from each process, by reloading.")
    ] = 1,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Go on after a crash or a time-out.")
    ] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="Run the guest's reset command before each run.")
    ] = False,
    outage: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long to wait when every guest has failed.")
    ] = 120,
    settings: common.Settings = None,
    guest: common.GuestNames = None,
    jobs: common.Jobs = 1,
    cluster: common.Cluster = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Run the program with many pinned seeds, and count its outcomes.

    The same command resumes a sweep that was cut short.
    """
    from twinrun.sweeping.sweep import sweep as run_sweep
    from twinrun.views.sweep import VIEW

    given = [option for option in (seeds, seed_list, seed_file) if option is not None]
    if len(given) != 1:
        raise UsageError("Give one of --seeds, --seed-list and --seed-file.", "To start with: --seeds 20.")
    with live_progress() as progress:
        result = run_sweep(
            probe,
            _read_seed_file(given[0]) if isinstance(given[0], Path) else given[0],
            master_seed=master_seed,
            vary=_varied(vary or []),
            repeats=repeats,
            per_process=per_process,
            keep_going=keep_going,
            reset=reset,
            outage=outage,
            variables=common.variables(settings),
            guest=guest or "local",
            jobs=jobs,
            cluster=cluster,
            captures=captures,
            progress=progress,
        )
    common.present(result, lambda: VIEW.for_terminal(result), json=json)
    raise typer.Exit(_INTERRUPTED if result.interrupted else result.exit_status)


def _read_seed_file(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_LIST + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    if len(text) > _MAX_LIST:
        raise UsageError(f"{path} is too long for a list of seeds.", "Check that it is the file you meant.")
    return text


def _varied(options: list[str]) -> dict[str, list[str]]:
    """Return the values of `--vary` by their variable."""
    varied: dict[str, list[str]] = {}
    for option in options:
        name, _, values = option.partition("=")
        if not values:
            raise UsageError(f"--vary {option} has no values.", f"Write --vary {name}=A,B,C.")
        varied.setdefault(name, []).extend(value.strip() for value in values.split(","))
    return varied
