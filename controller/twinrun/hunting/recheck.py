"""Finds what a stored hunt says that its captures refute."""

from twinrun.checking.recheck import refute_check
from twinrun.hunting.finding import HuntFinding
from twinrun.verdicts.evidence import run_of
from twinrun.verdicts.judgement import EXIT_STATUS
from twinrun.verdicts.recheck import Recheck


def recheck_hunt(recheck: Recheck[HuntFinding]) -> None:
    """Correct a stored hunt's verdict if the runs of its final check contradict it."""
    verdict, check = recheck.finding.verdict, recheck.finding.check
    if check is None:
        return
    # A hunt may judge worse than its check, from trial runs that are not kept.
    if verdict != check.verdict and EXIT_STATUS[verdict] != 0:
        return
    runs = list(map(run_of, recheck.find(check.captures)))
    if not runs:
        return
    # A check that stored runs refuted rests on more than its own, so what its own lack proves nothing.
    whole = recheck.all_there and not check.refuted_by
    if refutation := refute_check(verdict, runs, whole=whole):
        recheck.correct_verdict(refutation)
        recheck.change(check=None)  # The refuted check is no longer shown.
