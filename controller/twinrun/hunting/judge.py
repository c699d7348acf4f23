"""Decides a hunt's verdict. A hunt that finds pins has the verdict of a check of the probe that it wrote."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from twinrun.hunting.finding import Cause
from twinrun.verdicts.judgement import EXIT_STATUS, Judgement


def holds(checked: Judgement) -> bool:
    """Return whether a check found the written probe reproducible, with or without pins."""
    return EXIT_STATUS[checked.verdict] == 0


def worth_keeping(checked: Judgement, *, found_pins: bool, asked_for: bool) -> bool:
    """Return whether the written probe stays: if it has pins that were not refuted, or was asked for and holds."""
    if found_pins:
        return checked.verdict != "varies"
    return asked_for and holds(checked)


def in_the_hunts_words(checked: Judgement, own_runs: Collection[str], pinned_runs: int) -> Judgement:
    """Reword a check that takes the hunt's `own_runs` for stored runs that contradict it.

    They differ because the program varies, which is what the hunt set out from. So they speak for its verdict.
    """
    cited = sorted(name for name in own_runs if name in checked.reason)
    notes = tuple(note for note in checked.notes if not any(name in note for name in own_runs))
    if not cited:
        return replace(checked, notes=notes)
    if checked.verdict == "varies":
        reason = f"The last runs agree, but {cited[0]}, an earlier run of this hunt, gave another result."
    elif holds(checked):
        reason = f"The hunt's unpinned runs gave different results; {pinned_runs} pinned runs agree."
    else:
        reason = "The hunt's unpinned runs gave different results, too seldom to tell the pins from luck."
    return replace(checked, reason=reason, notes=notes)


def judge_checked(
    checked: Judgement,
    *,
    found_pins: bool,
    had_pins: bool,
    command: str | None,
    only_latent: bool = False,
    holds_addresses: bool = False,
) -> Judgement:
    """Judge a hunt by the check of its probe.

    `had_pins` is whether the hunted probe had pins with values. `command` checks the written probe, if it was kept.
    `only_latent` says that all the pins are of clocks that left the outputs alone today.
    """
    reason, step = checked.reason, checked.next_step
    if holds_addresses:
        reason += " All of them had their addresses held still."
    if checked.verdict == "varies":
        step = "Hunt again with more --runs: whatever remains shows only in a few."
    elif holds(checked) and not found_pins:
        reason += " There is nothing more to pin." if had_pins else " There is nothing to pin."
    elif holds(checked) and command:
        step = f"Use the written probe: {command}"
    if checked.verdict == "reproducible" and only_latent:
        reason += " On another day or a slower machine, only pinned runs would."
    return Judgement(checked.verdict, reason, step)


def judge_unsolved(causes: Sequence[Cause], parted: Judgement | None, *, holds_addresses: bool) -> Judgement:
    """Judge a hunt whose runs still disagree with everything pinned. `parted` is from a trace that found a parting."""
    reason = "No pins suffice: runs disagree with every source that can be pinned held still"
    reason += ", and their addresses too." if holds_addresses else "."
    steps = [cause.remedy for cause in causes if not cause.held]
    if parted:
        reason += f" {parted.reason}"
        steps.append(parted.next_step)
    if not steps:
        reason += " These runs did not show why."
        steps.append(
            "Hook the function that turns what varies into a seed or an order, pin it, and hunt again."
        )
    return Judgement("varies", reason, steps[0])


def judge_unsound(when: str, faults: Sequence[str], capture: Path) -> Judgement:
    """Judge a hunt that ended at a run with these faults. `when` begins the sentence that names them."""
    reason = f"{when}, {'; '.join(faults) or 'it ran well'}."
    return Judgement("inconclusive", reason, f"Look at it with `twinrun show`: {capture}")
