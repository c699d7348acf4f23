"""Decides which run a check takes next, and when it has enough. docs/verdicts.md gives these rules in words."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from random import Random

from twinrun.checking.judge import judge
from twinrun.probe.plan import Plan
from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Evidence, Run, agree, apart, results
from twinrun.verdicts.standard import standard_for

CHEAP_SECONDS = 1.5
"""What an arm may spend on runs beyond those that the verdict needs, to catch rarer variation."""
MOST_CHEAP_RUNS = 10
_SPACED_EXTRAS = 6
"""Among this many of the runs that the judge asks for, each bare one waits for a new second."""
_ENOUGH_TO_EXPLAIN = 3
"""How many disagreeing runs it takes to say whether they always differ in the same places."""

Take = Callable[[Evidence, str, Arm, list[Run]], Evidence]
"""Adds a run of that workload and arm, which starts in a later second than the given runs ended in."""


def before_any_run(plans: Mapping[str, Plan]) -> Evidence:
    """Return the evidence that a check starts from. `plans` has one for `main`, and perhaps one for `control`."""
    return Evidence(
        runs=(),
        arms=_arms_of(plans["main"]),
        has_control="control" in plans,
        guessed_waits=tuple(role for role, plan in plans.items() if _acts_on_a_guess(plan)),
    )


def _arms_of(plan: Plan) -> tuple[Arm, ...]:
    """Return the probe's arms. The log arm goes first, so that a wrong hook shows at once."""
    if plan.has_pins:
        return ("log", "bare", "pin")
    if plan.probe.spec.is_instrumented:
        return ("log", "bare")
    return ("bare",)


def _acts_on_a_guess(plan: Plan) -> bool:
    """Return whether a step acts on the program after `wait_hook`, for which a bare run waits a set time."""
    verbs = [step["do"] for step in plan.workload["steps"]]
    if "wait_hook" not in verbs:
        return False
    later = verbs[verbs.index("wait_hook") :]
    return any(not verb.startswith("wait_") and verb != "sleep" for verb in later)


def gather(evidence: Evidence, take: Take, runs: int | None, lot: Random) -> Evidence:
    """Take runs until they carry a verdict. `runs` is the least for each arm, if the user has asked.

    `lot` draws the arm of each run. A fixed order could keep step with something in the program, such as two
    save slots that it uses in turn, and the difference would then pass for the doing of the hooks or pins.
    """
    evidence = replace(evidence, standard=standard_for(runs))
    # The first arm is the log arm, if there is one: the others take their values and their pace from it.
    evidence = _take(evidence, take, "main", evidence.arms[0], [])
    while not evidence.runs[-1].faults and (owed := _owed(evidence, runs)):
        arm = lot.choice(owed)
        done = evidence.of(arm)
        # Waiting for the next second is put off until halfway, as the second may end by itself.
        must_wait = len(done) >= owed.count(arm) and agree(done) and not apart(done)
        evidence = _take(evidence, take, "main", arm, done[:1] if must_wait else [])
    for extra in range(evidence.standard.extra_runs):
        wants = judge(evidence).wants
        if not wants:
            break
        arm = lot.choice(wants.arms)
        done = evidence.of(arm, role=wants.role)
        # Bare runs in new seconds soon show up a program that reads the clock.
        spaced = not apart(done) or (arm == "bare" and extra < _SPACED_EXTRAS)
        evidence = _take(evidence, take, wants.role, arm, done if spaced else [])
    last = evidence.runs[-1]
    if last.program_failed and not evidence.of("bare", role=last.role):
        # Only a bare run can show whether the program fails without the hooks too.
        evidence = _take(evidence, take, last.role, "bare", [])
    return evidence


def _take(evidence: Evidence, take: Take, role: str, arm: Arm, after: list[Run]) -> Evidence:
    """Take a run, and mark the first of each workload as one whose arm was not drawn by lot."""
    is_first = not evidence.of(*evidence.arms, role=role)
    evidence = take(evidence, role, arm, after)
    if is_first:
        return replace(evidence, runs=(*evidence.runs[:-1], replace(evidence.runs[-1], drawn=False)))
    return evidence


def _owed(evidence: Evidence, asked: int | None) -> list[Arm]:
    """Return each arm once for every run that it lacks, so that drawing from the list shuffles the runs."""
    owed: list[Arm] = []
    for arm in evidence.arms:
        lacking = (asked or _default_runs(evidence, arm)) - len(evidence.of(arm))
        owed += [arm] * lacking
    return owed


def _default_runs(evidence: Evidence, arm: Arm) -> int:
    """Return how many runs an arm gets before the judge is first asked."""
    done = evidence.of(arm)
    cost = min(run.cost for run in done or evidence.runs)
    affordable = max(2, min(int(CHEAP_SECONDS / cost), MOST_CHEAP_RUNS))
    unpinned = results(evidence.of("bare", "log"))
    if arm != "pin":
        # Once every unpinned run has differed from every other, more of them would say nothing new.
        always_varies = len(set(unpinned)) == len(unpinned) > 1
        return min(affordable, _ENOUGH_TO_EXPLAIN) if always_varies else affordable
    if not agree(done):
        return min(affordable, _ENOUGH_TO_EXPLAIN)
    if len(set(unpinned)) > 1:
        # The pins will have to carry the verdict. The logged run that they replay may supply the last.
        return max(affordable, evidence.standard.agreeing - 1)
    return affordable
