from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinrun.cli import common
from twinrun.cli.common import print_table, say
from twinrun.cli.views import conclude, print_predictions, print_report_hint, prose
from twinrun.errors import UsageError
from twinrun.wording import count, short

if TYPE_CHECKING:
    from twinrun.sweeping.result import SweepResult

_ROWS = 20
_MAX_LIST = 4 << 20


def sweep(
    probe: common.ProbeFile,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="How many seeds to derive.")] = None,
    master_seed: Annotated[
        str | None, typer.Option(metavar="S", help="What they derive from. Default: 0.")
    ] = None,
    seed_list: Annotated[str | None, typer.Option(metavar="A,B,…", help="The seeds themselves.")] = None,
    seed_file: Annotated[Path | None, typer.Option(metavar="FILE", help="The same, from a file.")] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,…", help="Take each seed with each value of a variable."),
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(metavar="N", help="How many runs repeat a seed. Default: enough, up to 12.")
    ] = None,
    per_process: Annotated[
        int, typer.Option(metavar="N", help="Samples from each process, by reloading.")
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
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    settings: common.Settings = None,
    guest: common.GuestNames = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Take many pinned samples across the guests, and give the outcome set. The same command resumes."""
    from twinrun.sweeping.sweep import sweep as run_sweep

    given = [each for each in (seeds, seed_list, seed_file) if each is not None]
    if len(given) != 1:
        raise UsageError("Give one of --seeds, --seed-list and --seed-file.", "To start with: --seeds 20.")
    with common.live_progress() as progress:
        result = run_sweep(
            probe,
            _read(given[0]) if isinstance(given[0], Path) else given[0],
            master_seed=master_seed,
            vary=_varied(vary or []),
            repeats=repeats,
            per_process=per_process,
            keep_going=keep_going,
            reset=reset,
            outage=outage,
            cluster=cluster,
            variables=common.variables(settings),
            guest=guest or "local",
            captures=captures,
            progress=progress,
        )
    conclude(result, _print, json=json, status=130 if result.interrupted else None)


def _read(path: Path) -> str:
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
    varied: dict[str, list[str]] = {}
    for option in options:
        name, _, values = option.partition("=")
        if not values:
            raise UsageError(f"--vary {option} has no values.", f"Write --vary {name}=A,B,C.")
        varied.setdefault(name, []).extend(each.strip() for each in values.split(","))
    return varied


def _print(result: "SweepResult") -> None:
    from twinrun.verdicts.judgement import EXIT_STATUS

    if result.outcomes:
        _print_outcomes(result)
    tally = result.tally
    samples = count(
        sum(each.count for each in result.outcomes), "reloaded sample" if result.per_process > 1 else "sample"
    )
    crashed = sum(each.crash is not None for each in tally.samples)
    say(
        f"{count(len(result.outcomes), 'outcome')} in {samples}"
        + f", and {crashed} crashed" * bool(crashed)
        + "."
    )
    prose(
        f"{result.verdict}: {result.reason}",
        common.STATUS_STYLES[EXIT_STATUS[result.verdict]],
        gap=True,
    )
    for note in result.notes:
        prose(note)
    print_predictions(result.predictions)
    for name in result.judgement.differing:
        say(f"Differs: {result.store / name}")
    prose(f"Next: {result.next_step}", gap=bool(result.predictions))
    print_report_hint(result.finding)


def _print_outcomes(result: "SweepResult") -> None:
    from twinrun.sweeping.outcome_set import label

    outside = set(result.declared.outside if result.declared else ())
    shown = sorted(result.outcomes, key=lambda each: label(each.value) not in outside)[:_ROWS]
    varied = bool(shown[0].first.point.setting)
    rows: list[list[object]] = []
    for each in sorted(shown, key=lambda each: -each.count):
        text = label(each.value)
        settings = ", ".join(
            f"{' '.join(map('='.join, one))}: {number}" for one, number in each.settings.items()
        )
        rows.append(
            [
                (short(text) if isinstance(each.value, dict) else text[:16])
                + "  (not declared)" * (text in outside),
                each.count,
                *[settings] * varied,
                str(each.first.point).removeprefix("seed ") + f", reload {each.reload}" * bool(each.reload),
                {None: "not tried", True: "yes", False: "NO"}[each.reproduced],
            ]
        )
    print_table(["outcome", "count", *["by setting"] * varied, "seed", "reproduced"], rows)
    if len(result.outcomes) > _ROWS:
        say(f"... and {len(result.outcomes) - _ROWS:,} more, which --json lists.")
