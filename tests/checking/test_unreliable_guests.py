"""Guests that fail midway, whose clocks are set differently, or that only the store remembers."""

import random
import shutil
from dataclasses import replace

import pytest

import twinrun
from support.simulated import SimulatedCheck
from twinrun.checking.across_guests import noting_absent_guests
from twinrun.checking.judge import judge
from twinrun.checking.result import conclude
from twinrun.guests import registry
from twinrun.hunting.questions import Answer, Questions
from twinrun.runner.start_time import seconds_until_start
from twinrun.running.guest_choice import choose_guests
from twinrun.verdicts.evidence import Evidence, Run
from twinrun.verdicts.judgement import Judgement


@pytest.mark.parametrize("replays", [False, True])
def test_pins_get_no_credit_for_an_odd_guest_that_failed_and_the_check_soon_ends(replays):
    def program(run, _):
        return "pinned" if run.arm == "pin" and not replays else run.guest == "vm3"

    lot = random.Random(1)
    checks = [SimulatedCheck(program, lot, replays=replays, lost="vm3") for _ in range(30)]
    seen = [check for check in checks if "True" in {run.result for run in check.evidence.runs}]
    assert len(seen) >= 5
    for check in seen:
        assert check.judgement.verdict in ("inconclusive", "varies")
        assert check.judgement.verdict == "varies" or "except on vm3" in check.judgement.reason
        assert len(check.evidence.runs) <= 28


def test_an_agreement_names_the_guest_that_was_gone_before_it_could_take_part():
    check = SimulatedCheck(lambda run, _: run.arm == "pin" or run.name, random.Random(1), replays=False)
    evidence = replace(check.evidence, absent=frozenset({"vm0", "vm9"}))
    notes = noting_absent_guests(judge(evidence), evidence).notes
    assert notes[-1].startswith("The verdict says nothing of vm9,")


def test_a_hunt_keeps_the_disagreement_of_a_guest_that_failed_before_it_could_repeat_it():
    def take_round(asked):
        rounds.append(asked)
        guests = ["vm0" if len(rounds) > 1 and guest == "vm2" else guest for _, guest in asked]
        return [Answer(guest, "odd" if guest == "vm2" else "usual") for guest in guests]

    rounds = []
    questions = Questions(take_round, ["vm0", "vm1", "vm2"])
    assert (questions.compare_guests(["pid"]), questions.notes) == (["usual", "odd"], [])


@pytest.mark.parametrize("apart", [0.4, 2, 3600])
def test_guests_whose_clocks_differ_still_settle_a_check_in_two_rounds(apart):
    def program(run, evidence):
        return evidence.of("log")[0].result if run.arm == "pin" else run.name

    lot, rounds = random.Random(1), []
    for _ in range(40):
        clocks = {f"vm{number}": lot.uniform(-apart, apart) for number in range(7)}
        check = SimulatedCheck(program, lot, replays=True, clocks=clocks)
        assert len({int(run.started) for run in check.evidence.pinned_group()}) >= 6
        rounds.append(len(check.rounds))
    assert rounds.count(2) >= 37


@pytest.mark.parametrize(
    ("job", "start"),
    [
        ({"not_before": 0}, 101.5),
        ({"not_before": 5000}, 103.5),
        ({"not_before": 0, "second": 1}, 101.5),
        ({"not_before": 0, "second": 0}, 105.04),
        ({"not_before": 102.04, "second": 3}, 103.04),
    ],
)
def test_a_job_starts_in_its_second_by_the_guests_own_clock(job, start):
    assert 101.5 + seconds_until_start(job, 101.5) == pytest.approx(start)


def steady(number, guest="vm0"):
    return tuple(
        Run(f"{guest}-{n}", ("bare", "log")[n % 2], "same", 2 * n, 2 * n + 1, guest=guest)
        for n in range(number)
    )


def test_a_stored_run_refutes_if_a_run_of_the_other_unpinned_arm_differed_on_its_guest():
    history = (
        Run("odd", "bare", "other", 0, 1, guest="vm3"),
        Run("usual", "log", "same", 2, 3, guest="vm3"),
    )
    assert judge(Evidence(steady(12), ("log", "bare"), history=history)).verdict == "varies"


def test_one_stored_twin_counts_towards_the_six_and_no_more():
    def judged(today, history):
        return judge(Evidence(steady(today), ("log", "bare"), history=history))

    stored = tuple(replace(run, name=f"stored-{run.name}") for run in steady(20))
    assert (judged(5, stored).verdict, len(judged(5, stored).agreeing)) == ("reproducible", 6)
    assert judged(4, stored).verdict == "inconclusive"
    assert judged(5, steady(20, "vm3")).verdict == "inconclusive"
    assert judged(5, (*stored, replace(stored[0], result="other"))).verdict == "varies"


def test_two_names_for_one_runner_are_one_guest():
    for name, folder in [("vm", "a"), ("again", "a"), ("other", "b")]:
        registry.add(registry.Guest(name=name, ssh="127.0.0.1", folder=folder, tags=("lab",)))
    assert len(choose_guests("lab")) == 2
    assert [guest.name for guest in choose_guests(["vm", "again"])] == ["vm"]


def test_the_printed_odds_count_runs_that_began_together_once(lab):
    capture = twinrun.run(lab.probe("command: [echo, same]")).capture
    together = [
        replace(
            capture,
            folder=capture.folder.with_name(guest),
            manifest=capture.manifest
            | {"guest": guest, "run": capture.manifest["run"] | {"started": 100.2, "ended": 130.0}},
        )
        for guest in ("vm0", "vm1", "vm2")
    ]
    for copy in together:
        shutil.copytree(capture.folder, copy.folder)
    judgement = Judgement("reproducible", "", "", agreeing=("vm0", "vm1", "vm2"))
    confidence = conclude(judgement, together, []).confidence
    assert (confidence.runs, confidence.two_outcomes) == (3, 1)
