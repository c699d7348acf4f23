"""What the rules of a verdict conclude."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Run

Verdict = Literal[
    "reproducible",
    "reproducible-when-pinned",
    "varies",
    "perturbed",
    "matches",
    "departs",
    "agrees",
    "parts",
    "inconclusive",
]
EXIT_STATUS: dict[Verdict, int] = {
    "reproducible": 0,
    "reproducible-when-pinned": 0,
    "varies": 1,
    "perturbed": 1,
    "matches": 0,
    "departs": 1,
    "agrees": 0,
    "parts": 1,
    "inconclusive": 3,
}


class Wanted(NamedTuple):
    """The run that could settle an inconclusive verdict."""

    role: str
    arms: tuple[Arm, ...]
    """The run's arm is drawn from these by lot."""


@dataclass(frozen=True)
class Judgement:
    """A verdict, with its reason and the runs that it rests on."""

    verdict: Verdict
    reason: str
    next_step: str
    notes: tuple[str, ...] = ()
    agreeing: tuple[str, ...] = ()
    """The runs whose agreement carries the verdict."""
    differing: tuple[str, ...] = ()
    """The runs whose disagreement is to be explained."""
    refuted_by: tuple[str, ...] = ()
    """The stored runs that contradict an agreement of today's."""
    coincidence: float | None = None
    """The chance that luck alone gave the runs that the verdict rests on."""
    wants: Wanted | None = None
    """The run to take next, if one more could settle it."""
    clears_hooks: bool = False
    """Whether a control workload has shown the hooks to be harmless."""

    def noting(self, *notes: str) -> "Judgement":
        """Return the same judgement with these notes added."""
        return replace(self, notes=(*self.notes, *notes))


def undecided(reason: str, role: str, *arms: Arm) -> Judgement:
    """Return an inconclusive verdict that asks for one more run, in any of these arms."""
    return Judgement("inconclusive", reason, "Take more runs with --runs.", wants=Wanted(role, arms))


def names(runs: Iterable[Run]) -> tuple[str, ...]:
    return tuple(run.name for run in runs)
