"""The rules that give a match its verdict. They are functions of plain data."""

from collections.abc import Sequence

from twinrun.matching.finding import MatchedSample, Membership, StoredCheck
from twinrun.verdicts.judgement import Judgement
from twinrun.wording import capture_name, count


def judge_samples(
    samples: Sequence[MatchedSample], *, wanted: int, check: StoredCheck | None, limits: Sequence[str] = ()
) -> Judgement:
    """Judge the engine's runs. `wanted` is how many samples there should have been.

    `limits` are sentences on what a match does not show, which belong in its reason.
    """
    matching = sum(sample.equal for sample in samples)
    tally = f"The engine matches {matching:,} of {count(len(samples), 'sample')}."
    if refusal := _refused_by(check, tally):
        return refusal
    if any(sample.departs for sample in samples):
        return Judgement("departs", tally, "Debug the shortest sample, and match again.")
    if blind := next((sample for sample in samples if sample.faults), None):
        reason = f"{tally} In {capture_name(blind.capture)}: {blind.faults[0]}"
        return Judgement("inconclusive", reason, "Correct the probe or the trace, and match again.")
    if len(samples) < max(wanted, 1):
        reason = f"{tally} It should have had {wanted:,}, but the original gave no more sound runs."
        return Judgement("inconclusive", reason, "See with `twinrun runs --faulty` why the original fails.")
    reason = " ".join([tally, *limits])
    if not (check and check.vouches):
        return Judgement(
            "matches", reason, "Run `twinrun check` once, to show that the original agrees with itself."
        )
    return Judgement("matches", reason, "Match more samples with --seeds, or another workload.")


def judge_membership(membership: Membership, *, declared: bool, check: StoredCheck | None) -> Judgement:
    """Judge the engine's own outcome. It is `declared` if the probe lists it among those thought possible."""
    samples = count(sum(membership.outcomes.values()), "sample")
    among = f"the {count(len(membership.outcomes), 'outcome')} that the original had in {samples}"
    if membership.failure:
        return Judgement("departs", f"The engine {membership.failure}.", "Mend the engine, and match again.")
    pick = f"The engine's outcome, {membership.pick}, is"
    if membership.member:
        reason = f"{pick} one of {among}. Nothing else was compared."
        next_step = "Give the engine ${original.seeds}, to compare it byte for byte."
        return _refused_by(check, reason) or Judgement("matches", reason, next_step)
    if declared:
        reason = f"{pick} declared, but is not among {among}."
        return Judgement("inconclusive", reason, "Take more samples with --seeds, until one reaches it.")
    reason = f"{pick} not among {among}."
    next_step = "Mend the engine or, if its outcome may be a rare one, take more samples with --seeds."
    return _refused_by(check, reason) or Judgement("departs", reason, next_step)


def without_samples() -> Judgement:
    return Judgement(
        "inconclusive",
        "There is no sound sample of the original, so the engine was not run.",
        "Look at one run with `twinrun run`, or name logged or pinned captures of this probe.",
    )


def with_disagreeing_twins(first: str, second: str, *, has_seeds: bool) -> Judgement:
    """Return the verdict when two runs of the original, with these names, give the engine nothing to tell them by."""
    if has_seeds:
        reason = f"The original disagrees with itself: {first} and {second} had the same seeds, and differ."
        next_step = "Find what else must be pinned with `twinrun hunt`."
    else:
        reason = f"The original varies, as in {first} and {second}, and no hook records its seeds."
        next_step = (
            "Find them with `twinrun hunt`. Or name a `sweep.outcome`, "
            "to test only whether the engine's outcome is one of the original's."
        )
    return Judgement(
        "inconclusive", f"{reason} No engine can match both.", next_step, differing=(first, second)
    )


def _refused_by(check: StoredCheck | None, found: str) -> Judgement | None:
    """Return an inconclusive verdict if the samples are known not to be what the original does by itself."""
    if check and check.verdict == "perturbed":
        reason = f"{found} But the newest check found that the hooks or pins change what the original does."
        return Judgement(
            "inconclusive", reason, "Mend the probe until `twinrun check` no longer says `perturbed`."
        )
    return None


def check_note(check: StoredCheck | None) -> str:
    """Say whether a check vouches for the original."""
    if check is None:
        return "No stored check shows that the original agrees with itself under this probe."
    if check.vouches:
        return f"A check found that the original agrees with itself: it is {check.verdict}."
    note = f"The original may not agree with itself: the newest check says {check.verdict}"
    return f"{note}." if check.pinned else f"{note}, and had no pin to try."
