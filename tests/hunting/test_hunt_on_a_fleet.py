"""A hunt that has several guests."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twinrun
from support.simulated import on_guests
from twinrun.hunting.questions import Answer, Questions
from twinrun.hunting.search import search


def printing(*inputs, hidden_by_seed=(), breaks=None):
    """A program that prints each of these inputs, which is 0 when it is pinned."""
    luck = random.Random(1)

    def program(pinned, **_):
        still = {*pinned, *hidden_by_seed} if "seed" in pinned else pinned
        return None if breaks in pinned else str([0 if each in still else luck.random() for each in inputs])

    return program


def needed(questions, candidates, derived=()):
    found = search(questions, list(candidates), list(derived), {}, 5)
    assert found.disagreement is None
    return {each.candidate for each in found.needed}


@given(
    st.sets(st.integers(0, 39), min_size=1, max_size=4),
    st.integers(2, 9),
    st.sampled_from([None, "vm0", "vm1"]),
)
@settings(max_examples=60)
def test_any_number_of_guests_finds_the_same_inputs_even_with_an_odd_guest_and_a_harmful_pin(
    inputs, guests, odd
):
    questions = on_guests(printing(*inputs, breaks=40), guests, odd)
    assert needed(questions, range(41)) == inputs
    assert max(questions.rounds) <= guests
    assert len(questions.notes) == (1 if odd else 0)


@pytest.mark.parametrize(("candidates", "rounds"), [(6, 4), (40, 5)])
def test_seven_guests_find_two_inputs_in_a_few_rounds(candidates, rounds):
    questions = on_guests(printing(1, 4), 7)
    assert needed(questions, range(candidates)) == {1, 4}
    assert len(questions.rounds) <= rounds


def test_a_seed_that_stands_in_for_two_inputs_is_still_preferred():
    assert needed(on_guests(printing(1, 4, hidden_by_seed=(1, 4)), 7), range(6), ["seed"]) == {"seed"}


def test_the_odd_guest_is_named_and_asked_no_more():
    questions = on_guests(printing(1), 7, "vm0")
    assert needed(questions, range(6)) == {1}
    assert "vm0 is the odd one out" in questions.notes[0]
    assert "vm0" not in questions.guests


def test_variation_that_no_pin_ends_is_not_put_down_to_the_guests():
    questions = on_guests(printing(1, "addresses"), 7)
    assert search(questions, range(6), [], {}, 5).disagreement
    assert not questions.notes


SOURCE = """
    int main(void) {
        char folder[4096];
        unsigned drawn;
        getentropy(&drawn, 4), getppid();
        printf("%u\\n%d\\n%d\\n", drawn, getpid(), !strstr(getcwd(folder, sizeof folder), "runner-home"));
    }
"""


@pytest.mark.timeout(900)
def test_a_real_hunt_finds_two_inputs_and_goes_on_without_the_guest_that_differs(lab, add_ssh_guest):
    for name in ("a", "b"):
        add_ssh_guest(name, tags=["lab"])
    result = twinrun.hunt(lab.probe("", SOURCE), runs=2, guest=["local", "lab"])
    assert result.verdict == "reproducible-when-pinned"
    assert sorted(each.function for each in result.inputs) == ["getentropy", "getpid"]
    assert any("local is the odd one out" in note for note in result.notes)
    assert {each.request.guest for each in result.captures} == {"a", "b"}


def test_a_guest_whose_run_went_to_another_is_asked_no_more():
    program = printing(1)

    def take_round(asked):
        return [Answer(guest.replace("down", "a"), program(question.pinned)) for question, guest in asked]

    questions = Questions(take_round, ["a", "down", "b"])
    assert needed(questions, range(6)) == {1}
    assert questions.guests == ["a", "b"]
