"""The real planning and rules on simulated guests, of which vm1 is slow and one may be unlike the rest."""

import random
from dataclasses import replace
from itertools import permutations, product

import pytest

from support.simulated import ALL_ARMS, SimulatedCheck
from twinrun.checking.judge import judge
from twinrun.verdicts import machines
from twinrun.verdicts.evidence import Evidence, Run


def checks(program, number, **options):
    lot = random.Random(1)
    return [SimulatedCheck(program, lot, **{"slowness": 3} | options) for _ in range(number)]


def share(found, verdict):
    return sum(each.judgement.verdict == verdict for each in found) / len(found)


def replayed(run, evidence):
    """The result of a program whose unpinned runs all differ, and whose pins work."""
    return evidence.of("log")[0].result if run.arm == "pin" else run.name


@pytest.mark.parametrize(("guests", "odd"), [(3, "vm0"), (3, "vm2"), (7, "vm0"), (7, "vm1"), (7, "vm6")])
@pytest.mark.parametrize(("arms", "replays"), [(("log", "bare"), False), (ALL_ARMS, False), (ALL_ARMS, True)])
def test_a_guest_that_is_unlike_the_rest_is_named_and_no_hook_or_pin_answers_for_it(
    guests, odd, arms, replays
):
    for check in checks(lambda run, _: run.guest == odd, 8, guests=guests, arms=arms, replays=replays):
        assert check.judgement.verdict == "varies"
        assert f"between machines, not between processes: {odd} is the odd one out" in check.judgement.reason


def test_pins_that_work_on_all_guests_but_one_are_not_believed():
    def program(run, _):
        return run.guest == "vm6" if run.arm == "pin" else run.name

    for check in checks(program, 20):
        assert (check.judgement.verdict, "vm6 is the odd one out" in check.judgement.reason) == (
            "varies",
            True,
        )


@pytest.mark.parametrize("replays", [False, True])
@pytest.mark.parametrize(("guests", "odd"), [(3, None), (7, None), (7, "vm2")])
def test_a_coin_is_seldom_put_down_to_the_pins_the_hooks_or_the_machines(guests, odd, replays):
    luck = random.Random(2)
    found = checks(
        lambda run, _: (luck.random() < 1 / 3, run.guest == odd), 100, guests=guests, replays=replays
    )
    assert share(found, "reproducible-when-pinned") <= 1 / 50
    assert share(found, "perturbed") <= 1 / 100
    if not odd:
        assert sum("between machines" in each.judgement.reason for each in found) <= 3


def test_a_coin_that_is_tossed_by_the_clocks_second_is_missed_at_most_1_time_in_30():
    def verdict(tosses):
        """Each second that a run starts in gets the next toss."""
        left, by_second = iter([*tosses, *[0, 1] * 50]), {}

        def program(run, _):
            if int(run.started) not in by_second:
                by_second[int(run.started)] = next(left)
            return by_second[int(run.started)]

        return SimulatedCheck(program, random.Random(1), arms=("log", "bare")).judgement.verdict

    found = [verdict(tosses) for tosses in product((0, 1), repeat=7)]
    assert 0 < found.count("reproducible") / len(found) <= 1 / 30


def test_a_program_that_uses_two_slots_in_turn_on_each_guest_varies():
    def program(run, evidence):
        return sum(earlier.guest == run.guest for earlier in evidence.runs) % 2

    assert share(checks(program, 30) + checks(program, 30, guests=2, replays=True), "varies") == 1


def test_a_harmful_hook_is_blamed_on_a_fleet_too():
    assert share(checks(lambda run, _: run.arm == "bare", 20, arms=("log", "bare")), "perturbed") == 1


def test_a_slow_guest_changes_neither_which_runs_are_taken_nor_where():
    def taken(slowness):
        found = checks(replayed, 1, replays=True, slowness=slowness)[0]
        return [(run.arm, run.guest) for run in found.evidence.runs]

    assert taken(1) == taken(5)


def test_seven_guests_settle_a_program_that_always_varies_in_two_rounds_with_pins_on_every_guest():
    for check in checks(replayed, 20, replays=True):
        assert (check.judgement.verdict, len(check.rounds)) == ("reproducible-when-pinned", 2)
        agreeing = check.evidence.pinned_group()
        assert len({run.guest for run in agreeing}) == 7
        assert len({int(run.started) for run in agreeing}) >= 6


def test_seven_outcomes_and_a_control_usually_take_three_rounds():
    luck = random.Random(2)

    def program(run, evidence):
        if run.role == "control":
            return "steady"
        return replayed(run, evidence) if run.arm == "pin" else luck.randrange(7)

    found = checks(program, 60, replays=True, control=True)
    assert share(found, "reproducible-when-pinned") == 1
    assert all("hooks are harmless" in each.judgement.notes[-1] for each in found)
    assert sum(len(each.rounds) for each in found) / len(found) <= 3.25


def test_a_steady_program_never_has_its_control_run():
    for check in checks(lambda *_: 0, 10, replays=True, control=True):
        assert {run.role for run in check.evidence.runs} == {"main"}


def test_runs_that_began_in_one_second_on_different_guests_count_as_one():
    together = [Run(f"r{n}", "bare", "same", 100.2, 130, guest=f"vm{n}") for n in range(7)]
    later = Run("later", "bare", "same", 131.1, 160, guest="vm0")
    assert "Only 2 runs agree" in judge(Evidence((*together, later), ("bare",))).reason


def test_a_stored_run_of_a_guest_that_is_left_out_today_refutes_only_if_that_guest_varied():
    today = tuple(Run(f"r{n}", "bare", "same", 2 * n, 2 * n + 0.1, guest="vm0") for n in range(12))
    odd = Run("odd", "bare", "other", 0, 1, guest="vm3")
    excused = judge(Evidence(today, ("bare",), history=(odd,)))
    assert (excused.verdict, "its guest (vm3)" in excused.notes[-1]) == ("reproducible", True)
    assert judge(Evidence(today, ("bare",), history=(odd, replace(odd, result="same")))).verdict == "varies"


@pytest.mark.parametrize(
    "results", [["aa", "bb"], ["aa", "aa", "bb"], ["a", "aa", "bbb"], ["aa", "bb", "cc"]]
)
def test_the_chance_that_results_keep_to_their_guests_is_what_counting_gives(results):
    def keeps_to_guests(dealt):
        left = iter(dealt)
        return all(len({next(left) for _ in there}) == 1 for there in results)

    deals = list(permutations("".join(results)))
    chance = machines.chance_of_keeping_to_guests({str(n): there for n, there in enumerate(results)})
    assert chance == pytest.approx(sum(map(keeps_to_guests, deals)) / len(deals))
