"""Finds what a stored check says that its captures refute."""

from collections.abc import Sequence

from twinrun.checking.event_outputs import by_files
from twinrun.checking.finding import CheckFinding
from twinrun.diffing.results import events_part
from twinrun.predictions.evaluate import Trial, evaluate_trials
from twinrun.predictions.on_record import Stated
from twinrun.verdicts.evidence import Run, agree, run_of
from twinrun.verdicts.judgement import Verdict
from twinrun.verdicts.recheck import Recheck, Refutation, refute_by_faults


def recheck_check(recheck: Recheck[CheckFinding]) -> None:
    """Correct the check's verdict and predictions."""
    finding = recheck.finding
    captures = recheck.find(finding.captures)
    if not captures:
        return
    whole = recheck.all_there and not finding.refuted_by
    if refutation := refute_check(finding.verdict, list(map(run_of, captures)), whole=whole):
        recheck.correct_verdict(refutation)
        recheck.change(confidence=None, reference=None)
    trial = Trial(Stated.recorded_in(captures[0]), captures)
    recheck.correct_predictions(evaluate_trials([trial], recheck.finding.verdict))


def refute_check(verdict: Verdict, runs: Sequence[Run], *, whole: bool) -> Refutation | None:
    """Return what the runs show in place of the verdict, or None if a check could have given it.

    `whole` says that these are all the runs that the verdict rests on, so that what they lack counts too.
    """
    if verdict == "inconclusive":
        return None
    if refutation := refute_by_faults(runs):
        return refutation
    # A bare run has no events, so where those are an output the hooked runs are compared apart as well.
    with_events = [run for run in runs if events_part(run.result)]
    comparisons = [list(map(by_files, runs)), with_events] if with_events else [list(runs)]
    if verdict in ("reproducible", "reproducible-when-pinned"):
        return next(
            filter(None, (_refute_agreement(verdict, alike, whole=whole) for alike in comparisons)), None
        )
    refutations = list(map(_refute_disagreement, comparisons))
    return refutations[0] if whole and all(refutations) else None


def _refute_agreement(verdict: Verdict, runs: Sequence[Run], *, whole: bool) -> Refutation | None:
    unpinned = [run for run in runs if run.role == "main" and run.arm != "pin"]
    pinned = [run for run in runs if run.role == "main" and run.arm == "pin"]
    # A logged run must agree with the pinned runs that replay its values.
    replayed = {run.replays for run in pinned}
    pinned += [run for run in unpinned if run.name in replayed]
    carrying = unpinned if verdict == "reproducible" else pinned
    for twins in (carrying, pinned):
        if not agree(twins):
            other = next(run for run in twins if run.result != twins[0].result)
            return Refutation("varies", f"{twins[0].name} and {other.name} have different results.")
    if whole and len(carrying) < 2:
        return Refutation("inconclusive", "Fewer than two runs could carry the stored verdict.")
    return None


def _refute_disagreement(runs: Sequence[Run]) -> Refutation | None:
    for role in ("main", "control"):
        if not agree(run for run in runs if run.role == role):
            return None
    # A pinned run that replays none of these may have failed to reproduce a stored run.
    if any(run.role == "main" and run.arm == "pin" and run.replays is None for run in runs):
        return None
    return Refutation("inconclusive", "No two runs of one workload differ.")
