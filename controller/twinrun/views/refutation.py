"""Whether the runs of a stored finding contradict its verdict.

These rules never give a verdict its evidence. They only find what no check or sweep could have concluded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from twinrun.sweeping.outcomes import SweepTally
from twinrun.verdicts.evidence import Run, agree

_AGREEMENTS = ("reproducible", "reproducible-when-pinned")


@dataclass(frozen=True)
class Refutation:
    verdict: Literal["varies", "inconclusive"]
    """The most that the runs show in its place."""
    reason: str


def refute_check(verdict: str, runs: Sequence[Run], *, whole: bool) -> Refutation | None:
    """`whole` says that these are all the runs that the verdict rests on, so that what they lack counts too."""
    if verdict == "inconclusive":
        return None
    if unsound := next((run for run in runs if run.faults), None):
        return Refutation("inconclusive", f"In {unsound.name}, {'; '.join(unsound.faults)}.")
    main = [run for run in runs if run.role == "main"]
    unpinned = [run for run in main if run.arm != "pin"]
    pinned = [run for run in main if run.arm == "pin"]
    replayed = {run.replays for run in pinned}
    pinned += [run for run in unpinned if run.name in replayed]
    if verdict in _AGREEMENTS:
        carrying = unpinned if verdict == "reproducible" else pinned
        for twins in (carrying, pinned):
            if not agree(twins):
                return _differing(twins)
        if whole and len(carrying) < 2:
            return Refutation("inconclusive", "Fewer than two runs could carry the stored verdict.")
        return None
    alike = all(agree(run for run in runs if run.role == role) for role in ("main", "control"))
    # Pinned runs that replay none of these may have failed to reproduce a stored run.
    if whole and alike and None not in replayed:
        return Refutation("inconclusive", "No two runs of one workload differ.")
    return None


def refute_sweep(verdict: str, tally: SweepTally, *, whole: bool) -> Refutation | None:
    if verdict == "inconclusive":
        return None
    if verdict == "varies":
        if whole and not tally.refuting:
            return Refutation("inconclusive", "No two runs of one seed differ.")
        return None
    if unsound := next((each.run for each in (*tally.samples, *tally.repeats) if each.run.faults), None):
        return Refutation("inconclusive", f"In {unsound.name}, {'; '.join(unsound.faults)}.")
    if tally.refuting:
        repeat = tally.refuting[0]
        sample = tally.runs[repeat.point][0]
        return Refutation(
            "varies", f"{sample.run.name} and its repeat {repeat.run.name} have different results."
        )
    if whole and not all(each.repeats for each in tally.by_setting().values()):
        return Refutation("inconclusive", "Under one setting at least, no seed was repeated.")
    if verdict != "reproducible-when-pinned":
        return Refutation("inconclusive", "A sweep takes no unpinned run.")
    return None


def _differing(twins: Sequence[Run]) -> Refutation:
    other = next(run for run in twins if run.result != twins[0].result)
    return Refutation("varies", f"{twins[0].name} and {other.name} have different results.")
