import textwrap
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinrun.cli import common
from twinrun.cli.common import console, say, table
from twinrun.cli.show import print_last_words
from twinrun.cli.views import print_differences
from twinrun.wording import plain, short

if TYPE_CHECKING:
    from twinrun.captures.capture import Capture
    from twinrun.formats.base import Difference
    from twinrun.operations.check_result import CheckResult
    from twinrun.verdicts.predictions import Tested

_RESULTS, _DIFFERENCES = 4, 6
_SEEDS_WIDTH, _NARROWEST = 36, 24
_STATUS_COLOURS = {"held": "green", "falsified": "bold red", "untested": "yellow"}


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
    from twinrun.reports.phrases import trust, where_runs_differ
    from twinrun.verdicts.judge import EXIT_STATUS

    _print_runs(result.captures)
    if result.differences:
        heading, places = where_runs_differ(
            result.differences, result.captures[0].outputs, result.same_places
        )
        prose(f"{heading}:", "bold", gap=True)
        print_differences(list(map(_clipped, places[:_DIFFERENCES])), _DIFFERENCES)
        if rest := places[_DIFFERENCES:]:
            say(f"... and {len(rest):,} more, which --json lists.")
    say(f"\n{result.verdict}", common.STATUS_STYLES[EXIT_STATUS[result.verdict]])
    prose(result.judgement.reason)
    if result.verdict == "inconclusive" and not result.judgement.wants:
        print_last_words(result.captures[-1])
    for line in (*(trust(asdict(result.confidence)) if result.confidence else ()), *result.notes):
        prose(line, lead="- ")
    print_predictions(result.predictions)
    prose(result.judgement.next_step, lead="Next: ", gap=True)
    say(f"Capture: {result.reference.folder}")
    print_report_hint(result.finding)


def _clipped(difference: "Difference") -> "Difference":
    """So that it takes one line, and shows where its sides part."""
    from twinrun.formats.align import common_run

    a, b = difference.a or "", difference.b or ""
    width = max((console().width - len(difference.path)) // 2 - 5, _NARROWEST)
    if max(len(a), len(b)) <= width:
        return difference
    start = common_run(a, b, 0, 0) - width // 3
    start = start if start > width // 3 else 0
    left, right = (
        side and short("..." * bool(start) + side[start:], width) for side in (difference.a, difference.b)
    )
    return replace(difference, a=left, b=right)


def print_report_hint(finding: Path | None) -> None:
    from twinrun.operations.findings import command_line

    if finding:
        store = ["--captures", str(finding.parent)] * (finding.parent != common.STORE)
        say(f"Report: {command_line(['twinrun', 'report', *store])}")


def print_predictions(tested: Sequence["Tested"]) -> None:
    from twinrun.reports.phrases import tally

    if tested:
        say(f"\nPredictions: {tally(each.status for each in tested)}", "bold")
    for each in tested:
        why = {
            "held": "",
            "untested": f": {each.detail}",
            "falsified": f": predicted that {each.claim}; {each.detail}",
        }
        prose(each.name + why[each.status], _STATUS_COLOURS[each.status], lead=f"{each.status:11}")


def prose(text: str, style: str | None = None, *, lead: str = "", gap: bool = False) -> None:
    """Wrapped between words on a terminal, so that a capture's name stays whole. In a log, one line."""
    screen = console()
    lines = [lead + text]
    if screen.is_terminal:
        lines = textwrap.wrap(
            plain(text),
            screen.width,
            initial_indent=lead,
            subsequent_indent=" " * len(lead),
            break_long_words=False,
            break_on_hyphens=False,
        )
    say("\n" * gap + "\n".join(lines), style)


def _print_runs(captures: Sequence["Capture"]) -> None:
    from twinrun.reports.results import twins

    rows: list[list[object]] = []
    for arm, found in groupby(twins(captures), key=lambda group: group.arm):
        groups = list(found)
        for number, group in enumerate(groups[:_RESULTS]):
            label = "" if number else arm
            rows.append([label, len(group.captures), group.seeds(_SEEDS_WIDTH), group.outputs])
        if rest := groups[_RESULTS:]:
            rows.append(["", sum(len(group.captures) for group in rest), "", f"{len(rest)} more"])
    headings = ["arm", "runs", "seeds", "outputs"]
    if not any(seeds for _, _, seeds, _ in rows):
        headings, rows = ["arm", "runs", "outputs"], [[arm, runs, outputs] for arm, runs, _, outputs in rows]
    console().print(table(headings, rows))
