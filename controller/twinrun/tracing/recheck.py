"""Finds what a stored trace says that its captures refute."""

from twinrun.tracing.finding import TraceFinding
from twinrun.verdicts.evidence import agree, run_of
from twinrun.verdicts.recheck import Recheck, Refutation, refute_by_faults


def recheck_trace(recheck: Recheck[TraceFinding]) -> None:
    """Correct a stored trace's verdict if one of its runs is unsound, or if twins that it says agree do not."""
    finding = recheck.finding
    if finding.verdict == "inconclusive":
        return
    runs = [run_of(capture) for paths in finding.outcomes.values() for capture in recheck.find(paths)]
    refutation = refute_by_faults(runs)
    if refutation is None and finding.verdict == "agrees" and len(finding.outcomes) == 1 and not agree(runs):
        refutation = Refutation("inconclusive", "The traced runs do not all have the same outputs.")
    if refutation:
        recheck.correct_verdict(refutation)
        recheck.change(parting=None, branch=None, at_start=None, earlier=[], set_aside=None)
