"""Decides a hunt's verdict. A hunt that finds pins has the verdict of a check of the probe that it wrote."""

from collections.abc import Sequence
from pathlib import Path

from twinrun.verdicts.judgement import EXIT_STATUS, Judgement


def holds(checked: Judgement) -> bool:
    """Return whether a check found the written probe reproducible, with or without pins."""
    return EXIT_STATUS[checked.verdict] == 0


def worth_keeping(checked: Judgement, *, found_pins: bool, asked_for: bool) -> bool:
    """Return whether the written probe stays: if it has pins that were not refuted, or was asked for and holds."""
    if found_pins:
        return checked.verdict != "varies"
    return asked_for and holds(checked)


def judge_checked(checked: Judgement, *, found_pins: bool, had_pins: bool, command: str | None) -> Judgement:
    """Judge a hunt by the check of its probe.

    `had_pins` is whether the hunted probe had pins with values. `command` checks the written probe, if it was kept.
    """
    reason, step = checked.reason, checked.next_step
    if checked.verdict == "varies":
        step = "Hunt again with more --runs: whatever remains shows only in a few."
    elif holds(checked) and not found_pins:
        reason += " There is nothing more to pin." if had_pins else " There is nothing to pin."
    elif holds(checked) and command:
        step = f"Use the written probe: {command}"
    return Judgement(checked.verdict, reason, step)


def judge_unsolved(*, can_fix_addresses: bool) -> Judgement:
    """Judge a hunt whose runs still disagree with everything pinned."""
    step = (
        "Hook the function that turns what varies into a seed or an order, give it a `pin`, and hunt again."
    )
    if can_fix_addresses:
        step += " To rule addresses in or out, add `fixed_addresses: true` to the probe."
    reason = "No pins suffice: runs disagree with every source that can be pinned held still."
    return Judgement("varies", reason, step)


def judge_unsound(when: str, faults: Sequence[str], capture: Path) -> Judgement:
    """Judge a hunt that ended at a run with these faults. `when` begins the sentence that names them."""
    reason = f"{when}, {'; '.join(faults) or 'it ran well'}."
    return Judgement("inconclusive", reason, f"Look at it with `twinrun show`: {capture}")
