from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinrun.cli import common
from twinrun.cli.common import print_table, say
from twinrun.cli.show import print_last_words
from twinrun.cli.views import conclude, print_differences, print_report_hint, prose
from twinrun.wording import count

if TYPE_CHECKING:
    from twinrun.hunting.result import HuntResult, Input

_DIFFERENCES = 6


def hunt(
    probe: common.ProbeFile,
    write: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where the pinned probe goes. Default: into the store."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    runs: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="How many must agree to rule an input out. Default: 5 to 16, by their cost."
        ),
    ] = None,
    settings: common.Settings = None,
    guest: common.GuestName = "local",
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Find what differs between processes, and the fewest pins that remove it."""
    from twinrun.hunting.hunt import hunt

    piped = common.is_piped(write, json=json)
    with common.live_progress() as progress:
        result = hunt(
            probe,
            write=write,
            force=force,
            runs=runs,
            variables=common.variables(settings),
            guest=guest,
            captures=captures,
            progress=progress,
        )
    with common.beside_output(piped):
        conclude(result, _print, json=json)


def _print(result: "HuntResult") -> None:
    _print_inputs("What differs between processes:", result.inputs)
    _print_inputs("Also pinned, as they would differ on another day or a slower machine:", result.latent)
    if result.differences:
        say("What still differs:")
        print_differences(result.differences, _DIFFERENCES)
        say()
    if result.covered:
        prose(f"The pinned seed is made of: {', '.join(map(str, result.covered))}.")
    if result.ruled_out:
        callers = Counter(each.name for each in result.ruled_out)
        listing = ", ".join(name + f" ({number} callers)" * (number > 1) for name, number in callers.items())
        idle = "Need no pin once that is pinned" if result.inputs else "Ruled out"
        prose(f"{'Pinned, and not enough' if result.remains else idle}: {listing}.")
    for each in result.not_pinned:
        prose(f"Not pinned: {each}: {each.why}.")
    if result.remains:
        say("What remains:" + "".join(f"\n  - {each}" for each in result.remains))
    for note in result.notes:
        prose(note)
    prose(f"{result.verdict}: {result.reason}", common.STATUS_STYLES[result.exit_status], gap=True)
    if result.verdict == "inconclusive":
        print_last_words(result.captures[-1])
    say(
        f"{count(result.runs, 'run')} in {result.seconds:g} s."
        + f" Wrote {result.written}" * bool(result.written)
    )
    print_report_hint(result.finding)
    prose(result.next_step, lead="Next: ")


def _print_inputs(heading: str, inputs: tuple["Input", ...]) -> None:
    if inputs:
        say(heading)
        rows: list[list[object]] = [[each, each.kind, each.calls, each.where] for each in inputs]
        print_table(["input", "kind", "calls", "moves"], rows)
        say()
