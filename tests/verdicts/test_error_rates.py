"""The real schedule and judge on simulated programs: a check errs no more often than it says."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from twinrun.verdicts.evidence import Evidence, Run
from twinrun.verdicts.judge import judge
from twinrun.verdicts.luck import unseen_rate
from twinrun.verdicts.schedule import gather

CHECKS = 600
CHEAP, SLOW = 0.03, 20.0


def judgements(result, cost, arms=("log", "bare", "pin")):
    """`result` gives a run's result from its arm and a fresh number between 0 and 1."""
    luck = random.Random(1)

    def take(evidence, role, arm, after):
        n = len(evidence.runs)
        run = Run(str(n), arm, str(result(arm, luck.random())), 2 * n + 0.5, 2 * n + 0.6, role, cost=cost)
        return replace(evidence, runs=(*evidence.runs, run))

    return [judge(gather(Evidence((), arms), take, None)) for _ in range(CHECKS)]


def share(found, verdict):
    return Counter(each.verdict for each in found)[verdict] / len(found)


@pytest.mark.parametrize(("cost", "most"), [(CHEAP, 0.02), (SLOW, 0.05)])
@pytest.mark.parametrize("rate", [1 / 2, 1 / 4, 1 / 7, 1 / 12])
def test_a_pin_that_does_nothing_is_seldom_believed_and_its_hook_seldom_blamed(rate, cost, most):
    found = judgements(lambda _, number: number < rate, cost)
    assert share(found, "reproducible-when-pinned") <= most
    assert share(found, "perturbed") <= 0.015


@pytest.mark.parametrize("cost", [CHEAP, 1.0])
def test_a_variation_at_the_printed_rate_is_missed_about_1_time_in_20(cost):
    (runs,) = {len(each.agreeing) for each in judgements(lambda *_: 0, cost, ("bare",))}
    rate = unseen_rate(runs)
    found = judgements(lambda _, number: number < rate, cost, ("bare",))
    assert share(found, "reproducible") == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("cost", [CHEAP, SLOW])
def test_a_pin_that_ends_all_variation_is_always_believed(cost):
    assert (
        share(judgements(lambda arm, number: arm == "pin" or number, cost), "reproducible-when-pinned") == 1
    )
