from typing import TYPE_CHECKING, Annotated

import typer

from twinrun.cli import common
from twinrun.cli.common import console, say, table
from twinrun.cli.show import print_last_words
from twinrun.cli.views import count, print_differences, short

if TYPE_CHECKING:
    from twinrun.captures.capture import Capture
    from twinrun.operations.check_result import CheckResult, Confidence

_SEEDS, _RESULTS, _DIFFERENCES = 5, 4, 6
_COLOURS = {0: "bold green", 1: "bold red", 3: "bold yellow"}


def check(
    probe: common.ProbeFile,
    runs: Annotated[
        int | None, typer.Option(metavar="N", help="The least for each arm. Default: 2 to 10, by their cost.")
    ] = None,
    seeds: common.Seeds = None,
    pin_from: common.PinFrom = None,
    settings: common.Settings = None,
    guest: common.GuestNames = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Run a probe bare, logged and pinned, and give the verdict."""
    import twinrun

    with common.live_progress() as progress:
        result = twinrun.check(
            probe,
            runs=runs,
            seeds=seeds or (),
            pin_from=pin_from,
            variables=common.variables(settings),
            guest=guest or "local",
            captures=captures,
            progress=progress,
        )
    if json:
        common.print_json(result.as_json())
    else:
        print_check(result)
    raise typer.Exit(result.exit_status)


def print_check(result: "CheckResult") -> None:
    console().print(table(["arm", "runs", "seeds", "outputs"], _rows(result.captures)))
    if result.differences:
        same = {None: "", True: ", the same places each time", False: ", not the same places each time"}
        say(f"\nWhere two runs differ{same[result.same_places]}:")
        print_differences(result.differences, _DIFFERENCES)
    say(f"\n{result.verdict}: {result.judgement.reason}", _COLOURS[result.exit_status])
    if result.verdict == "inconclusive" and not result.judgement.wants:
        print_last_words(result.captures[-1])
    if result.confidence:
        say(_trust(result.confidence))
    for note in result.notes:
        say(note)
    say(f"Next: {result.judgement.next_step}")
    shown = [
        each for each in result.captures if each.folder.name in result.judgement.agreeing
    ] or result.captures
    say(f"Capture: {shown[-1].folder} ({count(len(result.captures), 'run')} in all)")


def _rows(captures: tuple["Capture", ...]) -> list[list[object]]:
    from twinrun.operations.show import first_seeds

    arms: dict[tuple[bool, str], dict[str, list[Capture]]] = {}
    for each in captures:
        arms.setdefault((each.manifest["role"] == "control", each.arm), {}).setdefault(
            each.result, []
        ).append(each)
    rows: list[list[object]] = []
    for (control, arm), groups in sorted(arms.items()):
        label = f"{'control ' * control}{arm}"
        for first, *twins in list(groups.values())[:_RESULTS]:
            seeds = [first_seeds(each, _SEEDS + 1) for each in (first, *twins[-1:])]
            shown = " ".join(map(short, seeds[0][:_SEEDS])) + " ..." * (len(seeds[0]) > _SEEDS)
            hashes = [digest["sha256"][:12] for digest in first.outputs.values()]
            outputs = " ".join(hashes[:3]) + f" ... ({first.result[:12]} together)" * (len(hashes) > 3)
            rows.append([label, 1 + len(twins), shown if seeds[0] == seeds[-1] else "(differ)", outputs])
            label = ""
        if rest := list(groups.values())[_RESULTS:]:
            rows.append(["", sum(map(len, rest)), "", f"{len(rest)} more results"])
    return rows


def _odds(chance: float) -> str:
    return f"1 time in {1 / chance:,.0f}" if chance > 1e-9 else "less than 1 time in a billion"


def _trust(trust: "Confidence") -> str:
    text = f"{trust.runs} runs agree on {count(trust.files, 'file')} of {count(trust.bytes, 'byte')}"
    text += f", with {count(trust.events, 'event')} compared. " if trust.events else ". "
    if trust.coincidence is not None:
        text += f"Pins that did nothing would look this good {_odds(trust.coincidence)}. "
    if trust.unseen_rate is None:
        return f"{text}Two equally likely outcomes would look like this {_odds(trust.two_outcomes)}; --runs takes more."
    return f"{text}A variation in {trust.unseen_rate:.0%} of runs or more would have shown 19 times in 20."
