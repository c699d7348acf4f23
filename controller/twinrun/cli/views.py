"""How results look in the terminal."""

import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeVar

import typer

from twinrun.cli.common import STORE, console, print_json, print_table, say
from twinrun.wording import ABSENT, plain

if TYPE_CHECKING:
    from twinrun.formats.base import Difference
    from twinrun.predictions.rules import Tested
    from twinrun.verdicts.conclusion import Conclusion

C = TypeVar("C", bound="Conclusion")
_STATUS_COLOURS = {"held": "green", "falsified": "bold red", "untested": "yellow"}


def conclude(result: C, show: Callable[[C], None], *, json: bool, status: int | None = None) -> NoReturn:
    print_json(result.as_json()) if json else show(result)
    raise typer.Exit(status or result.exit_status)


def print_differences(differences: Sequence["Difference"], most: int) -> None:
    rows = [
        [each.path, *(ABSENT if side is None else side for side in (each.a, each.b))]
        for each in differences[:most]
    ]
    if rows:
        print_table(["where", "a", "b"], rows)
    if len(differences) > most:
        say(f"... and {len(differences) - most:,} more, which --json lists.")


def print_report_hint(finding: Path | None) -> None:
    from twinrun.verdicts.findings import command_line

    if finding:
        store = ["--captures", str(finding.parent)] * (finding.parent != STORE)
        say(f"Report: {command_line(['twinrun', 'report', *store])}")


def print_predictions(tested: Sequence["Tested"]) -> None:
    from twinrun.views.phrases import tally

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
