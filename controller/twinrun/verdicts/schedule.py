"""Which run a check takes next, and when it has enough. docs/verdicts.md gives these rules in words."""

from collections.abc import Callable

from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Evidence, Run, agree, apart, results
from twinrun.verdicts.judge import Judgement, judge

CHEAP_SECONDS = 1.5
"""What an arm may spend on runs beyond its two, for a surer verdict."""
MOST_RUNS = 10
SURE_RUNS = 6
"""Fewer agreeing runs miss one of two equally likely outcomes over 1 time in 20."""
SURE_LUCK = 0.01
"""Stopping as soon as the pins beat chance would pass useless ones nearly as often as that rule allows."""
SURE_SECONDS = 15.0
"""What a check spends on an agreement that falls short of those two."""
EXTRA_RUNS = 20
"""How many more a verdict may ask for, or three times as many if runs are cheap."""
_SPACED_EXTRAS = 6
_ENOUGH_TO_EXPLAIN = 3

Take = Callable[[Evidence, str, Arm, list[Run]], Evidence]
"""Adds a run of that workload and arm, which starts in a later second than the given runs ended in."""


def gather(evidence: Evidence, take: Take, runs: int | None) -> Evidence:
    """`runs` is the least for each arm. Without it, their cost decides."""
    targets: dict[Arm, int] = {}
    while arms := [arm for arm in evidence.arms if _wants_more(evidence, arm, targets.get(arm, 2), runs)]:
        for arm in arms:
            done = evidence.of(arm)
            halfway = len(done) >= targets.get(arm, 2) / 2
            evidence = take(
                evidence, "main", arm, done[:1] if halfway and agree(done) and not apart(done) else []
            )
            if evidence.runs[-1].faults:
                return evidence
            affordable = int(CHEAP_SECONDS / evidence.runs[-1].cost)
            targets[arm] = runs or max(targets.get(arm, 2), min(affordable, MOST_RUNS))
    cheap = min(targets.values()) >= MOST_RUNS
    spare = 0.0 if runs else SURE_SECONDS
    for extra in range(EXTRA_RUNS * (3 if cheap else 1)):
        judgement = judge(evidence)
        wants = judgement.wants
        if _is_thin(judgement):
            cheapest = min(_repeatable(evidence, judgement), key=lambda run: run.cost)
            spare -= cheapest.cost
            wants = ("main", cheapest.arm) if spare >= 0 else None
        if not wants:
            break
        role, arm = wants
        done = evidence.of(arm, role=role)
        # Bare runs in new seconds soon show up a program that reads the clock.
        spaced = not apart(done) or (arm == "bare" and extra < _SPACED_EXTRAS)
        evidence = take(evidence, role, arm, done if spaced else [])
    return evidence


def _wants_more(evidence: Evidence, arm: Arm, target: int, asked: int | None) -> bool:
    done = evidence.of(arm)
    # Once every unpinned run has differed from every other, more of them would say nothing new.
    unpinned = results(evidence.of("bare", "log"))
    settled = not agree(done) if arm == "pin" else len(set(unpinned)) == len(unpinned)
    return len(done) < (min(target, _ENOUGH_TO_EXPLAIN) if settled and not asked else target)


def _is_thin(judgement: Judgement) -> bool:
    agreeing = len(judgement.agreeing)
    return agreeing > 0 and (agreeing < SURE_RUNS or (judgement.coincidence or 0) > SURE_LUCK)


def _repeatable(evidence: Evidence, judgement: Judgement) -> list[Run]:
    """The agreeing runs whose twins would agree too: so not the logged run that pins replay."""
    agreeing = [run for run in evidence.runs if run.name in judgement.agreeing]
    return [run for run in agreeing if run.arm == "pin"] or agreeing
