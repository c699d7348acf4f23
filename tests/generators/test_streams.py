"""Each recorded draw has the position in its object's stream that the program itself printed."""

import numpy as np
import pytest

import twinrun
from twinrun.captures.log import EventLog
from twinrun.generators import timeline
from twinrun.generators.calls import declared
from twinrun.generators.stream import streams

SOURCE = r"""
    typedef struct { int taken; } G;
    G all[2];
    void seed(G *g, int value) { g->taken = 0; }
    int next(G *g) { printf("%d %d\n", (int)(g - all), g->taken); return ++g->taken; }
    void below(G *g) { printf("%d %d\n", (int)(g - all), g->taken); next(g); g->taken++; }
    void look(G *g) {}
    int main(void) {
        seed(all, 1), seed(all + 1, 2);
        for (int i = 0; i < 200; i++) {
            G *g = all + rand() % 2;
            switch (rand() % 4) {
            case 0: g->taken += 3; break;
            case 1: below(g); break;
            case 2: look(g); break;
            default: next(g);
            }
        }
        next(all), next(all + 1);
        all[0].taken += 5, look(all);
        all[1].taken = 0, next(all + 1), all[1].taken += 2, next(all + 1);
    }
"""
PROBE = """
    generators:
      G:
        object: arg0
        index: 0
        seed: {at: seed, value: arg1}
        draws: {next: {at: next, words: 1}, below: {at: below, words: 2}}
        regions: {look: {at: look, object: arg0}}
"""


def streams_of(capture):
    return streams(EventLog(capture), declared(capture)[0])


def test_every_draw_has_its_position_until_the_state_is_replaced(lab, monkeypatch):
    capture = twinrun.run(lab.probe(PROBE, SOURCE)).capture
    printed = np.loadtxt(capture.output("stdout"), np.int64)
    for calls_at_once in (timeline.CALLS_AT_ONCE, 5):
        monkeypatch.setattr(timeline, "CALLS_AT_ONCE", calls_at_once)
        whole, rewound = streams_of(capture)
        assert whole.start.tolist() == printed[printed[:, 0] == 0, 1].tolist()
        assert (whole.from_seeding, whole.end, whole.unseen_at_end) == (True, whole.stop[-1] + 5, 5)
        assert set((whole.stop - whole.start)[whole.nested].tolist()) == {1}
        outer = ~whole.nested
        assert (whole.start[outer] - whole.unseen[outer]).tolist() == [0, *whole.stop[outer][:-1].tolist()]
        assert rewound.start.tolist() == [*printed[printed[:, 0] == 1, 1][:-2].tolist(), -1, -1]
        assert rewound.unseen[-2:].tolist() == [-1, 2]


@pytest.mark.parametrize("cost", ["words: 2", "bound: arg0"])
def test_without_a_counter_only_hooked_words_of_known_cost_are_counted(lab, cost):
    probe = PROBE.replace("index: 0", "").replace("words: 2", cost)
    stream = streams_of(twinrun.run(lab.probe(probe, SOURCE)).capture)[0]
    outer = ~stream.nested
    assert not stream.counts_unseen
    if cost == "words: 2":
        assert stream.start[outer].tolist() == [0, *stream.stop[outer][:-1].tolist()]
        assert stream.end == np.count_nonzero(outer) + np.count_nonzero(stream.nested)
    else:
        assert stream.end == -1


def test_a_stream_starts_at_a_load_before_its_first_draw_but_not_at_a_gap_of_unknown_length(lab):
    source = """
        int counters[2];
        void reset(int *counter) { *counter = 100; }
        void next(int *counter) { ++*counter; }
        int main(void) {
            reset(counters), counters[0] = 50, next(counters), counters[0] += 2, next(counters);
            puts("done");
        }
    """
    keys = "object: arg0, index: 0, seed: reset, draws: {next: {at: next, words: 1}}"
    (loaded,) = streams_of(twinrun.run(lab.probe(f"generators: {{G: {{{keys}}}}}", source)).capture)
    assert (loaded.from_seeding, loaded.start.tolist(), loaded.unseen.tolist()) == (False, [0, 3], [0, 2])
    (wrapped,) = streams_of(
        twinrun.run(lab.probe(f"generators: {{G: {{{keys}, wrap: 256}}}}", source)).capture
    )
    assert (wrapped.from_seeding, wrapped.start.tolist(), wrapped.unseen.tolist()) == (
        True,
        [-1, -1],
        [-1, -1],
    )
