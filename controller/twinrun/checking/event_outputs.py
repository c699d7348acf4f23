"""Splits the evidence of a probe whose events are an output, since a bare run has no events.

The hooked runs alone show whether the events agree. Whether the hooks disturb the program shows only in its other
outputs, which runs of every arm have.
"""

from collections.abc import Callable
from dataclasses import replace

from twinrun.diffing.results import NOT_CLEARED, files_part
from twinrun.verdicts.evidence import Evidence, Run
from twinrun.verdicts.judgement import Judgement

HOW_TO_CLEAR = "To test the hooks, add an output that a run without them has too, or a `control` workload."


def by_files(run: Run) -> Run:
    """Return the run with only that part of its result which a bare run has too."""
    return replace(run, result=files_part(run.result))


def of_files(evidence: Evidence) -> Evidence:
    """Return the evidence as it would be if no events were outputs."""
    return replace(
        evidence,
        runs=tuple(map(by_files, evidence.runs)),
        history=tuple(map(by_files, evidence.history)),
        source=by_files(evidence.source) if evidence.source else None,
        compares_events=False,
    )


def of_hooked_runs(evidence: Evidence) -> Evidence:
    """Return the evidence of the main workload's runs that have events."""

    def has_events(run: Run) -> bool:
        return run.role == "main" and run.arm != "bare"

    return replace(
        evidence,
        runs=tuple(filter(has_events, evidence.runs)),
        history=tuple(filter(has_events, evidence.history)),
        arms=tuple(arm for arm in evidence.arms if arm != "bare"),
        guessed_waits=(),
        compares_events=False,
    )


def judge_with_files(evidence: Evidence, judge: Callable[[Evidence], Judgement]) -> Judgement:
    """Judge sound runs that have both events and other outputs. An agreement needs both kinds of evidence."""
    files, events = judge(of_files(evidence)), judge(of_hooked_runs(evidence))
    if files.verdict == "perturbed" or files.wants:
        return files
    if events.verdict == "varies":
        return events
    if not files.agreeing:
        return files
    if not events.agreeing:
        return events
    if files.verdict == "reproducible":
        bare = f"{len(evidence.of('bare'))} bare runs"
        return events.noting(
            f"In the other outputs, {bare} agree with the logged ones, so the hooks do not change those."
        )
    return files if files.clears_hooks else not_cleared(files)


def not_cleared(judgement: Judgement) -> Judgement:
    """Return an agreement whose reason says that the hooks may have had a part in it."""
    return replace(judgement, reason=f"{judgement.reason} {NOT_CLEARED}")
