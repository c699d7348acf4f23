from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from twinrun.cli import common
from twinrun.cli.common import console, print_table, say
from twinrun.cli.show import print_last_words
from twinrun.cli.views import conclude, print_differences, print_predictions, print_report_hint, prose
from twinrun.wording import short

if TYPE_CHECKING:
    from twinrun.captures.capture import Capture
    from twinrun.checking.result import CheckResult
    from twinrun.formats.base import Difference

_RESULTS, _DIFFERENCES = 4, 6
_SEEDS_WIDTH, _NARROWEST, _WIDEST = 36, 24, 120


def check(
    probe: common.ProbeFile,
    runs: Annotated[
        int | None, typer.Option(metavar="N", help="The least for each arm. Default: enough for 6 to agree.")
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
    conclude(result, print_check, json=json)


def print_check(result: "CheckResult") -> None:
    from twinrun.verdicts.judgement import EXIT_STATUS
    from twinrun.views.phrases import trust, where_runs_differ

    _print_runs(result.captures)
    if result.differences:
        heading, places = where_runs_differ(
            result.differences, result.captures[0].outputs, result.same_places
        )
        prose(f"{heading}:", "bold", gap=True)
        print_differences([*map(_clipped, places[:_DIFFERENCES]), *places[_DIFFERENCES:]], _DIFFERENCES)
    say(f"\n{result.verdict}", common.STATUS_STYLES[EXIT_STATUS[result.verdict]])
    prose(result.reason)
    if result.verdict == "inconclusive" and not result.judgement.wants:
        print_last_words(result.captures[-1])
    for line in (*(trust(asdict(result.confidence)) if result.confidence else ()), *result.notes):
        prose(line, lead="- ")
    print_predictions(result.predictions)
    prose(result.next_step, lead="Next: ", gap=True)
    say(f"Capture: {result.reference.folder}")
    print_report_hint(result.finding)


def _clipped(difference: "Difference") -> "Difference":
    """So that it takes one line, and shows where its sides part."""
    from twinrun.formats.align import common_run

    a, b = difference.a or "", difference.b or ""
    width = max((min(console().width, _WIDEST) - len(difference.path)) // 2 - 5, _NARROWEST)
    if max(len(a), len(b)) <= width:
        return difference
    start = common_run(a, b, 0, 0) - width // 3
    start = start if start > width // 3 else 0
    left, right = (
        side and short("..." * bool(start) + side[start:], width) for side in (difference.a, difference.b)
    )
    return replace(difference, a=left, b=right)


def _print_runs(captures: Sequence["Capture"]) -> None:
    from twinrun.views.results import twins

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
    print_table(headings, rows)
    if len(names := captures[0].outputs) == 2:
        say(f"The outputs are {' and '.join(names)}.", "dim")
