import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinrun
from support.generators import declaring
from twinrun.algorithms import mt19937
from twinrun.generators.ledger import ledger
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan

SEEDS = "32=0xe70a4703,496=0x0c63ca36,512=0x372be4df"


def taken(lab, probe, *options):
    return lab.json("run", probe, *options)["captures"][0]


def accounts(found):
    return {each.name: each for each in found.accounts}


def test_the_reference_has_the_state_on_record_after_seed_zero():
    assert mt19937.seeded(0, 1)[:3].tolist() == [2443250962, 1093594115, 1878467924]


@given(st.integers(0, 2**32 - 1), st.integers(0, 2))
def test_a_seed_is_recovered_from_three_words_until_the_second_twist(seed, twists):
    state = mt19937.seeded(seed, twists)
    found = mt19937.recover(int(state[:2].view("<u8")[0]), int(state[227]))
    assert (found and found[::2]) == ((seed, twists) if twists < 2 else None)


def test_the_stand_in_balances_and_every_seed_is_explained(lab):
    capture = taken(lab, declaring(lab))
    found = ledger(capture)
    named = accounts(found)
    assert found.balanced
    assert list(named) == ["RNG#1", "RNG#2", "global", "client[32]", "client[496]", "client[512]"]
    assert [each.remainder for each in found.accounts] == [0, None, 0, 0, 0, 0]
    assert [
        (site.function, site.calls, site.words, site.redraws, site.bounds) for site in named["RNG#1"].sites
    ] == [
        ("NextFloat", 209, 209, None, {}),
        ("NextInt", 2, 4, 2, {10: 2}),
    ]
    assert (named["RNG#1"].position, named["RNG#1"].state_check) == (213, "twisted")
    clients = found.accounts[3:]
    assert [each.seed_source for each in clients] == [f"word {n} of global" for n in range(3)]
    assert named["global"].seeded_by is None
    expected = np.random.RandomState(named["global"].seed).randint(0, 2**32, 3, np.uint32)
    assert [each.seed for each in clients] == expected.tolist()
    printed = lab.cli("ledger", capture).stdout
    assert "recovered from its state" in printed
    assert "Balanced" in printed
    assert lab.json("ledger", capture) == json.loads(json.dumps(found.as_json()))


def test_an_unhooked_draw_function_shows_as_the_remainder(lab):
    capture = taken(lab, declaring(lab, without="NextFloat"))
    named = accounts(ledger(capture))
    assert [named[name].remainder for name in ("RNG#1", "global", "client[32]")] == [209, 0, 1]
    assert [(each.words, each.after.split()[0]) for each in named["RNG#1"].unexplained] == [
        (192, "seed"),
        (17, "NextInt"),
    ]
    assert "RNG#1 has a remainder of 209" in lab.cli("ledger", capture, status=1).stdout


@pytest.mark.parametrize("without", [None, "NextInt"])
def test_a_region_has_its_whole_cost_whether_or_not_its_draws_are_hooked(lab, without):
    producer = "hooks: {Xeno: {at: ResearchProducer_Xeno, within: TryResearchCandidate, fields: {ok: ret}}}"
    found = ledger(
        taken(lab, declaring(lab, without=without, more=producer), "--arm", "pin", "--seeds", SEEDS)
    )
    words = np.random.RandomState(0x372BE4DF).randint(0, 2**32, 50, np.uint32)
    tries = 1 + int(np.flatnonzero(words[3:] & 7 < 7)[0])
    calls = found.regions[0].first_calls
    assert [(call.id, call.words, call.measured) for call in calls] == [
        (32, 0, 1),
        (496, 0, 1),
        (512, 1 + tries, 1),
    ]
    assert calls[2].unexplained == (tries if without else 0)
    assert [[event["hook"] for event in call.events] for call in calls] == [[], [], ["Xeno"]]
    assert accounts(found)["client[512]"].seed_source is None


def test_without_counters_the_ledger_says_what_it_can_and_where_they_are(lab):
    capture = taken(lab, declaring(lab, replacing=("0x9c8", "find")))
    found = ledger(capture)
    strategic = found.accounts[0]
    assert (strategic.words, strategic.exact, strategic.remainder) == (211, False, None)
    assert found.accounts[3].seed_source == "word 0 of global"
    printed = lab.cli("ledger", capture, status=3).stdout
    assert "`index: 0x9c8`" in printed
    assert "`left: 0x9c4`" in printed


@pytest.mark.parametrize(
    "counter", ["index: 0", "index: 0x9c4", "index: 8", "left: 0x9c8", "index: 0xfffff0"]
)
def test_a_wrong_counter_never_balances(lab, counter):
    found = ledger(twinrun.run(declaring(lab, replacing=("index: 0x9c8", counter))).capture)
    assert (found.balanced, found.findings) == (None, ())


def test_a_pin_can_be_added_to_the_seed_hook(lab):
    probe = declaring(lab, more="hooks: {RNG.seed: {pin: {field: seed, value: 5}}}")
    found = ledger(taken(lab, probe, "--arm", "pin", "--seeds", f"RunAI:{SEEDS}"))
    client = accounts(found)["client[32]"]
    assert (client.seed, client.seed_pinned, client.state_check) == (5, True, "twisted")


TWISTER = """
    typedef struct { uint32_t mt[624]; int index, left; } G;
    G fixed;
    static void init(G *g, uint32_t s) {
        g->mt[0] = s;
        for (int i = 1; i < 624; i++) g->mt[i] = (1812433253u * (g->mt[i - 1] ^ g->mt[i - 1] >> 30) + i) & ~0u;
        g->index = 624, g->left = 1;
    }
    static uint32_t raw(G *g) {
        if (--g->left == 0) {
            for (int i = 0; i < 624; i++) {
                uint32_t y = (g->mt[i] & 0x80000000u) | (g->mt[(i + 1) % 624] & 0x7fffffffu);
                g->mt[i] = g->mt[(i + 397) % 624] ^ y >> 1 ^ (y & 1 ? 0x9908b0dfu : 0);
            }
            g->index = 0, g->left = 624;
        }
        return g->mt[g->index++];
    }
    static void skip(G *g, int words) { while (words--) raw(g); }
    void seed(G *g, uint32_t s) { if (g) init(g, s == 13 ? 14 : s); }
    uint32_t next(G *g) { return raw(g); }
    void pair(G *g) { next(g); next(g); }
    void look(G *g) {}
    void make(G *g) { seed(g, 8); skip(g, 3); }
    int main(int argc, char **argv) {
        G g, h;
        switch (*getenv("CASE")) {
        case 't': seed(&g, 7); for (int i = 0; i < 1000; i++) pair(&g); break;
        case 's': seed(&g, 7); next(&g); skip(&g, 3 * 624); next(&g); skip(&g, 5); look(&g); break;
        case 'i': seed(&g, 7); init(&fixed, 99); skip(&fixed, 10); next(&fixed); break;
        case 'u': init(&g, 1); skip(&g, 2000); for (int i = 0; i < 700; i++) next(&g); break;
        case 'l': init(&g, 1); skip(&g, 2000); next(&g); skip(&g, 2000); next(&g); break;
        case 'r': seed(&g, 7); next(&g); init(&h, 8); skip(&h, 2000); g = h; next(&g); break;
        case 'a': seed(&g, 7); next(&g); seed(&g, 8); next(&g); break;
        case 'w': seed(&g, 13); next(&g); break;
        case 'm': seed(&g, 7); next(&g); make(&g); break;
        case 'f': seed(&g, 0); init(&g, 8); skip(&g, 192); next(&g); break;
        case 'z': seed(0, 7); seed(&g, 7); next(&g); break;
        case 'n': seed(&g, 7); break;
        }
        puts("done");
    }
"""


def twister(lab, case, counter="index: 2496", word_size=4):
    probe = f"""
        env: {{CASE: {case}}}
        generators:
          G:
            algorithm: mt19937
            object: arg0
            state: 0
            word_size: {word_size}
            {counter}
            seed: {{at: seed, value: arg1}}
            draws: {{next: {{at: next, words: 1}}, pair: pair}}
            objects: {{fixed: fixed}}
            regions: {{look: {{at: look, object: arg0}}, make: {{at: make, object: arg0}}}}
    """
    source = TWISTER.replace("uint32_t mt[", f"uint{8 * word_size}_t mt[")
    return ledger(twinrun.run(lab.probe(probe, source)).capture)


@pytest.mark.parametrize("counter", ["index: 2496", "left: 2500"])
class TestEitherCounter:
    def test_words_count_once_across_twists_and_nested_draws(self, lab, counter):
        found = twister(lab, "twists", counter)
        (account,) = found.accounts
        assert (found.balanced, account.position, account.state_check) == (True, 2000, "untwisted")
        assert [(site.function, site.calls, site.words) for site in account.sites] == [("pair", 1000, 2000)]

    def test_whole_twists_that_no_hook_saw_are_counted_exactly(self, lab, counter):
        (account,) = twister(lab, "skips", counter).accounts
        assert [each.words for each in account.unexplained] == [3 * 624, 5]
        assert (account.remainder_exact, account.position) == (True, 3 * 624 + 7)

    def test_words_before_the_first_hooked_draw_of_an_inlined_seeding_are_found(self, lab, counter):
        account = accounts(twister(lab, "inlined", counter))["fixed"]
        assert (account.seed, account.remainder, account.position) == (99, 10, 11)


def test_a_state_of_eight_byte_words_is_checked_followed_recovered_and_searched_behind(lab):
    (account,) = twister(lab, "skips", "index: 4992", 8).accounts
    assert (account.state_check, account.remainder, account.remainder_exact) == (
        "untwisted",
        3 * 624 + 5,
        True,
    )
    assert accounts(twister(lab, "inlined", "index: 4992", 8))["fixed"].seed == 99
    assert "`index: 0x1380`" in twister(lab, "twists", "index: find", 8).notes[0]


def test_an_object_of_unknown_seed_balances_from_its_first_reading(lab):
    found = twister(lab, "unknown")
    (account,) = found.accounts
    assert (found.balanced, account.seed, account.words, account.position) == (True, None, 700, None)


def test_unseen_twists_of_an_unknown_seed_give_a_lower_bound(lab):
    found = twister(lab, "lower")
    assert found.findings == (f"G#1 has a remainder of at least {2000 - 2 * 624}.",)


def test_a_state_replaced_between_draws_is_not_called_balanced(lab):
    found = twister(lab, "replaced")
    assert (found.balanced, found.accounts[0].replaced) == (None, 1)


def test_a_state_loaded_before_the_first_draw_leaves_no_remainder(lab):
    found = twister(lab, "file")
    assert (found.balanced, found.accounts[0].position, len(found.notes)) == (True, 193, 1)


def test_a_region_that_seeds_its_object_reads_the_new_one_at_exit(lab):
    found = twister(lab, "make")
    assert [(each.remainder, each.replaced) for each in found.accounts] == [(0, 0), (3, 0)]
    assert found.regions[1].first_calls[0].objects == {"G#1": 0, "G#2": 3}


def test_seeding_an_address_again_opens_a_new_account(lab):
    assert [(each.name, each.seed, each.words) for each in twister(lab, "again").accounts] == [
        ("G#1", 7, 1),
        ("G#2", 8, 1),
    ]


def test_a_state_that_is_not_the_seeds_is_a_finding(lab):
    found = twister(lab, "wrong")
    assert (found.balanced, found.accounts[0].state_check, found.accounts[0].remainder) == (
        False,
        "differs",
        0,
    )


def test_a_null_object_that_is_only_seeded_is_noted_and_listed_after_those_drawn_on(lab):
    found = twister(lab, "zero")
    assert found.balanced
    assert found.notes == ("The state of G#1 could not be read at its seeding, in call 0.",)
    printed = lab.cli("ledger", next(lab.captures.glob("2*")), "--limit", 1).stdout
    assert printed.startswith("G#2: seed")
    assert "1 more, seeded and never drawn on" in printed


def test_a_ledger_without_draws_does_not_balance(lab):
    assert twister(lab, "nothing").balanced is None


def test_functions_that_take_no_object_have_one_account(lab):
    probe = "generators: {libc: {seed: {at: srand, value: arg0}, draws: {rand: {at: rand, words: 1}}}}"
    program = 'int main() { srand(3); for (int i = 0; i < 4; i++) printf("%d", rand()); }'
    (account,) = ledger(twinrun.run(lab.probe(probe, program)).capture).accounts
    assert (account.name, account.seed, account.words, account.remainder) == ("libc#1", 3, 4, None)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("bound: arg0", "bound: arg0 +", "expected argN"),
        ("at: RNG_Chance", "at: 12", "neither a name nor an address"),
        ("object: this\n", "object: this(\n", "is not a type"),
        ("state: 4", "state: 010", "ambiguous"),
        ("object: this+0x134", "objet: this", "Did you mean"),
        ("global: g_GlobalRNG", "global: 1x", "neither a name nor an address"),
        ("NextInt:", "client:", None),
    ],
)
def test_an_error_names_the_line_of_the_declaration(lab, old, new, cause):
    probe = declaring(lab, replacing=(old, new))
    wanted = new.strip() if cause else "owners:"
    line = next(n for n, text in enumerate(probe.read_text().splitlines(), 1) if wanted in text)
    with pytest.raises(twinrun.UsageError, match=rf"ledger.yaml:{line}: .*{cause or 'is taken'}"):
        make_plan(load_probe(probe))


def test_a_capture_without_generators_is_refused_with_the_next_step(lab):
    assert "generators:" in lab.cli("ledger", taken(lab, lab.stand_in()), status=2).stderr
    assert "bare" in lab.cli("ledger", taken(lab, declaring(lab), "--arm", "bare"), status=2).stderr


@pytest.mark.parametrize("hook", ["RNG.seed: RNG_Chance", "TryResearchCandidate: {fields: {counter: arg0}}"])
def test_a_hook_cannot_change_what_a_generator_records(lab, hook):
    with pytest.raises(twinrun.UsageError, match=r"ledger.yaml:19: .* from .*ledger.yaml:\d+"):
        load_probe(declaring(lab, more=f"hooks: {{{hook}}}"))
