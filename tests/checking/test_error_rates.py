"""The real schedule and judge on simulated programs: a check errs no more often than it says."""

import random
from dataclasses import replace
from itertools import product

import pytest

from twinrun.checking.judge import judge
from twinrun.checking.plan import Planner
from twinrun.checking.slot import Prerequisites
from twinrun.verdicts.evidence import Evidence, Run
from twinrun.verdicts.luck import unseen_rate

CHEAP, SLOW = 0.03, 30.0
ALL_ARMS = ("log", "bare", "pin")
NO_RUNS = Evidence((), ALL_ARMS)


def simulate(result, cost, lot, start=NO_RUNS, *, runs=None, replays=False):
    """Return the evidence of one check. `result` gives a run's result from its role, arm and number."""

    def take(evidence, slots):
        ((role, arm),) = [(slot.role, slot.arm) for slot in slots]
        n = len(evidence.runs)
        source = "0" if replays and arm == "pin" else None
        outcome = str(result(role, arm, n))
        run = Run(str(n), arm, outcome, 2 * n + 0.5, 2 * n + 0.6, role, cost=cost, replays=source)
        return replace(evidence, runs=(*evidence.runs, run))

    return Planner(runs, lot, ["local"], Prerequisites(replays)).gather(start, take)


def verdicts(result, cost, checks, start=NO_RUNS, **options):
    lot = random.Random(1)
    return [judge(simulate(result, cost, lot, start, **options)).verdict for _ in range(checks)]


def coin(rate):
    """Return a program that has its second result in this share of runs, whatever is hooked or pinned."""
    luck = random.Random(2)
    return lambda *_: luck.random() < rate


def share(found, verdict):
    return found.count(verdict) / len(found)


def over_all_tosses(program, cost, start):
    """Return the judgement for each of the 1,024 ways in which a coin can fall in a check's first ten tosses."""
    lot = random.Random(1)
    return [
        judge(simulate(program(iter([*tosses, *[0, 1] * 50])), cost, lot, start))
        for tosses in product((0, 1), repeat=10)
    ]


@pytest.mark.parametrize("cost", [0.5, SLOW])
@pytest.mark.parametrize("arms", [("bare",), ("log", "bare"), ALL_ARMS])
def test_a_fair_coin_is_called_reproducible_at_most_1_time_in_30_however_slow(arms, cost):
    def program(tosses):
        return lambda *_: next(tosses)

    found = over_all_tosses(program, cost, Evidence((), arms))
    assert share([each.verdict for each in found], "reproducible") <= 1 / 30


def test_a_coin_that_the_pins_leave_behind_is_missed_at_most_1_time_in_30():
    def program(tosses):
        return lambda _, arm, n: next(tosses) if arm == "pin" else f"seed {n}"

    found = over_all_tosses(program, SLOW, Evidence((), ALL_ARMS))
    assert 0 < share([each.verdict for each in found], "reproducible-when-pinned") <= 1 / 30


def test_a_control_that_tosses_a_coin_clears_the_hooks_at_most_1_time_in_30():
    def program(tosses):
        return lambda role, _, n: next(tosses) if role == "control" else n

    found = over_all_tosses(program, SLOW, Evidence((), ("log", "bare"), has_control=True))
    assert 0 < sum("harmless" in "".join(each.notes) for each in found) / len(found) <= 1 / 30


@pytest.mark.parametrize("replays", [False, True])
@pytest.mark.parametrize("rate", [1 / 2, 1 / 3, 1 / 5, 1 / 8, 1 / 16])
def test_a_pin_that_does_nothing_passes_at_most_1_time_in_50_and_its_hook_is_seldom_blamed(rate, replays):
    found = verdicts(coin(rate), SLOW, 1000, replays=replays)
    assert share(found, "reproducible-when-pinned") <= 1 / 50
    assert share(found, "perturbed") <= 1 / 100


@pytest.mark.parametrize("rate", [1 / 4, 1 / 10])
def test_cheap_runs_give_a_useless_pin_no_better_chance(rate):
    assert share(verdicts(coin(rate), CHEAP, 400), "reproducible-when-pinned") <= 1 / 50


def test_stored_runs_of_another_day_do_not_vouch_for_a_useless_pin():
    yesterday = tuple(Run(f"old{n}", "bare", "monday", 0, 1) for n in range(20))
    found = verdicts(lambda *_: "tuesday", SLOW, 5, Evidence((), ALL_ARMS, history=yesterday))
    assert set(found) == {"inconclusive"}


@pytest.mark.parametrize("cost", [CHEAP, SLOW])
@pytest.mark.parametrize("arms", [("log", "bare"), ALL_ARMS])
@pytest.mark.parametrize("period", [2, 3])
def test_a_program_that_changes_in_turn_does_not_keep_step_with_the_arms(period, arms, cost):
    found = verdicts(lambda _, __, n: n % period == 0, cost, 300, Evidence((), arms))
    assert share(found, "perturbed") <= 1 / 100
    assert share(found, "reproducible-when-pinned") <= 1 / 50


@pytest.mark.parametrize("cost", [CHEAP, 1.0])
def test_a_variation_at_the_printed_rate_is_missed_about_1_time_in_20(cost):
    bare = Evidence((), ("bare",))
    rate = unseen_rate(len(simulate(lambda *_: 0, cost, random.Random(1), bare).runs))
    assert share(verdicts(coin(rate), cost, 600, bare), "reproducible") == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("cost", [CHEAP, SLOW])
@pytest.mark.parametrize("runs", [None, 2])
def test_a_pin_that_ends_all_variation_is_always_believed_and_a_harmful_hook_always_blamed(cost, runs):
    pinned = verdicts(lambda _, arm, n: arm == "pin" or n + 2, cost, 200, runs=runs)
    assert set(pinned) == {"reproducible-when-pinned"}
    assert set(verdicts(lambda _, arm, n: arm == "bare", cost, 200, runs=runs)) == {"perturbed"}


@pytest.mark.parametrize(
    ("arms", "result", "asked", "taken"),
    [
        (("bare",), lambda *_: 0, None, 6),
        (("bare",), lambda *_: 0, 2, 2),
        (("bare",), lambda _, __, n: n, None, 2),
        (("log", "bare"), lambda *_: 0, None, 6),
        (ALL_ARMS, lambda _, arm, n: 0 if arm == "pin" else n, None, 9),
    ],
)
def test_a_slow_program_gets_no_more_runs_than_the_bounds_need(arms, result, asked, taken):
    evidence = simulate(result, SLOW, random.Random(1), Evidence((), arms), runs=asked, replays=True)
    assert judge(evidence).verdict != "inconclusive"
    assert len(evidence.runs) == taken
