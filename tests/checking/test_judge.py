"""Each rule of docs/verdicts.md, on made-up evidence."""

import random
from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinrun.checking.judge import judge
from twinrun.verdicts.evidence import Evidence, Run
from twinrun.verdicts.judgement import EXIT_STATUS
from twinrun.verdicts.luck import coincidence, unseen_rate
from twinrun.verdicts.standard import FULL, REDUCED


def runs(arm, results, role="main", step=2.0):
    """One run for each letter, `step` seconds apart."""
    return tuple(
        Run(f"{role}-{arm}-{n}", arm, result, 100.1 + n * step, 100.2 + n * step, role, pinned=arm == "pin")
        for n, result in enumerate(results)
    )


def evidence(control=None, standard=REDUCED, **arms):
    taken = [run for arm, results in arms.items() for run in runs(arm, results)]
    taken += [run for arm, results in (control or {}).items() for run in runs(arm, results, "control")]
    return Evidence(tuple(taken), tuple(arms), has_control=bool(control), standard=standard)


@pytest.mark.parametrize(
    ("arms", "verdict"),
    [
        ({"bare": "aa"}, "reproducible"),
        ({"bare": "aa", "log": "aa"}, "reproducible"),
        ({"bare": "aa", "log": "aa", "pin": "bb"}, "reproducible"),
        ({"bare": "ab"}, "varies"),
        ({"bare": "ab", "log": "cc"}, "varies"),
        ({"bare": "ab", "log": "cd", "pin": "eee"}, "reproducible-when-pinned"),
        ({"bare": "ab", "log": "cd", "pin": "eeeeeeef"}, "varies"),
        ({"bare": "aa", "log": "aa", "pin": "bc"}, "varies"),
        ({"bare": "aaaaaa", "log": "bbbbb"}, "perturbed"),
        ({"bare": "aaaaaa", "log": "bcdef"}, "perturbed"),
        ({"bare": "a"}, "inconclusive"),
    ],
)
def test_the_five_verdicts(arms, verdict):
    assert judge(evidence(**arms)).verdict == verdict


def test_more_runs_of_either_arm_are_taken_before_the_hooks_are_blamed():
    judgement = judge(evidence(bare="aa", log="bb"))
    assert (judgement.verdict, judgement.wants) == ("inconclusive", ("main", ("bare", "log")))


@pytest.mark.parametrize(
    ("arms", "verdict"),
    [
        ({"bare": "aaaaa"}, "inconclusive"),
        ({"bare": "aaaaaa"}, "reproducible"),
        ({"bare": "aaa", "log": "aa", "pin": "aa"}, "inconclusive"),
        ({"bare": "aaa", "log": "aaa", "pin": "aa"}, "reproducible"),
        ({"bare": "aaa", "log": "aaa", "pin": "bbbbb"}, "inconclusive"),
        ({"bare": "aaa", "log": "aaa", "pin": "bbbbbb"}, "reproducible"),
        ({"bare": "abcd", "log": "efgh", "pin": "zzzzz"}, "inconclusive"),
        ({"bare": "ab", "log": "cd", "pin": "zzzzzz"}, "reproducible-when-pinned"),
    ],
)
def test_by_default_six_runs_must_agree(arms, verdict):
    assert judge(evidence(standard=FULL, **arms)).verdict == verdict


@pytest.mark.parametrize(
    "arms",
    [
        {"bare": "aaaaaa", "log": "bbbbbb"},
        {"bare": "abcdef", "log": "zzzzzz"},
        {"bare": "abcdef", "log": "zzzzzz", "pin": "zzzzzz"},
        {"bare": "aaaaaa", "log": "bcdefg"},
    ],
)
def test_bare_runs_that_guessed_at_a_wait_blame_no_hook_and_vouch_for_no_pin(arms):
    judgement = judge(replace(evidence(standard=FULL, **arms), guessed_waits=("main",)))
    assert (judgement.verdict, judgement.wants) == ("inconclusive", None)
    assert "guess" in judgement.reason


def test_a_control_that_guessed_at_a_wait_blames_no_hook():
    taken = evidence({"bare": "xxxxxx", "log": "yyyyyy", "pin": "yy"}, bare="ab", log="cd", pin="eee")
    judgement = judge(replace(taken, guessed_waits=("control",)))
    assert judgement.verdict == "reproducible-when-pinned"
    assert "cannot show whether the hooks" in judgement.notes[-1]


def test_a_stored_run_that_contradicts_the_control_is_named():
    taken = evidence({"bare": "xx", "log": "xx", "pin": "xx"}, bare="ab", log="cd", pin="eee")
    judgement = judge(replace(taken, history=(Run("yesterday", "log", "z", 0, 1, "control"),)))
    assert "harmless" not in " ".join(judgement.notes)
    assert "yesterday" in judgement.notes[-1]


def test_one_odd_logged_run_does_not_blame_the_hooks():
    assert judge(evidence(bare="a" * 10, log="a" * 9 + "b")).verdict == "inconclusive"


def test_pinned_agreement_that_could_well_be_luck_is_not_believed():
    assert judge(evidence(bare="aaaab", log="aaaaa", pin="aaaaa")).verdict == "inconclusive"
    assert judge(evidence(bare="ab", log="ab", pin="aa")).verdict == "inconclusive"


@pytest.mark.parametrize("arm", ["bare", "log", "pin"])
def test_twins_that_shared_a_second_do_not_count(arm):
    whole = evidence(bare="aaaa", log="aaaa", pin="aaaa")
    others = tuple(run for run in whole.runs if run.arm != arm)
    judgement = judge(replace(whole, runs=others + runs(arm, "aaaa", step=0.2)))
    assert (judgement.verdict, judgement.wants) == ("inconclusive", ("main", (arm,)))


def test_a_twin_that_starts_in_the_second_in_which_the_other_ended_shared_it():
    twins = (Run("a", "bare", "x", 100.9, 101.1), Run("b", "bare", "x", 101.5, 102.5))
    assert "shared a second" in judge(Evidence(twins, ("bare",))).reason


@pytest.mark.parametrize("arm", ["bare", "log", "pin"])
def test_a_stored_run_with_another_result_refutes_agreement_and_is_named(arm):
    arms = {"bare": "ab", "log": "cd", "pin": "eeee"} if arm == "pin" else {"bare": "aa", "log": "aa"}
    judgement = judge(replace(evidence(**arms), history=(Run("yesterday", arm, "z", 0, 1),)))
    assert (judgement.verdict, judgement.refuted_by) == ("varies", ("yesterday",))
    assert "yesterday" in judgement.reason


def test_replays_must_reproduce_the_run_that_they_replay():
    taken = evidence(bare="ab", log="cd", pin="eeee")
    replays = tuple(replace(run, replays="main-log-0") if run.arm == "pin" else run for run in taken.runs)
    assert judge(replace(taken, runs=replays)).verdict == "varies"


@pytest.mark.parametrize(
    ("control", "verdict", "says"),
    [
        (None, "reproducible-when-pinned", "cannot show whether the hooks"),
        ({"bare": "xx", "log": "xx", "pin": "xx"}, "reproducible-when-pinned", "hooks and pins are harmless"),
        (
            {"bare": "xy", "log": "zz", "pin": "zz"},
            "reproducible-when-pinned",
            "control disagrees with itself",
        ),
        ({"bare": "xxxxxx", "log": "yyyyy", "pin": "xx"}, "perturbed", "of the control"),
        ({"bare": "xxxxxx", "log": "xx", "pin": "yyyyy"}, "perturbed", "of the control"),
    ],
)
def test_only_a_control_that_agrees_with_itself_clears_or_blames_the_hooks(control, verdict, says):
    judgement = judge(evidence(control, bare="ab", log="cd", pin="eee"))
    assert judgement.verdict == verdict
    assert says in " ".join([judgement.reason, *judgement.notes])


def test_pins_that_never_fired_on_the_control_are_not_called_harmless():
    taken = evidence({"bare": "xx", "log": "xx", "pin": "xx"}, bare="ab", log="cd", pin="eee")
    idle = tuple(replace(run, pinned=run.role == "main") for run in taken.runs)
    assert "the pins never fired" in judge(replace(taken, runs=idle)).notes[-1]


def test_runs_of_different_binaries_are_not_twins():
    a, b = runs("bare", "aa")
    twins = (replace(a, files=(("binary", "1"),)), replace(b, files=(("binary", "2"),)))
    assert "the binary changed" in judge(Evidence(twins, ("bare",))).reason


RESULTS = st.text("aab", max_size=8)


@given(
    RESULTS,
    RESULTS,
    RESULTS,
    st.sampled_from(["bare", "log", "pin"]),
    st.text("ab", max_size=1),
    st.booleans(),
)
def test_no_verdict_holds_unless_the_runs_that_carry_it_all_agree(bare, log, pin, stored_arm, stored, faulty):
    taken = replace(evidence(bare=bare, log=log, pin=pin), history=runs(stored_arm, stored))
    if faulty:
        taken = replace(taken, runs=(*taken.runs, Run("bad", "log", "a", 0, 1, faults=("crashed",))))
    verdict = judge(taken).verdict
    earlier = {arm: stored * (arm == stored_arm) for arm in ("bare", "log", "pin")}
    if EXIT_STATUS[verdict] == 0:
        assert not faulty
        assert min(map(len, (bare, log, pin))) >= 2
        assert len(set(pin + earlier["pin"])) == 1
        assert (verdict == "reproducible") == (len(set(bare + log + earlier["bare"] + earlier["log"])) == 1)
    shuffled = random.Random(0).sample(taken.runs, len(taken.runs))
    assert judge(replace(taken, runs=tuple(shuffled))).verdict == verdict


@given(st.integers(2, 4), st.text("abc", max_size=6))
def test_the_chance_of_coincidence_is_what_counting_gives(size, others):
    groups = list(combinations("a" * size + others, size))
    assert coincidence("a" * size, others) == pytest.approx(
        sum(len(set(each)) == 1 for each in groups) / len(groups)
    )


def test_few_runs_promise_nothing_about_rare_variation():
    assert [unseen_rate(count) for count in (4, 20, 300)] == [None, 0.14, 0.01]
