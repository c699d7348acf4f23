"""Finds what a stored match says that its captures, or its own samples, refute."""

from twinrun.matching.finding import MatchFinding
from twinrun.verdicts.evidence import run_of
from twinrun.verdicts.recheck import Recheck, Refutation, refute_by_faults


def recheck_match(recheck: Recheck[MatchFinding]) -> None:
    """Correct the match's verdict. The engine is not run again, since reading a finding runs no code."""
    finding = recheck.finding
    if finding.verdict == "inconclusive":
        return
    refutation = refute_by_faults(map(run_of, recheck.find(finding.captures)))
    if finding.membership:
        borne_out = finding.membership.member
    else:
        borne_out = bool(finding.samples) and all(
            one.equal and not one.differences for one in finding.samples
        )
    if not refutation and finding.verdict == "matches" and not borne_out:
        refutation = Refutation("inconclusive", "The stored samples do not all match.")
    if refutation:
        recheck.correct_verdict(refutation)
