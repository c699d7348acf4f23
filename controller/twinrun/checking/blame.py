"""Decides whether the hooks are to blame when hooked runs differ from bare ones, or fail."""

from dataclasses import replace

from twinrun.checking.across_guests import differs_only_where_absent
from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Evidence, Run, agree, independent, results
from twinrun.verdicts.judgement import Judgement, names, undecided
from twinrun.verdicts.luck import coincidence
from twinrun.verdicts.standard import PERTURBED_LUCK
from twinrun.wording import count

_GUESSED = "No hook fires in a bare run, so it can only guess how long `wait_hook` takes"
_SHARE_A_WAIT = (
    "Replace `wait_hook` with a step that every arm can see, such as `wait_output` or `wait_file`."
)


def blame_hooks(evidence: Evidence, arm: Arm, role: str) -> Judgement:
    """Judge hooked runs that differ from agreeing bare ones, as those of a program that varies do by chance."""
    bare, hooked = evidence.of("bare", role=role), evidence.of(arm, role=role)
    odd = [run for run in hooked if run.result != bare[0].result]
    facts = f"{len(bare)} bare runs{_where(role)} agree, and {len(odd)} of {len(hooked)} hooked runs differ from them"
    differing = names([bare[0], *odd])
    # The test assumes that each run could as well have been in the other arm.
    # A hooked run on a guest that had no bare one may differ because of the machine.
    guests = {run.guest for run in bare}
    if unexplained := differs_only_where_absent(evidence, role, ["bare", arm], guests):
        return replace(unexplained, differing=differing)
    rivals = [run for run in hooked if run.drawn and run.guest in guests]
    chance = coincidence(results(independent(bare)), results(rivals))
    if chance > PERTURBED_LUCK:
        reason = f"{facts}: that could be the hooks, or a program that seldom varies."
        return replace(undecided(reason, role, "bare", arm), differing=differing)
    if role in evidence.guessed_waits:
        reason = f"{facts}. {_GUESSED}, and that alone could explain it."
        return Judgement("inconclusive", reason, _SHARE_A_WAIT, differing=differing)
    step = "Remove hooks until the difference goes. Then put the hook that caused it at another place."
    return Judgement("perturbed", f"{facts}.", step, differing=differing, coincidence=chance)


def blame_guessed_wait(evidence: Evidence) -> Judgement | None:
    """Judge agreeing logged runs beside bare ones that guessed at a wait and differ. Otherwise return None."""
    bare, logged = evidence.of("bare"), evidence.of("log")
    if "main" not in evidence.guessed_waits or not agree(logged) or agree(bare + logged):
        return None
    facts = f"{len(logged)} logged runs agree, and bare runs differ from them"
    differing = names([logged[0], *(run for run in bare if run.result != logged[0].result)])
    if len(logged) < evidence.standard.agreeing:
        return replace(undecided(f"{facts}.", "main", "log"), differing=differing)
    reason = f"{facts}. {_GUESSED}, and that alone could explain it."
    return Judgement("inconclusive", reason, _SHARE_A_WAIT, differing=differing)


def blame_failure(evidence: Evidence, failed: Run) -> Judgement:
    """Judge a run that is no evidence. If the program failed under hooks, say how it fared without them."""
    reason = f"In a {failed.arm} run{_where(failed.role)}, {'; '.join(failed.faults)}."
    step = f"Look at it with `twinrun show`: {failed.name}"
    bare = evidence.of("bare", role=failed.role)
    if failed.arm == "bare" or not failed.program_failed or not bare:
        return Judgement("inconclusive", reason, step)
    if bare[-1].faults == failed.faults:
        return Judgement("inconclusive", f"{reason} A bare run, with no hooks, failed in the same way.", step)
    if bare[-1].faults:
        return Judgement("inconclusive", f"{reason} In a bare run, {'; '.join(bare[-1].faults)}.", step)
    # One failure may be that of a program that seldom fails, so this is not enough for `perturbed`.
    suspects = "pins" if failed.arm == "pin" else "hooks"
    reason += f" It did not fail in {count(len(bare), 'bare run')}, so the {suspects} may be the cause."
    return Judgement("inconclusive", reason, f"Remove {suspects} until it stops failing. {step}")


def _where(role: str) -> str:
    return " of the control" if role == "control" else ""
