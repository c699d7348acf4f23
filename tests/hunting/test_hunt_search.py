"""The search, against simulated programs whose inputs are known."""

import math
import random
from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.simulated import on_guests
from twinrun.hunting.search import BrokenError, narrow, search


@dataclass
class Simulated:
    """Prints each input that `moves` it. That is 0 when pinned, and otherwise not 0 with the chance given."""

    moves: dict
    clocks: set = field(default_factory=set)
    seeds: dict = field(default_factory=dict)
    """A derived seed, and the inputs that it hides once it is pinned."""
    breaks: set = field(default_factory=set)
    outcomes: int = 1 << 32
    luck: random.Random = field(default_factory=lambda: random.Random(1))
    runs: int = 0

    def __call__(self, pinned, *, shaken=False, later=False):
        self.runs += 1
        if self.breaks.intersection(pinned):
            return None
        still = set(pinned).union(*(hidden for seed, hidden in self.seeds.items() if seed in pinned))
        return str([0 if each in still else self.value(each, shaken) for each in self.moves])

    def value(self, each, shaken):
        if shaken and each in self.clocks:
            return -1
        return self.luck.randrange(1, self.outcomes) if self.luck.random() < self.moves[each] else 0

    def hunt(self, candidates, sure=8, guests=1):
        return search(
            on_guests(self, guests),
            list(candidates),
            list(self.seeds),
            {each: str(each) for each in self.clocks},
            sure,
        )


def found(outcome):
    assert outcome.disagreement is None
    return {each.candidate for each in outcome.needed}


@st.composite
def subsets(draw, most=300, largest=5):
    total = draw(st.integers(1, most))
    return total, draw(st.sets(st.integers(0, total - 1), min_size=1, max_size=largest))


@given(subsets())
def test_narrowing_finds_a_jointly_needed_set_in_logarithmically_many_questions(case):
    total, needed = case
    questions = []

    def suffices(some):
        questions.append(some)
        return needed <= set(some)

    assert set(narrow(range(total), suffices)) == needed
    assert len(questions) <= 2 * len(needed) * (math.ceil(math.log2(total / len(needed))) + 1)


@given(subsets(most=4000))
@settings(max_examples=40)
def test_the_runs_of_a_whole_hunt_grow_with_the_logarithm_of_the_candidates(case):
    total, needed = case
    program = Simulated(dict.fromkeys(needed, 1))
    assert found(program.hunt(range(total))) == needed
    assert program.runs <= 12 + len(needed) * (2 * math.log2(total) + 4)


@given(subsets(most=60, largest=3), st.integers(0, 1 << 32))
def test_inputs_that_move_the_output_one_time_in_two_are_found_in_spite_of_lucky_agreement(case, seed):
    total, needed = case
    program = Simulated(dict.fromkeys(needed, 0.5), outcomes=2, luck=random.Random(seed))
    assert found(program.hunt(range(total), sure=20)) == needed


@given(subsets(most=60), st.integers(0, 1 << 32))
def test_a_clock_that_seldom_moves_the_output_is_found_all_the_same(case, seed):
    total, needed = case
    program = Simulated(
        dict.fromkeys(needed, 1) | {total: 0.02}, {total, total + 1}, luck=random.Random(seed)
    )
    assert found(program.hunt(range(total + 2), sure=3)) == needed | {total}


def test_a_clock_that_matters_only_on_another_day_is_told_apart_as_latent():
    outcome = Simulated({1: 1, 2: 0}, clocks={2, 3}).hunt(range(5))
    assert {each.candidate: each.latent for each in outcome.needed} == {1: False, 2: True}


@given(subsets(most=60))
def test_each_input_comes_with_two_results_that_differ_only_in_its_part(case):
    total, needed = case
    program = Simulated(dict.fromkeys(needed, 1))
    for each in program.hunt(range(total)).needed:
        a, b = (result.split(",") for result in each.results)
        assert [name for name, left, right in zip(program.moves, a, b, strict=True) if left != right] == [
            each.candidate
        ]


@given(subsets(most=60), st.sets(st.integers(0, 59), max_size=3))
def test_pins_that_break_the_program_are_set_aside(case, harmful):
    total, needed = case
    harmful = {each for each in harmful - needed if each < total}
    outcome = Simulated(dict.fromkeys(needed, 1), breaks=harmful).hunt(range(total))
    assert (found(outcome), set(outcome.harmful)) == (needed, harmful)


@given(st.sampled_from([1, 0.5]), st.integers(0, 1 << 32))
def test_variation_from_no_candidate_is_never_given_an_answer(rate, seed):
    program = Simulated(
        {3: 1, "addresses": rate}, outcomes=2 if rate < 1 else 1 << 32, luck=random.Random(seed)
    )
    outcome = program.hunt(range(10), sure=20)
    assert not outcome.needed
    assert len(set(outcome.disagreement)) == 2


def test_the_root_is_preferred_to_a_seed_made_of_it_alone():
    assert found(Simulated({4: 1}, seeds={"srand": {4}}).hunt(range(9))) == {4}


def test_one_seed_is_preferred_to_the_several_roots_it_is_made_of():
    assert found(Simulated({4: 1, 6: 1, 7: 1}, seeds={"srand": {4, 6}}).hunt(range(9))) == {"srand", 7}


def test_a_seed_is_pinned_where_its_root_is_out_of_reach():
    assert found(Simulated({4: 1, "rdtsc": 1}, seeds={"srand": {"rdtsc"}}).hunt(range(9))) == {"srand", 4}


def test_a_pin_that_changes_a_steady_output_is_not_kept():
    luck = random.Random(0)

    def program(pinned, **_):
        return f"{0 if 1 in pinned else luck.random()} {'signal lost' if 2 in pinned else 'signal caught'}"

    assert found(search(on_guests(program), range(4), [], {}, 5)) == {1}


def test_a_program_that_breaks_with_no_pin_ends_the_search():
    with pytest.raises(BrokenError):
        search(on_guests(lambda *_, **__: None), range(4), [], {}, 5)


def test_two_reads_that_time_something_too_short_to_show_are_latent():
    luck = random.Random(0)

    def program(pinned, *, shaken=False, later=False):
        reads = {"start", "stop"}.intersection(pinned)
        took = luck.random() if len(reads) == 1 or (shaken and not reads) else 0
        return f"{0 if 'seed' in pinned else luck.random()} {took}"

    outcome = search(
        on_guests(program), ["seed", "start", "stop"], [], {"start": "clock", "stop": "clock"}, 5
    )
    assert {each.candidate: each.latent for each in outcome.needed} == {
        "seed": False,
        "start": True,
        "stop": True,
    }


@pytest.mark.parametrize("guests", [1, 4])
@pytest.mark.parametrize("partners", [{2, 5}, {0, 7}, {1, 2, 6}])
@pytest.mark.parametrize("moves", [{3}, {3, 4}])
def test_pins_that_only_each_other_need_are_left_out_together(guests, partners, moves):
    simulated = Simulated(dict.fromkeys(moves, 1))

    def program(pinned, **options):
        # Python 3.5 on Windows aborts like this, unless all or none of its reads of a thread's id are pinned.
        return simulated(pinned, **options) if partners & set(pinned) in (set(), partners) else None

    assert found(search(on_guests(program, guests), range(8), [], {}, 5)) == moves


def test_partners_that_change_the_result_both_stay():
    simulated = Simulated({2: 1})

    def program(pinned, **options):
        return simulated(pinned, **options) if (2 in pinned) == (5 in pinned) else None

    assert found(search(on_guests(program), range(8), [], {}, 5)) == {2, 5}
