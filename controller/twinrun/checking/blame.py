"""Whether the hooks are to blame when hooked runs differ from bare ones."""

from dataclasses import replace

from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Evidence, agree, results
from twinrun.verdicts.judgement import Judgement, names, undecided
from twinrun.verdicts.luck import coincidence
from twinrun.verdicts.standard import PERTURBED_LUCK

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
    chance = coincidence(results(bare), results(run for run in hooked if run.drawn))
    if chance > PERTURBED_LUCK:
        reason = f"{facts}: that could be the hooks, or a program that seldom varies."
        return replace(undecided(reason, role, "bare", arm), differing=differing)
    if role in evidence.guessed_waits:
        reason = f"{facts}. {_GUESSED}, and that alone could explain it."
        return Judgement("inconclusive", reason, _SHARE_A_WAIT, differing=differing)
    step = "Remove hooks until the difference goes, and move the one to blame."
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


def _where(role: str) -> str:
    return " of the control" if role == "control" else ""
