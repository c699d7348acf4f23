"""The ledger of generators other than MT19937, in programs that use the real libraries and count their own words."""

import json
import shutil
import subprocess

import pytest

import twinrun
from support.programs import needs
from twinrun.generators import timeline
from twinrun.probe.load import load_probe


def summary(found, generator):
    return [
        (each.seed, each.words, each.remainder, each.remainder_exact, each.position)
        for each in found.accounts
        if each.generator == generator
    ]


def test_the_c_librarys_hidden_generators_are_followed_by_their_results(lab, monkeypatch):
    source = r"""
        int roll(int sides) { int value; do value = rand() & 7; while (value >= sides); return value; }
        int main(void) {
            rand(), rand();
            srand(0x80000001u);
            for (int i = 0; i < 50; i++) roll(5), rand();
            srand48(99);
            for (int i = 0; i < 10; i++) lrand48(), mrand48(), drand48();
            srand(lrand48());
            rand();
            for (int i = 0; i < 700; i++) random();
            rand();
            puts("done");
        }
    """
    probe = """
        generators:
          libc:
            algorithm: glibc
            seed: {at: srand, value: arg0}
            draws: {rand: {at: rand, words: 1, result: ret}, roll: {at: roll, bound: arg0}%s}
          rand48:
            algorithm: drand48
            seed: {at: srand48, value: arg0}
            draws:
              lrand48: {at: lrand48, words: 1, result: ret}
              mrand48: {at: mrand48, words: 1, result: ret as i32}
              drand48: {at: drand48, words: 1, result: ret as f64}
    """
    capture = twinrun.run(lab.probe(probe % "", source)).capture
    found = twinrun.ledger(capture)
    unseeded, rolled, skipped = summary(found, "libc")
    assert unseeded == (1, 2, 0, True, 2)
    assert rolled == (0x80000001, rolled[4], 0, True, capture.calls["libc.rand"] - 4)
    assert found.accounts[1].sites[0].redraws == rolled[4] - 100
    assert skipped[1:] == (2, 700, True, 702)
    assert found.accounts[2].seed_source == "word 30 of rand48#1"
    assert summary(found, "rand48") == [(99, 31, 0, True, 31)]
    assert (found.findings, found.faults) == (("libc#3 has a remainder of 700.",), ())
    monkeypatch.setattr(timeline, "CALLS_AT_ONCE", 3)
    assert twinrun.ledger(capture) == found

    # `rand` calls `random` and returns its result, and the two still take one word.
    with_random = probe % ", random: {at: random, words: 1, result: ret}"
    found = twinrun.ledger(twinrun.run(lab.probe(with_random, source)).capture)
    assert (found.balanced, summary(found, "libc")[2][1:]) == (True, (702, 0, True, 702))


OWN_GENERATORS = r"""
    #include <pthread.h>
    static __thread uint32_t hold = 1;
    void vc_srand(uint32_t seed) { hold = seed; }
    int vc_rand(void) { return (hold = hold * 214013 + 2531011) >> 16 & 0x7fff; }
    static void *worker(void *unused) { vc_rand(), vc_rand(), vc_rand(); return 0; }

    typedef struct { uint64_t s[4]; } Wide;
    Wide wide = {{1, 2, 3, 4}};
    static void advance(uint64_t *s) {
        uint64_t t = s[1] << 17;
        s[2] ^= s[0], s[3] ^= s[1], s[1] ^= s[2], s[0] ^= s[3], s[2] ^= t, s[3] = s[3] << 45 | s[3] >> 19;
    }
    void wide_next(Wide *g) { advance(g->s); }
    void wide_load(Wide *g) { g->s[0] = 77; }

    uint8_t table[2] = {0, 0xff};
    void table_reset(void) { table[0] = 0; }
    void table_next(void) { table[0] = (table[0] + 1) % 97; }

    int main(void) {
        pthread_t thread;
        vc_srand(5), vc_rand();
        pthread_create(&thread, 0, worker, 0), pthread_join(thread, 0);
        vc_rand();

        unsigned seed = 3;
        unsigned short three[4] = {1, 2, 3};
        for (int i = 0; i < 40; i++) rand_r(&seed), nrand48(three), jrand48(three), three[3] = i;

        for (int i = 0; i < 100; i++) {
            wide_next(&wide);
            for (int j = 0; j < i; j++) advance(wide.s);
        }
        wide_next(&wide), wide_load(&wide), wide_next(&wide);

        table_reset();
        for (int i = 0; i < 300; i++) table_next();
        puts("done");
    }
"""
OWN_PROBE = """
    generators:
      vc:
        algorithm: msvc
        seed: {at: vc_srand, value: arg0}
        draws: {rand: {at: vc_rand, words: 1, result: ret}}
      rand_r:
        lcg: {multiplier: 1103515245, increment: 12345, modulus: 0x100000000}
        object: arg0
        state: 0
        draws: {rand_r: {at: rand_r, words: 3}}
      rand48: {algorithm: drand48, object: arg0, state: 0, draws: {nrand48: {at: nrand48, words: 1}}}
      wide:
        object: arg0
        state: 0
        max_gap: 1000
        step:
          state: {a: u64, b: u64, c: u64, d: u64}
          next: t = b << 17; c ^= a; d ^= b; b ^= c; a ^= d; c ^= t; d = rotl64(d, 45)
        resets: {load: wide_load}
        draws: {next: {at: wide_next, words: 1}}
      table: {object: table, index: 0, wrap: 97, seed: table_reset, draws: {next: {at: table_next, words: 1}}}
"""


def own_generators(lab, *replacements):
    probe = OWN_PROBE
    for old, new in replacements:
        probe = probe.replace(old, new)
    return twinrun.run(lab.probe(probe, OWN_GENERATORS)).capture


def test_each_kind_of_generator_has_the_programs_own_counts(lab):
    capture = own_generators(lab)
    found = twinrun.ledger(capture)
    assert found.faults == ()
    assert summary(found, "vc") == [(5, 2, 0, True, 2), (1, 3, 0, True, 3)]
    assert summary(found, "rand_r") == [(None, 120, 0, True, None)]
    assert summary(found, "rand48") == [(None, 40, 39, True, None)]
    assert summary(found, "wide") == [(None, 101, sum(range(100)), True, None), (None, 1, 0, True, 1)]
    assert summary(found, "table") == [(None, 300, 0, True, 300)]
    printed = lab.cli("ledger", capture.folder, status=1).stdout
    assert "table#1: reset from program+0x" in printed
    assert "wide#1 has a remainder of 4,950." in printed

    # A capture's step is data: one that is not arithmetic is refused.
    declares = json.loads(
        json.dumps(capture.request.probe.declares).replace("b << 17", "open('written', 'w')")
    )
    with pytest.raises(twinrun.UsageError, match="wide has an algorithm that cannot be read"):
        twinrun.ledger(capture.declaring(declares))
    assert not (lab.folder / "written").exists()


def test_a_wrong_declaration_gives_a_doubt_and_never_a_remainder(lab):
    wrong = [
        ("msvc", "glibc"),
        ("12345,", "12347,"),
        ("drand48", "minstd_rand"),
        ("45)", "44)"),
        ("97", "90"),
    ]
    found = twinrun.ledger(own_generators(lab, *wrong))
    assert (found.balanced, found.findings) == (None, ())
    assert not any(account.remainder_exact for account in found.accounts)
    for generator, cause in {
        "vc": "results stopped following from its seed",
        "rand_r": "a state that the probe's `lcg` does not lead to",
        "rand48": "a state that minstd_rand does not lead to",
        "wide": "a state that the probe's `step` does not lead to",
        "table": "outside 0 to 90",
    }.items():
        assert any(fault.startswith(f"In {generator},") and cause in fault for fault in found.faults)


def test_a_state_that_an_unnamed_function_replaces_is_placed_between_two_calls(lab):
    found = twinrun.ledger(own_generators(lab, ("resets: {load: wide_load}", "")))
    assert summary(found, "wide") == [(None, 102, sum(range(100)), False, None)]
    assert any("1 time, first between next from program+0x" in note for note in found.notes)
    assert any("under `resets`" in fault for fault in found.faults)


def test_the_inlined_draws_of_the_cxx_librarys_minstd_are_counted(lab):
    needs("g++", "g++")
    source = """
        #include <cstdio>
        #include <random>
        std::minstd_rand newer;
        std::minstd_rand0 older;
        #define HOOKED extern "C" __attribute__((noipa))
        HOOKED void seed_newer(unsigned value) { newer.seed(value); }
        HOOKED void seed_older(unsigned value) { older.seed(value); }
        HOOKED unsigned draw_newer() { return newer(); }
        HOOKED unsigned draw_older() { return older(); }
        int main() {
            seed_newer(0xffffffff), seed_older(0x7fffffff);
            for (int i = 0; i < 5; i++) newer.discard(1000), older.discard(7), draw_newer(), draw_older();
            std::puts("done");
        }
    """
    compiler = shutil.which("g++")
    subprocess.run([compiler, "-O2", "-rdynamic", "-o", "program", lab.write("main.cc", source)], check=True)
    probe = """
        command: [./program]
        inputs: [program]
        generators:
          newer:
            algorithm: minstd_rand
            object: newer
            state: 0
            seed: {at: seed_newer, value: arg0}
            draws: {draw: draw_newer}
          older:
            algorithm: minstd_rand0
            seed: {at: seed_older, value: arg0}
            draws: {draw: {at: draw_older, words: 1, result: ret}}
    """
    found = twinrun.ledger(twinrun.run(lab.probe(probe)).capture)
    assert [(each.state_check, each.words, each.remainder) for each in found.accounts] == [
        ("seeded", 5, 5000),
        (None, 5, 35),
    ]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("lcg: {multiplier: 5, modulus: 8}", "needs `state`"),
        ("state: 0\nlcg: {multiplier: 9, modulus: 8}", "below `modulus`"),
        ("state: 0\nlcg: {multiplier: 5, modulus: 0x100000001}", "power of two"),
        ("state: 0\nalgorithm: msvc\nlcg: {multiplier: 5, modulus: 8}", "give only one"),
        ("state: 0\nstep: {state: {x: u32}, next: x = y}", "'y' has no value yet"),
        ("state: 0\nstep: {state: {a: u64, b: u64, c: u64, d: u64, e: u8}, next: a = 1}", "1 to 32 bytes"),
        ("state: 0\nalgorithm: msvc\nindex: 4", "leave `index` out"),
        ("algorithm: glibc\nstate: 0", "leave `state` out"),
        ("wrap: 256", "needs `index` or `left`"),
        ("index: 0\nmax_gap: 5", "`max_gap` is only for"),
        ("algorithm: glibc\nseed: srand", "give the seed's `value`"),
        ("algorithm: glibc\ndraws: {rand: rand}", "`words: 1` and `result: ret`"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused_at_their_line(lab, keys, cause):
    lines = ["object: arg0", *keys.splitlines()]
    if "draws" not in keys:
        lines.insert(0, "draws: {rand: {at: rand, words: 1, result: ret}}")
    probe = lab.write("probe.yaml", "command: [game]\ngenerators:\n  G:\n    " + "\n    ".join(lines))
    with pytest.raises(twinrun.UsageError, match=rf"probe.yaml:{3 + len(lines)}: .*{cause}"):
        load_probe(probe)
