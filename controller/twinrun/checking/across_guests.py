"""Decides what part the machines had in a verdict, when twins ran on different guests."""

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from twinrun.guests.registry import machine_of
from twinrun.runner.job import Arm
from twinrun.verdicts import machines
from twinrun.verdicts.evidence import Evidence, Run, agree, differing_files
from twinrun.verdicts.judgement import Judgement, Wanted, undecided


class AcrossGuests(NamedTuple):
    held: bool | None
    """Whether agreement held across machines, or None if the runs cannot tell."""
    note: str | None = None


def blame_machines(judgement: Judgement, evidence: Evidence) -> Judgement:
    """Put a disagreement down to the machines if every guest agrees with itself, beyond chance.

    Until that is shown, or some guest disagrees with itself, the judgement asks for more runs.
    """
    if judgement.verdict != "varies":
        return judgement
    arm, runs = _disagreeing(evidence)
    results = _results_by_guest(runs)
    if agree(runs) or not machines.each_agrees_with_itself(results):
        return judgement
    chance = machines.chance_of_keeping_to_guests(results)
    if chance > evidence.standard.pinned_luck:
        # More runs can tell only while guests with different results are still there to take them.
        can_tell = len({there[0] for guest, there in results.items() if guest not in evidence.absent}) > 1
        return replace(judgement, wants=Wanted("main", (arm,))) if can_tell else judgement
    which = "pinned runs" if arm == "pin" else "runs"
    most, *others = machines.alike(results)
    step = "Compare the guests' paths, environments and libraries, or check on one guest."
    if len(most) > 1:
        unlike = ", ".join(guest for group in others for guest in group)
        step = f"Compare the paths, environment and libraries of {unlike} with the others', or check on those alone."
    reason = (
        f"The {which} differ between machines, not between processes: {machines.how_they_differ(results)}."
    )
    return replace(judgement, reason=reason, next_step=step, coincidence=chance)


def differs_only_where_absent(
    evidence: Evidence, role: str, arms: Sequence[Arm], compared: Set[str]
) -> Judgement | None:
    """Keep the hooks and pins from answering for runs that differ only on guests which have since gone.

    `compared` are the guests that have had the arm with which these runs are to be compared.
    """
    runs = evidence.of(*arms, role=role)
    gone = evidence.absent - compared
    rest = [run for run in runs if run.guest not in gone]
    if agree(runs) or not rest or not agree(rest):
        return None
    which = ", ".join(dict.fromkeys(run.guest for run in runs if run.result != rest[0].result))
    reason = (
        f"The runs agree, except on {which}, which then failed or was held. "
        "So they cannot show whether the machine or the program is the cause."
    )
    if len(rest) < evidence.standard.agreeing:
        return undecided(reason, role, *arms)
    return Judgement("inconclusive", reason, f"Check again when {which} is back, or without it.")


def noting_absent_guests(judgement: Judgement, evidence: Evidence) -> Judgement:
    """Add to an agreement which of the guests that were asked for have no part in it."""
    took_part = {run.guest for run in evidence.runs if run.name in judgement.agreeing}
    left_out = sorted(evidence.absent - took_part)
    if not judgement.agreeing or not left_out:
        return judgement
    return judgement.noting(
        f"The verdict says nothing of {', '.join(left_out)}, which had failed or which someone else held."
    )


def across_guests(judgement: Judgement, evidence: Evidence) -> AcrossGuests:
    """Return whether agreement held across machines, with a sentence that says so."""
    if len({run.guest for run in evidence.runs}) < 2:
        return AcrossGuests(None)
    if judgement.verdict in ("reproducible", "reproducible-when-pinned"):
        return _agreement(judgement, evidence)
    if failed := [run for run in evidence.runs if run.faults]:
        return AcrossGuests(None, f"The run that failed was on {failed[0].guest}.")
    one_of_each = {run.guest: run for run in evidence.of(*evidence.arms)}
    if differing_files(one_of_each.values()):
        files = {guest: [str(run.files)] for guest, run in one_of_each.items()}
        note = f"The binary or a watched file is not the same on {', '.join(one_of_each)}"
        if len(machines.alike(files)[0]) > 1:
            note += f": {machines.how_they_differ(files)}"
        return AcrossGuests(None, f"{note}.")
    _, runs = _disagreeing(evidence)
    if judgement.verdict != "varies" or agree(runs):
        return AcrossGuests(None)
    results = _results_by_guest(runs)
    if not machines.each_agrees_with_itself(results):
        why = "runs on one and the same guest differ too"
    elif machines.chance_of_keeping_to_guests(results) <= evidence.standard.pinned_luck:
        why = "each guest agrees with itself"
    else:
        why = "check on one guest to see whether the machines are the cause"
    return AcrossGuests(False, f"Agreement did not hold across {', '.join(results)}: {why}.")


def _agreement(judgement: Judgement, evidence: Evidence) -> AcrossGuests:
    """Name the machines on which the runs that carry the verdict agreed."""
    if len({machine_of(run.guest) for run in evidence.runs}) < 2:
        return AcrossGuests(None)
    agreeing = dict.fromkeys(machine_of(run.guest) for run in evidence.runs if run.name in judgement.agreeing)
    if len(agreeing) < 2:
        return AcrossGuests(None, "The runs that agree were on one guest, so they say nothing of the others.")
    return AcrossGuests(True, f"Agreement held across machines: {', '.join(agreeing)}.")


def _disagreeing(evidence: Evidence) -> tuple[Arm, list[Run]]:
    """Return the runs whose disagreement would make the verdict `varies`, and the arm that could add to them."""
    if evidence.of("pin"):
        return "pin", evidence.pinned_group()
    if evidence.compares_events or "bare" not in evidence.arms:
        return "log", evidence.of("log")
    return "bare", evidence.of("bare", "log")


def _results_by_guest(runs: list[Run]) -> dict[str, list[str]]:
    return machines.by_guest((run.guest, run.result) for run in runs)
