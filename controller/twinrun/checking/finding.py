"""A check's finding: what `check --json` prints, and what is stored for `report`."""

from dataclasses import dataclass
from typing import ClassVar

from msgspec import Struct

from twinrun.formats.base import Difference
from twinrun.runner.job import Arm, Digest
from twinrun.verdicts.conclusion import Finding


@dataclass(frozen=True)
class Confidence:
    """How much evidence an agreement rests on."""

    runs: int
    replayed: bool
    """Whether one of `runs` is the logged run whose values the others are pinned to."""
    files: int
    bytes: int
    """The size of one run's outputs. `files` and `events` count one run too."""
    events: int
    coincidence: float | None
    """The chance of the pinned runs' agreement if the pins did nothing."""
    two_outcomes: float
    """The chance of this agreement in a program with two equally likely outcomes."""
    unseen_rate: float | None
    """A variation at least this frequent would have shown 19 times in 20."""
    output_events: int = 0
    """How many of `events` are an output, so that the verdict rests on them."""


class ListedRun(Struct, frozen=True):
    """One run of a check."""

    capture: str
    role: str
    arm: Arm
    guest: str
    outputs: dict[str, Digest]


class CheckFinding(Finding, frozen=True, kw_only=True):
    """The fields that it shares with `CheckResult` are explained there."""

    kind: ClassVar[str] = "check"

    reference: str | None
    """The capture that the check vouches for, if there is one."""
    runs: list[ListedRun]
    confidence: Confidence | None
    refuted_by: tuple[str, ...]
    """The stored runs that contradict an agreement of this check's own."""
    differences: list[Difference]
    same_places: bool | None
    differing_events: tuple[str, ...]
    across_guests: bool | None
    order_seed: int | None = None
    capture: str | None = None
    """The capture to look at, whatever the verdict. A finding of format 1 lacks it."""
