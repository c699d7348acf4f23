"""Whether a prediction held. Nothing that was not seen to hold passes as held."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from twinrun.wording import count

Status = Literal["held", "falsified", "untested"]


@dataclass(frozen=True)
class Tested:
    __test__ = False  # Pytest would take it for a class of tests.

    name: str
    claim: str
    status: Status
    detail: str


@dataclass(frozen=True)
class Reading:
    """What one run says about one prediction."""

    run: str
    fits: bool | None
    """None if the run cannot tell."""
    found: str
    """The value, or why there is none."""
    foretold: bool = True
    """Whether the prediction was on record when the run was taken."""


def on_readings(readings: Sequence[Reading], *, whole: bool = True) -> tuple[Status, str]:
    """One run falsifies. To hold takes every run, and one at least that was taken after the prediction was made."""
    if against := [each for each in readings if each.fits is False]:
        share = f"{len(against)} of {len(readings)} runs, first " * (len(readings) > 1)
        return "falsified", f"found {against[0].found}, in {share}{against[0].run}"
    if not readings:
        return "untested", "no run that it is about was taken"
    if blind := [each for each in readings if each.fits is None]:
        return "untested", blind[0].found
    if not whole:
        return "untested", f"not all the runs were taken; it fits the {count(len(readings), 'run')} so far"
    if not (foretold := sum(each.foretold for each in readings)):
        return "untested", "it fits, but every run is older than the prediction"
    older = len(readings) - foretold
    return "held", f"in {count(foretold, 'run')}" + f", and it fits {older:,} older" * bool(older)


def on_verdict(predicted: str, verdict: str | None) -> tuple[Status, str]:
    if verdict is None:
        return "untested", "only a check gives this verdict"
    if verdict == "inconclusive":
        return "untested", "the check is inconclusive"
    return ("held", "in this check") if verdict == predicted else ("falsified", f"found {verdict}")


def status_with(exit_status: int, tested: Iterable[Tested]) -> int:
    return 1 if any(each.status == "falsified" for each in tested) else exit_status
