"""The verdict. docs/verdicts.md gives these rules in words."""

from dataclasses import dataclass, replace
from typing import Literal

from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Evidence, Run, agree, apart, differing_files, results
from twinrun.verdicts.luck import coincidence
from twinrun.wording import count

Verdict = Literal["reproducible", "reproducible-when-pinned", "varies", "perturbed", "inconclusive"]
EXIT_STATUS: dict[Verdict, int] = {
    "reproducible": 0,
    "reproducible-when-pinned": 0,
    "varies": 1,
    "perturbed": 1,
    "inconclusive": 3,
}
PINNED_LUCK = 0.05
"""The most that pinned agreement may owe to chance."""
PERTURBED_LUCK = 0.01


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    next_step: str
    notes: tuple[str, ...] = ()
    agreeing: tuple[str, ...] = ()
    """The runs whose agreement carries the verdict."""
    differing: tuple[str, ...] = ()
    """The runs whose disagreement is to be explained."""
    refuted_by: tuple[str, ...] = ()
    coincidence: float | None = None
    wants: tuple[str, Arm] | None = None
    """The workload and arm of the run that could settle an inconclusive verdict."""


def judge(evidence: Evidence) -> Judgement:
    if unsound := _unsound(evidence):
        return unsound
    if short := _too_few(evidence, "main", [arm for arm in evidence.arms if arm != "pin"]):
        return short
    bare, logged = evidence.of("bare"), evidence.of("log")
    refuting = _refuting(evidence, "bare") + _refuting(evidence, "log")
    if agree(bare) and not refuting:
        if not agree(bare + logged):
            return _blame_hooks(bare, logged, "main")
        return _pins_on_a_steady_program(evidence)
    unpinned = bare + logged + evidence.stored("bare", "log")
    if agree(bare):
        cause = f"Today's runs agree, but the stored run {refuting[-1].name} has the same fingerprint and another result"
    else:
        cause = (
            f"{len(bare + logged)} unpinned runs gave {len(set(results(bare + logged)))} different results"
        )
    judgement = _pins_on_a_varying_program(evidence, unpinned, cause)
    if agree(bare):
        judgement = replace(judgement, refuted_by=_names(refuting) + judgement.refuted_by)
    if not judgement.differing:
        judgement = replace(judgement, differing=_names(bare + refuting[-1:] if agree(bare) else bare))
    return (
        judgement if judgement.verdict == "inconclusive" or not logged else _with_control(evidence, judgement)
    )


def _names(runs: list[Run]) -> tuple[str, ...]:
    return tuple(run.name for run in runs)


def _undecided(reason: str, role: str, arm: Arm) -> Judgement:
    return Judgement("inconclusive", reason, "Take more runs with --runs.", wants=(role, arm))


def _unsound(evidence: Evidence) -> Judgement | None:
    for run in evidence.runs:
        if run.faults:
            which = f"{run.arm} run" + " of the control" * (run.role == "control")
            step = f"Look at it with `twinrun show`: {run.name}"
            return Judgement("inconclusive", f"In a {which}, {'; '.join(run.faults)}.", step)
    changed = list(evidence.changed)
    for role in ("main", "control"):
        changed += differing_files(run for run in evidence.runs if run.role == role)
    if changed:
        reason = f"{', '.join(changed)} changed during the check, so the runs are not twins."
        return Judgement("inconclusive", reason, "Run the check again once nothing is being changed.")
    return None


def _too_few(evidence: Evidence, role: str, arms: list[Arm]) -> Judgement | None:
    for arm in arms:
        runs = evidence.of(arm, role=role)
        if len(runs) < 2:
            return _undecided(f"The {arm} arm has fewer than two runs.", role, arm)
        if agree(runs) and not apart(runs):
            return _undecided(f"The {arm} runs agree, but shared a second of the clock.", role, arm)
    return None


def _refuting(evidence: Evidence, arm: Arm, role: str = "main") -> list[Run]:
    """The stored runs that differ from an arm that agrees with itself today."""
    today = evidence.of(arm, role=role)
    if not today or not agree(today):
        return []
    return [run for run in evidence.stored(arm, role=role) if run.result != today[0].result]


def _blame_hooks(bare: list[Run], hooked: list[Run], role: str) -> Judgement:
    """The bare runs agree and the hooked ones differ from them, which a program that varies also does by chance."""
    chance = coincidence(results(bare), results(hooked))
    odd = [run for run in hooked if run.result != bare[0].result]
    where = " of the control" * (role == "control")
    facts = (
        f"{len(bare)} bare runs{where} agree, and {len(odd)} of {len(hooked)} hooked runs differ from them"
    )
    differing = _names([bare[0], *odd])
    if chance > PERTURBED_LUCK:
        reason = f"{facts}: that could be the hooks, or a program that seldom varies."
        return replace(
            _undecided(reason, role, "bare" if len(bare) <= len(hooked) else odd[0].arm), differing=differing
        )
    step = "Remove hooks until the difference goes, and move the one to blame."
    return Judgement("perturbed", f"{facts}.", step, differing=differing, coincidence=chance)


def _pinned_group(evidence: Evidence) -> list[Run]:
    """A logged run had the very values that its replays have, so it must agree with them too."""
    pinned = evidence.of("pin")
    return [run for run in evidence.of("log") if run.name == pinned[0].replays] + pinned


def _pins_fail(evidence: Evidence) -> Judgement | None:
    """Unless the pinned runs are enough, and agree."""
    if short := _too_few(evidence, "main", ["pin"]):
        return short
    step = "Run `twinrun hunt` on the probe to find what else must be pinned."
    group, refuting = _pinned_group(evidence), _refuting(evidence, "pin")
    if not agree(evidence.of("pin")):
        reason = (
            f"With every pin applied, {len(group)} runs gave {len(set(results(group)))} different results."
        )
        return Judgement("varies", reason, step, differing=_names(evidence.of("pin")))
    if not agree(group):
        reason = "The pinned runs do not reproduce the logged run whose values they replay."
        wider = "If the pinned value is wider than 32 bits, give its field a type. Otherwise r" + step[1:]
        return Judgement("varies", reason, wider, differing=_names(group[:2]))
    if refuting:
        reason = f"Today's pinned runs agree, but the stored run {refuting[-1].name} had the same pins and another result."
        return Judgement(
            "varies", reason, step, differing=_names([group[-1], refuting[-1]]), refuted_by=_names(refuting)
        )
    return None


def _pins_on_a_steady_program(evidence: Evidence) -> Judgement:
    bare, logged = evidence.of("bare"), evidence.of("log")
    notes: tuple[str, ...] = ()
    if "pin" in evidence.arms:
        if failure := _pins_fail(evidence):
            return replace(failure, notes=("The unpinned runs agreed.",))
        same = agree(bare + evidence.of("pin"))
        notes = (
            "The pins leave the result as it is."
            if same
            else "The pins change the result, the same way each time.",
        )
    reason = f"{len(bare)} bare runs agree" + (
        f", and {len(logged)} logged runs with them." if logged else "."
    )
    return Judgement(
        "reproducible", reason, "Use any of these captures as the reference.", notes, _names(bare + logged)
    )


def _pins_on_a_varying_program(evidence: Evidence, unpinned: list[Run], cause: str) -> Judgement:
    if "pin" not in evidence.arms:
        step = "Run `twinrun hunt` on the probe to find what to pin."
        if agree(evidence.of("bare")):
            step += " If something outside the probe has changed since, list it under `watch`."
        return Judgement("varies", f"{cause}, and the probe pins nothing.", step)
    if failure := _pins_fail(evidence):
        return replace(failure, notes=(f"{cause}.",))
    group = _pinned_group(evidence)
    others = [run for run in unpinned if run not in group]
    chance = coincidence(results(group), results(others))
    facts = f"{cause}; {len(evidence.of('pin'))} pinned runs agree"
    if chance > PINNED_LUCK:
        reason = f"{facts}, but so would {chance:.0%} of such groups if the pins did nothing."
        return _undecided(reason, "main", "pin" if len(group) <= len(others) else "bare")
    step = "Use a pinned capture as the reference, together with its pins' values."
    stored = len(evidence.stored("bare", "log"))
    notes = (f"The odds of the pins count {count(stored, 'stored unpinned run')} too.",) * bool(stored)
    return Judgement("reproducible-when-pinned", f"{facts}.", step, notes, _names(group), coincidence=chance)


def _with_control(evidence: Evidence, judgement: Judgement) -> Judgement:
    """A program that varies cannot show that the hooks are harmless. The control workload may."""

    def noting(note: str) -> Judgement:
        return replace(judgement, notes=(*judgement.notes, note))

    if not evidence.has_control:
        return noting(
            "The bare runs disagree, so they can neither clear nor blame the hooks. A `control` workload can."
        )
    if short := _too_few(evidence, "control", ["bare"]):
        return short
    bare = evidence.of("bare", role="control")
    if not agree(bare) or _refuting(evidence, "bare", "control"):
        return noting("The control disagrees with itself, so it can neither clear nor blame the hooks.")
    if short := _too_few(evidence, "control", [arm for arm in evidence.arms if arm != "bare"]):
        return short
    for arm in evidence.arms:
        if not agree(bare + (hooked := evidence.of(arm, role="control"))):
            return _blame_hooks(bare, hooked, "control")
    fired = [run.pinned for run in evidence.of("pin", role="control")]
    what = (
        "the hooks and pins are"
        if any(fired)
        else "the pins never fired, and the hooks are"
        if fired
        else "the hooks are"
    )
    return noting(
        f"On the control, {what} neutral: all {len(evidence.of(*evidence.arms, role='control'))} runs agree."
    )
