"""What the ledger, pins and exports make of calls that an exception ends."""

import pytest

import twinrun
from support.cxx import build_cxx
from twinrun.captures.values import Gap

LEFT = Gap("left without returning")
GAME = """
    #include <cstdio>
    #include <random>
    std::mt19937 generator;
    extern "C" void seed(std::mt19937 *self, unsigned value) { self->seed(value); }
    extern "C" unsigned draw(std::mt19937 *self, bool fails) { if (fails) throw 1; return (*self)(); }
    extern "C" void turn(std::mt19937 *self, int id) { draw(self, 0), draw(self, 0), draw(self, id == 1); }
    int main() {
      seed(&generator, std::random_device()());
      for (int id = 0; id != 3; id++) {
        try { turn(&generator, id); } catch (int) { puts("caught"); }
        printf("%u\\n", draw(&generator, 0));
      }
    }"""
START = "command: [./program]\ninputs: [program]\n"


@pytest.fixture
def game(lab):
    build_cxx(GAME, "gcc", ["-rdynamic"])


def test_the_ledger_closes_a_region_and_a_draw_that_throw_and_still_balances(lab, game):
    generators = """generators:
        MT:
          algorithm: mt19937
          object: arg0
          state: 0
          word_size: 8
          index: 4992
          seed: {at: seed, value: arg1}
          draws: {draw: {at: draw, words: 1, result: ret}}
          regions: {turn: {at: turn, object: arg0, id: arg1}}"""
    found = twinrun.ledger(twinrun.run(lab.probe(START + generators)).capture)
    assert found.balanced
    assert [(call.id, call.words) for call in found.regions[0].first_calls] == [(0, 3), (1, 2), (2, 3)]
    assert found.accounts[0].position == 11


def test_a_replayed_pin_passes_over_a_call_that_throws(lab, game):
    hooks = "hooks: {draw: {at: draw, fields: {r: ret as u32, index: {value: u32(arg0+4992), when: exit}}, pin: r}}"
    probe = lab.probe(START + hooks)
    logged = twinrun.run(probe).capture
    pinned = twinrun.run(probe, pin_from=logged.folder)
    assert pinned.faults == []
    assert pinned.capture.output("stdout").read_text() == logged.output("stdout").read_text()
    left = list(twinrun.events(pinned.capture))[6]
    assert (left.fields["r"], left.fields["index"], left.fields["pinned"]) == (LEFT, LEFT, False)


def test_a_region_with_no_fields_says_that_it_was_left_in_every_export(lab, game):
    probe = lab.probe(START + "hooks: {turn: turn, draw: {at: draw, within: turn}}")
    capture = twinrun.run(probe).capture
    assert capture.calls == {"turn": 3, "draw": 9}
    assert lab.cli("show", capture.folder).stdout.count("left without returning") == 1
    lab.cli("export", capture.folder, "-o", "events.csv")
    assert (lab.folder / "events.csv").read_text().count("left without returning") == 1
    lab.cli("export", capture.folder, "-o", "events.parquet")


def test_an_exception_passes_through_a_hooked_signal_handler(lab):
    source = """
        #include <csignal>
        #include <cstdio>
        extern "C" void handle(int) { throw 1; }
        int main() {
          int (*volatile may_throw)(int) = raise;
          signal(SIGUSR1, handle);
          try { may_throw(SIGUSR1); } catch (int) { printf("caught"); }
        }"""
    build_cxx(source, "gcc", ["-rdynamic"])
    capture = twinrun.run(lab.probe(START + "hooks: {handle: {at: handle, fields: {r: ret}}}")).capture
    assert capture.output("stdout").read_text() == "caught"
    assert [each.fields["r"] for each in twinrun.events(capture)] == [LEFT]


def test_a_recursion_of_fifty_thousand_calls_returns_through_each(lab):
    c = 'int down(int n) { return n ? 1 + down(n - 1) : 0; } int main() { printf("%d", down(50000)); }'
    result = twinrun.run(lab.probe("hooks: {down: {at: down, fields: {r: ret as u32}}}", c))
    assert [each.fields["r"] for each in twinrun.events(result.capture)] == list(range(50000, -1, -1))


def test_a_pin_finds_each_of_many_keys_in_any_order(lab):
    c = """
        int f(unsigned key) { return -1; }
        int main() { int wrong = 0; for (unsigned n = 0; n != 5000; n++) wrong += f(n * 2654435761u) != n;
                     printf("%d %d", wrong, f(1)); }"""
    values = ",".join(f"{n * 2654435761 % 2**32}={n}" for n in range(5000))
    hooks = "hooks: {f: {at: f, fields: {key: arg0 as u32, r: ret as u32}, pin: {field: r, by: key, values: '%s'}}}"
    result = twinrun.run(lab.probe(hooks % values, c), arm="pin")
    assert (result.faults, result.capture.output("stdout").read_text()) == ([], "0 -1")
