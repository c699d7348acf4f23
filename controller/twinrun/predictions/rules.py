"""Decides whether a prediction held. Nothing that was not seen to hold passes as held."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from twinrun.wording import count

Status = Literal["held", "falsified", "untested"]


class Ruling(NamedTuple):
    """Whether a prediction held, and the words that say on what evidence."""

    status: Status
    detail: str


@dataclass(frozen=True)
class Tested:
    """A prediction, with what it claims and how it fared."""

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
    """Whether the run fits the prediction, or None if it cannot tell."""
    found: str
    """The value, or why there is none."""
    foretold: bool = True
    """Whether the prediction was on record when the run was taken."""


def on_readings(readings: Sequence[Reading], *, whole: bool = True) -> Ruling:
    """Rule on a prediction by what each run says of it. They are `whole` if no run that was wanted is missing.

    One run falsifies it. It holds only if every run fits, and one at least was taken after it was made.
    """
    if against := [reading for reading in readings if reading.fits is False]:
        where = against[0].run
        if len(readings) > 1:
            where = f"{len(against)} of {len(readings)} runs, first {where}"
        return Ruling("falsified", f"found {against[0].found}, in {where}")
    if not readings:
        return Ruling("untested", "no run that it is about was taken")
    if blind := [reading for reading in readings if reading.fits is None]:
        return Ruling("untested", blind[0].found)
    if not whole:
        return Ruling(
            "untested", f"not all the runs were taken; it fits the {count(len(readings), 'run')} so far"
        )
    foretold = sum(reading.foretold for reading in readings)
    if not foretold:
        return Ruling("untested", "it fits, but every run is older than the prediction")
    detail = f"in {count(foretold, 'run')}"
    if older := len(readings) - foretold:
        detail += f", and it fits {older:,} older"
    return Ruling("held", detail)


def on_verdict(predicted: str, verdict: str | None) -> Ruling:
    """Rule on a predicted verdict. `verdict` is None unless the command is a check."""
    if verdict is None:
        return Ruling("untested", "only a check gives this verdict")
    if verdict == "inconclusive":
        return Ruling("untested", "the check is inconclusive")
    if verdict != predicted:
        return Ruling("falsified", f"found {verdict}")
    return Ruling("held", "in this check")


def status_with(exit_status: int, tested: Iterable[Tested]) -> int:
    """Return a command's exit status, which a falsified prediction makes 1."""
    return 1 if any(prediction.status == "falsified" for prediction in tested) else exit_status
