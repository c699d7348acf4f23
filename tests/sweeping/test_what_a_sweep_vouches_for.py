"""A sweep vouches only for what it repeated, and a prediction only for what was on record."""

import pytest

from twinrun.sweeping.sweep import sweep

SEEDED = r"""
    struct pair { unsigned a, b; };
    __attribute__((noinline)) unsigned draw(void) { unsigned x; getentropy(&x, 4); return x; }
    __attribute__((noinline)) void keep(struct pair *pair) { __asm__ volatile("" : : "r"(pair) : "memory"); }
    int main(int count, char **words) {
        unsigned value = draw(), sides = count > 1 ? atoi(words[1]) : 2, noise = 0;
        struct pair pair = {1, 2};
        keep(&pair);
        if (sides == 7) getentropy(&noise, 4);
        printf("{\"face\": %u, \"sides\": %u, \"one\": 1, \"noise\": %u}\n", value % sides, sides, noise);
    }
"""
DRAW = "hooks:\n  draw: {at: draw, fields: {value: ret}, pin: value}\n"


def probe(lab, text):
    lab.probe(DRAW + text, SEEDED)
    return lab.write("varied.yaml", "include: probe.yaml\nvars: {n: 2}\ncommand: [./program, '${n}']\n")


def statuses(result):
    return {each.name: each.status for each in result.predictions}


def test_a_setting_whose_runs_differ_is_found_although_the_others_reach_every_outcome(lab):
    result = sweep(probe(lab, "sweep: {outcome: {one: /one}}"), 3, vary={"n": [1, 7]})
    assert result.verdict == "varies"
    assert "n=7" in result.reason


def test_a_setting_that_was_not_repeated_leaves_the_sweep_inconclusive(lab):
    result = sweep(probe(lab, ""), 1, vary={"n": [1, 7]}, repeats=1)
    assert result.verdict == "inconclusive"
    assert "no seed was repeated under n=7" in result.reason


def test_a_single_seed_is_run_often_enough_to_show_a_coin(lab):
    result = sweep(probe(lab, ""), 1)
    assert (result.verdict, len(result.tally.repeats)) == ("reproducible-when-pinned", 5)


def test_each_run_is_tested_with_its_own_variables(lab):
    text = """
predictions:
  own: {value: /sides, equals: '${n}'}
  first: {value: /sides, equals: 2}
sweep: {outcome: {sides: /sides}, declared: ['${n}']}
"""
    result = sweep(probe(lab, text), 1, vary={"n": [2, 3]}, repeats=0)
    assert statuses(result) == {"own": "held", "first": "falsified", "outcome set": "held"}
    assert result.predictions[0].claim == "by setting: /sides is 2; /sides is 3"


def test_a_declared_set_does_not_hold_once_its_outcome_is_redefined(lab):
    text = "sweep: {outcome: {x: %s}, declared: [1]}"
    assert statuses(sweep(probe(lab, text % "/sides"), 2, repeats=0)) == {"outcome set": "falsified"}
    assert statuses(sweep(probe(lab, text % "/one"), 2, repeats=0)) == {"outcome set": "untested"}
    elsewhere = sweep(probe(lab, text % "/one"), 2, repeats=0, captures="elsewhere")
    assert statuses(elsewhere) == {"outcome set": "held"}


def test_stored_samples_are_read_with_todays_layout_and_hold_nothing_under_it(lab):
    text = """  keep:
    at: keep
    fields: {pair: {walk: {start: arg0, container: object, size: 8, compiler: 2012}, type: Pair}}
layouts: {Pair: {size: 8, fields: {%s: {type: u32}, %s: {type: u32}}}}
predictions: {two: {value: keep.pair, equals: {words: 12, deep: true, value: {x: 2, y: 1}}}}
sweep: {outcome: {pair: keep.pair}, declared: [{words: 12, deep: true, value: {x: 2, y: 1}}]}
"""
    assert set(statuses(sweep(probe(lab, text % ("x", "y")), 2, repeats=0)).values()) == {"falsified"}
    again = sweep(probe(lab, text % ("y", "x")), 2, repeats=0)
    assert again.as_json()["seeds"]["reused"] == 2
    assert [each.value["pair"]["value"] for each in again.outcomes] == [{"x": 2, "y": 1}]
    assert statuses(again) == {"two": "untested", "outcome set": "untested"}


@pytest.mark.parametrize(
    ("later", "fault"),
    [("draw()", "every output of sample 2 is empty"), ('puts("0")', "no pin fired for sample 2")],
)
def test_a_reloaded_sample_is_as_unsound_as_a_fresh_one_with_its_fault(lab, later, fault):
    source = rf"""
        __attribute__((noinline)) unsigned draw(void) {{ unsigned x; getentropy(&x, 4); return x; }}
        int main(void) {{
            char line[9];
            for (int loads = 0; fgets(line, sizeof line, stdin); loads++) {{
                if (loads) {later}; else printf("%u\n", draw());
                fflush(stdout);
                fputs("ok\n", stderr);
            }}
        }}
    """
    text = DRAW + "steps: [send: go, wait_output: ok]\nsweep: {reload: [send: go, wait_output: ok]}"
    result = sweep(lab.probe(text, source), 2, per_process=2)
    assert (result.verdict, result.outcomes) == ("inconclusive", [])
    assert fault in result.reason
