"""The ledger of a program that draws at random and counts its own words."""

import json

import pytest

import twinrun
from twinrun.generators import timeline

SOURCE = r"""
    typedef struct { int taken; } G;
    G all[3];
    int unseen[3], in_turns;
    static void act(int depth);
    int next(G *g) { return ++g->taken; }
    void below(G *g, int bound) { do next(g); while (rand() % 3 == 0); }
    void turn(G *g, int depth) { for (int n = rand() % 5; n--;) act(depth + 1); }
    static void act(int depth) {
        int at = rand() % 3, before = all[at].taken;
        switch (rand() % 6) {
        case 0: all[at].taken += 2, unseen[at] += 2; return;
        case 1: if (depth < 3) turn(all + at, depth); return;
        case 2: below(all + at, -(rand() % 2)); break;
        default: next(all + at);
        }
        in_turns += depth * (all[at].taken - before);
    }
    int main(void) {
        for (int at = 0; at < 3; at++) next(all + at);
        for (int i = 0; i < 600; i++) act(0);
        for (int at = 0; at < 3; at++) next(all + at);
        printf("[[%d, %d, %d], [%d, %d, %d], %d]", all[0].taken, all[1].taken, all[2].taken,
               unseen[0], unseen[1], unseen[2], in_turns);
    }
"""
PROBE = """
    generators:
      G:
        object: arg0
        index: 0
        draws: {next: {at: next, words: 1}, below: {at: below, bound: arg1 as i32}}
        regions: {turn: {at: turn, object: arg0}}
"""


@pytest.mark.parametrize("calls_at_once", [1, 7, timeline.CALLS_AT_ONCE])
def test_the_totals_are_the_programs_own_wherever_the_log_is_cut(lab, monkeypatch, calls_at_once):
    capture = twinrun.run(lab.probe(PROBE, SOURCE)).capture
    taken, unseen, in_turns = json.loads(capture.output("stdout").read_text())
    whole = twinrun.ledger(capture)
    monkeypatch.setattr(timeline, "CALLS_AT_ONCE", calls_at_once)
    found = twinrun.ledger(capture)
    assert (found, found.faults) == (whole, ())
    assert [each.remainder for each in found.accounts] == unseen
    assert [each.words + each.remainder for each in found.accounts] == taken
    assert {bound for each in found.accounts for site in each.sites for bound in site.bounds} == {0, -1}
    (region,) = found.regions
    assert region.calls == len(region.first_calls) == capture.calls["turn"]
    assert sum(call.words - call.unexplained for call in region.first_calls) == in_turns
    assert sum(site.words for call in region.first_calls for site in call.sites) == in_turns
