import hashlib
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinrun.errors import UsageError
from twinrun.sweeping import seeds
from twinrun.sweeping.judge import judge_sweep
from twinrun.sweeping.outcomes import Point, SweepRun, tally
from twinrun.sweeping.repeats import wanted_repeats
from twinrun.verdicts.evidence import Run


def taken(seed, result, at):
    run = Run(f"{at:012.3f}-{seed}", "pin", str(result), at + 0.1, at + 0.2)
    return SweepRun(Point(seed), run, "local", outcomes=(json.dumps(str(result)),))


def swept(results, repeats=()):
    runs = [taken(seed, result, seed) for seed, result in enumerate(results)]
    runs += [taken(seed, result, 1000 + number) for number, (seed, result) in enumerate(repeats)]
    return tally([Point(seed) for seed in range(len(results))], runs)


def test_seeds_follow_the_documented_formula():
    assert seeds.derive(7, 2) == [int(hashlib.sha256(text).hexdigest()[:8], 16) for text in (b"7/0", b"7/1")]


def test_the_longest_sweep_has_no_seed_twice_and_every_shorter_one_as_its_prefix():
    longest = seeds.derive(0, seeds.MAX_SAMPLES)
    assert len(set(longest)) == seeds.MAX_SAMPLES
    assert seeds.derive(0, 50) == longest[:50]


@given(st.lists(st.integers(0, 2**64 - 1), min_size=1), st.sampled_from([",", ", ", "\r\n", " # note\n"]))
def test_listed_seeds_are_read_as_written(listed, between):
    assert seeds.parse([between.join(map(hex, listed))]) == seeds.parse(listed) == listed


@given(st.text())
def test_any_text_is_seeds_or_a_usage_error(text):
    try:
        found = seeds.parse([text])
    except UsageError:
        return
    assert all(0 <= each < 2**64 for each in found)


def test_the_unseen_estimate_follows_the_outcomes_seen_once_and_is_never_0():
    assert swept("aaabbcde").unseen == (3 + 1) / (8 + 1)
    assert swept("aabb").unseen == 1 / 5
    assert swept("a" * 59).detectable == pytest.approx(0.05, abs=0.001)


def test_a_repeat_in_its_samples_second_of_the_clock_confirms_nothing():
    assert judge_sweep(tally([Point(0)], [taken(0, "a", 5), taken(0, "a", 5.3)])).verdict == "inconclusive"


def test_one_agreeing_repeat_of_a_coin_is_not_enough():
    assert judge_sweep(swept("abab", [(0, "a")])).verdict == "inconclusive"


def test_a_partial_sweep_never_holds_however_well_it_repeats():
    whole = swept("abcdef", [(0, "a"), (1, "b"), (2, "c")])
    assert judge_sweep(whole).verdict == "reproducible-when-pinned"
    runs = [each for runs in whole.runs.values() for each in runs]
    assert judge_sweep(tally([*whole.points, Point(99)], runs)).verdict == "inconclusive"


@pytest.mark.parametrize("sides", [2, 3, 7])
def test_seeds_that_decide_nothing_seldom_pass_and_those_that_decide_always_do(sides):
    luck, passed = random.Random(sides), 0
    for _ in range(300):
        results = [luck.randrange(sides) for _ in range(luck.randrange(8, 20))]
        again = [point.seed for point in wanted_repeats(swept(results), named=luck.random() < 0.5)]
        decided = swept(results, [(seed, results[seed]) for seed in again])
        assert judge_sweep(decided).verdict == "reproducible-when-pinned"
        undecided = swept(results, [(seed, results[seed] + (seed == again[-1])) for seed in again])
        assert judge_sweep(undecided).verdict == "varies"
        passed += sides ** -len(again)  # The chance that a fair die would have agreed each time.
    assert passed / 300 <= 0.05
