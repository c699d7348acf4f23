"""The results that a trace gives for draws which no hook saw, and numbers that it writes in other forms."""

import json

import pytest

import twinrun
from support.programs import Lab
from twinrun.formats.base import Difference

GAME = """
#include <stdio.h>
#include <stdlib.h>
unsigned state = 5, unseeded = 9;
static unsigned step(unsigned *g) { return (*g = *g * 1664525u + 1013904223u) >> 8; }
void seed(unsigned *g, unsigned value) { *g = value; }
unsigned next(unsigned *g) { return step(g); }
unsigned digit(unsigned *g) { return step(g) % 10; }
void turn(unsigned *g, int delta, void *nothing, void *heap) {
    step(g);
    for (int i = 0; i < 4; i++) next(g), step(g), step(g);
    digit(g), step(g);
}
int main(void) {
    seed(&state, 7);
    turn(&state, -1, 0, malloc(1)), turn(&unseeded, -1, 0, malloc(1));
    puts("done");
}
"""
PROBE = """
generators:
  L:
    lcg: {multiplier: 1664525, increment: 1013904223, modulus: 0x100000000}
    object: arg0
    state: 0
    seed: {at: seed, value: arg1 as u32}
    objects: {seeded: state, unseeded: unseeded}
    draws:
      next: {at: next, words: 1, result: ret as u32}
      digit: {at: digit, words: 1, result: ret as u32}
    regions:
      turn: {at: turn, object: arg0}
hooks:
  turn: {fields: {delta: arg1 as u32, nothing: arg2 as ptr, heap: arg3 as ptr}}
"""


def engine():
    """Return the lines of a correct engine. Its last draw of each turn is an inlined `digit`."""
    lines = []
    for name, state in (("seeded", 7), ("unseeded", 9)):
        lines.append({"hook": "turn"})
        for word in range(15):
            state = (state * 1664525 + 1013904223) % 2**32
            hook, result = ("L.next", state >> 8) if word < 13 else ("L.digit", (state >> 8) % 10)
            lines.append({"hook": hook, "object": name, "result": result})
    return lines


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("game"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TWINRUN_HOME", str(lab.folder / "home"))
        capture = twinrun.run(lab.probe(PROBE, GAME), captures=lab.captures).capture

    def compare(lines):
        trace = lab.write("trace.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
        return twinrun.diff(capture.folder, trace).trace

    return compare


def test_a_correct_engine_agrees_and_the_results_that_cannot_be_known_are_listed(compared):
    found = compared(engine())
    assert found.equal
    assert "the result of 2 inlined draws" in found.not_compared


@pytest.mark.parametrize("turn", [0, 1])
@pytest.mark.parametrize("word", [0, 2, 3, 12])
def test_a_wrong_result_of_an_inlined_draw_departs_at_its_own_line(compared, turn, word):
    lines, at = engine(), 16 * turn + 1 + word
    right = lines[at]["result"]
    lines[at]["result"] ^= 4
    first = compared(lines).first
    assert first.b["line"] == at + 1
    assert first.differences == (Difference("events/L.next/inlined/result", str(right), str(right ^ 4)),)


def test_a_field_that_only_some_lines_give_is_listed_as_not_compared_in_the_others(compared):
    lines = engine()
    lines[0]["delta"] = 2**32 - 1
    assert "turn.delta in 1 of 2 lines" in compared(lines).not_compared


@pytest.mark.parametrize(
    ("delta", "is_alike"), [(-1, True), ("0xffffffff", True), (2.0**32 - 1, True), (-2, False)]
)
def test_a_number_in_another_form_departs_and_is_told_so(compared, delta, is_alike):
    lines = engine()
    lines[0]["delta"] = delta
    assert ("one number in two forms" in compared(lines).first.lines[-1]) == is_alike


@pytest.mark.parametrize("null", [None, 0, "0", "0x0", "00000000", "(nil)"])
def test_a_null_pointer_is_null_however_a_library_prints_it(compared, null):
    lines = engine()
    assert compared([lines[0] | {"nothing": null, "heap": "0x10"}, *lines[1:]]).equal
    assert compared([lines[0] | {"heap": null}, *lines[1:]]).first.path == "events/turn[0]/heap"
