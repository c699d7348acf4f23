"""Each of a generator's functions may take the object in a place of its own."""

import pytest

import twinrun
from twinrun.errors import UsageError
from twinrun.probe.load import load_probe

PROGRAM = """
    struct dice { unsigned state, count; } one, other;
    __attribute__((noinline)) void seed(unsigned value, struct dice *dice) { *dice = (struct dice){value, 0}; }
    __attribute__((noinline)) unsigned draw(struct dice *dice) { dice->count++; return dice->state *= 69069; }
    int main(void) {
        seed(5, &one);
        seed(7, &other);
        printf("%u", draw(&one) + draw(&one) + draw(&other));
    }"""
GENERATOR = """
    generators:
      dice:
        object: {shared}
        index: 4
        seed: {{at: seed, value: arg0, object: {in_seed}}}
        draws: {{draw: {{at: draw, words: 1, object: {in_draw}}}}}"""


@pytest.mark.parametrize(("shared", "in_draw"), [("arg0", "none"), ("none", "arg0")])
def test_a_seed_function_that_takes_the_object_second_has_its_draws_in_the_same_account(lab, shared, in_draw):
    probe = lab.probe(GENERATOR.format(shared=shared, in_seed="arg1", in_draw=in_draw), PROGRAM)
    found = twinrun.ledger(twinrun.run(probe).capture)
    assert found.balanced
    assert [(account.seed, account.position) for account in found.accounts] == [(5, 2), (7, 1)]


def test_a_function_that_is_left_with_no_object_is_named(lab):
    probe = lab.probe(GENERATOR.format(shared="none", in_seed="arg1", in_draw="none"), PROGRAM)
    with pytest.raises(UsageError, match="`draw` needs `object` too"):
        load_probe(probe)
