"""One definition of equal values serves differences, predictions, outcomes and an engine's tests."""

import math
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinrun
from twinrun.captures.equality import Storage, equals, matches, same
from twinrun.compare.values import ABSENT
from twinrun.exports.reference import open_reference
from twinrun.sots.saves.values import decode

TENTH = 0.10000000149011612
"""The 32-bit float that is nearest to 0.1."""


@pytest.mark.parametrize(
    ("value", "written", "storage", "equal"),
    [
        (16, "0x10", Storage.TYPED, True),
        (8, "010", Storage.TYPED, False),
        ("16", "0x10", Storage.TYPED, False),
        (TENTH, "0.1", Storage.SINGLE, True),
        (TENTH, "0.1", Storage.TYPED, False),
        (True, "1", Storage.TYPED, False),
        (1.0, "1", Storage.TYPED, True),
        (1, "1.0", Storage.TYPED, False),
        (1065353216, "1.0", Storage.TYPED, False),
        (1065353216, "1.0", Storage.UNTYPED, True),
        (1.0, "1065353216", Storage.UNTYPED, True),
        (12.0, "12", Storage.UNTYPED, False),
        (0, "-0.0", Storage.UNTYPED, False),
        (2**40, str(2**40), Storage.UNTYPED, True),
        (0x7FC00000, "nan", Storage.UNTYPED, True),
        (0.0, "-0.0", Storage.TYPED, False),
        (-0.0, "0", Storage.SINGLE, False),
        (-0.0, "-0.0", Storage.SINGLE, True),
        ("nan", "NaN", Storage.TYPED, True),
        ("nan(0x7fc00000)", ".nan", Storage.TYPED, True),
        ("nan(0x7fc00000)", "nan(0x7fc00001)", Storage.TYPED, False),
        ("inf", "-inf", Storage.TYPED, False),
        ([1, 2], ["1", "2"], Storage.TYPED, True),
        ([1, 2], ["1"], Storage.TYPED, False),
        (ABSENT, "", Storage.UNTYPED, False),
    ],
)
def test_a_value_matches_only_what_means_it(value, written, storage, equal):
    assert matches(value, written, storage) == equal


@given(st.floats(), st.floats())
def test_recorded_written_and_given_floats_are_equal_in_the_same_cases(a, b):
    assert same(a, a)
    assert equals(a, a)
    if math.isfinite(a) and math.isfinite(b):
        assert same(a, b) == equals(a, b) == matches(a, repr(b)) == (repr(a) == repr(b))


@given(st.integers(0, 2**32 - 1), st.integers(0, 2**32 - 1))
def test_a_saves_word_matches_its_own_spellings_and_no_other_words(word, other):
    stored = struct.pack("<I", word)
    leaf = decode(stored)
    assert matches(leaf, hex(word), Storage.UNTYPED)
    assert matches(leaf, str(struct.unpack("<i", stored)[0]), Storage.UNTYPED)
    assert matches(leaf, str(other), Storage.UNTYPED) == (other == word)
    assert not matches(leaf, str(word + 2**32), Storage.UNTYPED)


FLOATS = """
struct { float nan, zero, tenth; int one; } numbers = {__builtin_nanf(""), -0.0f, 0.1f, 1};
__attribute__((noinline)) void look(void *at) { __asm__ volatile("" :: "r"(at)); }
int main(void) { void (*volatile call)(void *) = look; call(&numbers); puts("x"); }
"""
LOOK = """
hooks:
  G.look:
    at: look
    fields: {nan: f32(arg0), zero: f32(arg0+4), tenth: f32(arg0+8), one: i32(arg0+12)}
"""


def test_an_engines_events_are_compared_by_type_and_bits(lab):
    reference = open_reference(twinrun.run(lab.probe(LOOK, FLOATS)).capture.folder)
    reference.assert_events("G.look", [{"nan": math.nan, "zero": -0.0, "tenth": 0.1, "one": np.int32(1)}])
    reference.assert_events("G.look", [each.fields for each in reference.events()])
    for wrong in ({"nan": 0.0}, {"zero": 0.0}, {"zero": 0}, {"one": 1.0}, {"one": True}):
        with pytest.raises(AssertionError, match="the capture has"):
            reference.assert_events("G.look", [wrong])


def test_a_prediction_reaches_a_hook_with_a_dot_in_its_name_and_tells_the_zeros_apart(lab):
    predictions = """
predictions:
  a: {value: G.look.zero, equals: -0.0}
  b: {value: G.look.zero, equals: 0.0}
  c: {value: G.look.nan, equals: NaN}
  d: {value: {hook: G.look, field: one, where: {tenth: 0.1}}, equals: 1}
"""
    tested = twinrun.run(lab.probe(LOOK + predictions, FLOATS)).predictions
    assert [each.status for each in tested] == ["held", "falsified", "held", "held"]
