"""Decides a check's verdict. docs/verdicts.md gives these rules in words."""

from collections.abc import Sequence
from dataclasses import replace

from twinrun.checking.across_guests import blame_machines, differs_only_where_absent
from twinrun.checking.blame import blame_failure, blame_guessed_wait, blame_hooks
from twinrun.checking.event_outputs import HOW_TO_CLEAR, judge_with_files, not_cleared, of_hooked_runs
from twinrun.checking.history import all_dissent, notes_on, refuting, runs_to_agree, stored_reference
from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Evidence, Run, agree, apart, differing_files, independent, results
from twinrun.verdicts.judgement import Judgement, names, undecided
from twinrun.verdicts.luck import coincidence
from twinrun.wording import first_few


def judge(evidence: Evidence) -> Judgement:
    """Return the verdict that the evidence carries, naming every stored run that contradicts it."""
    if evidence.compares_events:
        return _unsound(evidence) or _judge_with_events(evidence)
    judgement = _unsound(evidence) or blame_machines(_judge_sound_runs(evidence), evidence)
    stored = all_dissent(evidence)
    unnamed = [dissent for dissent in stored if dissent.run.name not in judgement.reason]
    refuted_by = tuple(dissent.run.name for dissent in stored if dissent.refutes)
    return replace(judgement, refuted_by=refuted_by).noting(*notes_on(unnamed))


def _unsound(evidence: Evidence) -> Judgement | None:
    """Return why the runs cannot be compared at all, or None if they can."""
    for run in evidence.runs:
        if run.faults:
            return blame_failure(evidence, run)
    changed = list(evidence.changed)
    for role in ("main", "control"):
        changed += differing_files(run for run in evidence.runs if run.role == role)
    if changed:
        reason = f"{first_few(changed)} changed during the check, so the runs cannot be compared."
        return Judgement("inconclusive", reason, "Run the check again once nothing is being changed.")
    return None


def _judge_with_events(evidence: Evidence) -> Judgement:
    """Judge sound runs whose events are an output. With no other output, only a control can clear the hooks."""
    if "bare" in evidence.arms:
        return judge_with_files(evidence, judge)
    judgement = judge(of_hooked_runs(evidence))
    if not judgement.agreeing:
        return judgement
    if not evidence.has_control:
        return not_cleared(judgement).noting(HOW_TO_CLEAR)
    judgement = _with_control(replace(evidence, arms=(*evidence.arms, "bare")), judgement)
    return not_cleared(judgement) if judgement.agreeing and not judgement.clears_hooks else judgement


def _judge_sound_runs(evidence: Evidence) -> Judgement:
    """Decide whether the program is steady, is disturbed by the hooks, or varies, and judge it as that."""
    if short := _without_twins(evidence, "main", _unpinned_arms(evidence)):
        return short
    bare, logged = evidence.of("bare"), evidence.of("log")
    stored = refuting(evidence, "bare", "log")
    if not stored:
        if guessed := blame_guessed_wait(evidence):
            return guessed
        if agree(bare + logged):
            return _steady_program(evidence)
        if bare and agree(bare):
            return blame_hooks(evidence, "log", "main")
    # Where events are compared, no bare run takes part.
    plainest = bare or logged
    if agree(plainest):
        cause = (
            f"Today's runs agree, but the stored run {stored[-1].name} had the same set-up and another result"
        )
        differing = names([*plainest, stored[-1]])
    else:
        distinct = len(set(results(bare + logged)))
        cause = f"{len(bare + logged)} unpinned runs gave {distinct} different results"
        differing = names(plainest)
    judgement = _varying_program(evidence, cause)
    if not judgement.differing:
        judgement = replace(judgement, differing=differing)
    if judgement.verdict == "inconclusive" or not logged or not bare:
        return judgement
    return _with_control(evidence, judgement)


def _unpinned_arms(evidence: Evidence) -> list[Arm]:
    return [arm for arm in evidence.arms if arm != "pin"]


def _without_twins(evidence: Evidence, role: str, arms: Sequence[Arm]) -> Judgement | None:
    """Ask for a run if one of these arms lacks two, or agrees only within one second. Otherwise return None."""
    if lacking := [arm for arm in arms if len(evidence.of(arm, role=role)) < 2]:
        return undecided(f"The {lacking[0]} arm has fewer than two runs.", role, *lacking)
    twins = {arm: evidence.of(arm, role=role) for arm in arms}
    if role == "main" and "pin" in arms and agree(evidence.pinned_group()):
        twins["pin"] = evidence.pinned_group()
    if close := [arm for arm, runs in twins.items() if agree(runs) and not apart(runs)]:
        return undecided(
            f"The {close[0]} runs agree, but shared a second of the clock, so they may share a seed too.",
            role,
            *close,
        )
    return None


def _too_few(evidence: Evidence, agreeing: list[Run], role: str, arms: Sequence[Arm]) -> Judgement | None:
    """Ask for a run in one of these arms if the agreement could too easily be luck. Otherwise return None."""
    needed = runs_to_agree(evidence, *arms, role=role)
    if (counted := len(independent(agreeing))) < needed:
        return undecided(f"Only {counted} runs agree, of the {needed} that are needed.", role, *arms)
    untried = {run.guest for run in evidence.runs} - {run.guest for run in agreeing} - evidence.absent
    if role == "main" and untried:
        return undecided(f"None of the runs that agree was on {', '.join(sorted(untried))}.", role, *arms)
    return None


def _stored_sixth(evidence: Evidence, agreeing: list[Run], role: str) -> list[Run]:
    """Return the stored run that completes an agreement which is one run short. Otherwise return none."""
    if len(independent(agreeing)) != evidence.standard.agreeing - 1:
        return []
    stored = stored_reference(evidence, role)
    return [stored] if stored else []


def _pins_fail(evidence: Evidence) -> Judgement | None:
    """Return why the pinned runs fail, or None if they agree with each other, their source and history."""
    if short := _without_twins(evidence, "main", ["pin"]):
        return short
    pinned, group = evidence.of("pin"), evidence.pinned_group()
    step = "Run `twinrun hunt` on the probe to find what else must be pinned."
    if not agree(pinned):
        distinct = len(set(results(group)))
        reason = f"With every pin applied, {len(group)} runs gave {distinct} different results."
        return Judgement("varies", reason, step, differing=names(pinned))
    source = evidence.comparable(evidence.source) if evidence.source else group[0]
    if source.result != pinned[0].result:
        which = f"the stored run {source.name}," if evidence.source else "the logged run"
        return Judgement(
            "varies",
            f"The pinned runs do not reproduce {which} whose values they replay.",
            "Run `twinrun hunt` on the probe to find what else must be pinned. "
            "If the pinned value is wider than 32 bits, first give its field a type.",
            differing=names([source, pinned[0]]),
        )
    if stored := refuting(evidence, "pin"):
        reason = f"Today's pinned runs agree, but the stored run {stored[-1].name} had the same pins and another result."
        return Judgement("varies", reason, step, differing=names([pinned[-1], stored[-1]]))
    return None


def _steady_program(evidence: Evidence) -> Judgement:
    """Judge a program whose unpinned runs all agree."""
    bare, logged = evidence.of("bare"), evidence.of("log")
    notes = []
    if "pin" in evidence.arms:
        if failure := _pins_fail(evidence):
            return failure.noting("The unpinned runs agreed.")
        if agree(bare + logged + evidence.of("pin")):
            notes.append("The pins leave the result as it is.")
        elif short := _too_few(evidence, evidence.of("pin"), "main", ["pin"]):
            return short
        else:
            notes.append("The pins change the result, the same way each time.")
    stored = _stored_sixth(evidence, bare + logged, "main")
    agreeing = stored + bare + logged
    if short := _too_few(evidence, agreeing, "main", _unpinned_arms(evidence)):
        return short
    if stored:
        notes.append(f"The stored run {stored[0].name} agrees too, and is one of the six that are needed.")
    reason = f"{len(bare)} bare runs agree"
    if not bare:
        reason = f"{len(logged)} logged runs agree"
    elif logged:
        reason += f", and {len(logged)} logged runs with them"
    step = "Nothing needs pinning. Compare your engine with any of these captures."
    return Judgement("reproducible", f"{reason}.", step, tuple(notes), names(agreeing))


def _varying_program(evidence: Evidence, cause: str) -> Judgement:
    """Judge a program whose unpinned runs disagree, with each other or with history."""
    if "pin" not in evidence.arms:
        step = "Run `twinrun hunt` on the probe to find what to pin."
        if agree(evidence.of("bare") or evidence.of("log")):
            step += " If something outside the probe has changed since, list it under `watch`."
        return Judgement("varies", f"{cause}, and the probe pins nothing.", step)
    if failure := _pins_fail(evidence):
        return failure.noting(f"{cause}.")
    group = evidence.pinned_group()
    if short := _too_few(evidence, group, "main", ["pin"]):
        return short
    guests = {run.guest for run in group}
    if unexplained := differs_only_where_absent(evidence, "main", _unpinned_arms(evidence), guests):
        return unexplained
    # Runs that could differ from the pinned ones for another reason would flatter a useless pin. So
    # stored runs do not count here, and neither do bare runs that guessed at a wait.
    rivals: list[Arm] = ["log"] if "main" in evidence.guessed_waits else _unpinned_arms(evidence)
    others = [run for run in evidence.of(*rivals) if run not in group]
    # Nor do those on a guest that had no pinned run, since it may be the machine that sets them apart.
    others = [run for run in others if run.guest in guests]
    chance = coincidence(results(independent(group)), results(others))
    facts = f"{cause}; {len(evidence.of('pin'))} pinned runs agree"
    if chance > evidence.standard.pinned_luck:
        reason = f"{facts}, but if the pins did nothing, luck would give that {chance:.0%} of the time."
        return undecided(reason, "main", "pin", rivals[-1])
    step = "Compare your engine with a pinned capture, and give it the same pinned values."
    return Judgement("reproducible-when-pinned", f"{facts}.", step, agreeing=names(group), coincidence=chance)


def _with_control(evidence: Evidence, judgement: Judgement) -> Judgement:
    """Add what the control workload shows of the hooks, which a program that varies cannot show."""
    if not evidence.has_control:
        return judgement.noting(
            "The program varies without hooks, so these runs cannot show whether the hooks change it. "
            "To test that, add a `control`: a workload on which it does not vary."
        )
    runs, bare = evidence.of(*evidence.arms, role="control"), evidence.of("bare", role="control")
    if not runs:
        return undecided("The control has not been run.", "control", "log")
    if not agree(bare) or refuting(evidence, "bare", role="control"):
        return judgement.noting(
            "The control disagrees with itself, so it cannot show whether the hooks change the program."
        )
    if short := _without_twins(evidence, "control", evidence.arms):
        return short
    for arm in evidence.arms:
        if not agree(bare + evidence.of(arm, role="control")):
            blame = blame_hooks(evidence, arm, "control")
            if blame.verdict == "inconclusive" and not blame.wants:
                return judgement.noting(
                    f"The control cannot show whether the hooks change the program: {blame.reason}"
                )
            return blame
    if refuting(evidence, *evidence.arms, role="control"):
        return judgement.noting(
            "The control disagrees with a stored run, so it cannot show whether the hooks change the program."
        )
    stored = _stored_sixth(evidence, runs, "control")
    runs = stored + runs
    if short := _too_few(evidence, runs, "control", evidence.arms):
        return short
    cleared = replace(judgement, clears_hooks=True)
    if stored:
        cleared = cleared.noting(f"The stored run {stored[0].name} counts as one of the control's six.")
    return cleared.noting(f"On the control, {_what_ran(evidence)} harmless: all {len(runs)} runs agree.")


def _what_ran(evidence: Evidence) -> str:
    """Return the subject of the sentence that says what was harmless on the control."""
    pinned = evidence.of("pin", role="control")
    if any(run.pinned for run in pinned):
        return "the hooks and pins are"
    if pinned:
        return "the pins never fired, and the hooks are"
    return "the hooks are"
