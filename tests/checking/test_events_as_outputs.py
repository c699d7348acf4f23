"""Checks, hunts and sweeps of programs whose events are an output."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinrun
from twinrun.checking.judge import judge
from twinrun.checking.recheck import refute_check
from twinrun.diffing.results import NOT_CLEARED, compare_results, result_faults, result_of
from twinrun.verdicts.evidence import Evidence, Run
from twinrun.verdicts.judgement import EXIT_STATUS
from twinrun.verdicts.standard import FULL, REDUCED


def runs(arm, results, role="main"):
    """A hooked run's result is a letter for its files and one for its events. No two runs share a second."""
    return [
        Run(f"{role}-{arm}-{n}", arm, "+".join(result), 10 * n, 10 * n + 1, role)
        for n, result in enumerate(results)
    ]


def evidence(control=None, standard=FULL, **arms):
    taken = [run for arm, results in arms.items() for run in runs(arm, results)]
    taken += [run for arm, results in (control or {}).items() for run in runs(arm, results, "control")]
    return Evidence(
        tuple(taken), tuple(arms), has_control=bool(control), standard=standard, compares_events=True
    )


SIX, VARIED = ["ax"] * 6, ["ax", "ay", "az"]


@pytest.mark.parametrize(
    ("arms", "verdict", "cleared"),
    [
        ({"log": SIX}, "reproducible", False),
        ({"log": SIX[:5]}, "inconclusive", None),
        ({"log": VARIED}, "varies", None),
        ({"log": VARIED, "pin": ["aw"] * 6}, "reproducible-when-pinned", False),
        ({"log": SIX, "bare": "aaa"}, "reproducible", True),
        ({"log": SIX[:3], "bare": "aaaaaa"}, "inconclusive", None),
        ({"log": VARIED, "bare": "aaaaaa"}, "varies", None),
        ({"log": SIX, "bare": "bbbbbb"}, "perturbed", None),
        ({"log": SIX, "bare": "abc"}, "varies", None),
        ({"log": VARIED, "bare": "aaa", "pin": ["aw"] * 6}, "reproducible-when-pinned", True),
        ({"log": ["bx", "cy", "fz"], "bare": "de", "pin": ["aw"] * 6}, "reproducible-when-pinned", False),
        ({"log": SIX, "control": {"bare": "ccc", "log": "ccc"}}, "reproducible", True),
        ({"log": SIX, "control": {"bare": "cde", "log": "fgh"}}, "reproducible", False),
        ({"log": SIX, "control": {"bare": "cccccc", "log": "dddddd"}}, "perturbed", None),
    ],
)
def test_bare_runs_never_count_as_agreeing_on_events_and_only_they_clear_the_hooks(arms, verdict, cleared):
    judgement = judge(evidence(**arms))
    assert judgement.verdict == verdict
    if cleared is not None:
        assert (NOT_CLEARED not in judgement.reason) == cleared


HOOKED = st.lists(st.sampled_from(["ax"] * 6 + ["ay", "bx"]), max_size=8)


@given(
    st.none() | st.text("aaab", max_size=7),
    HOOKED,
    st.none() | HOOKED,
    st.sampled_from([None, "ax", "ay"]),
    st.booleans(),
)
def test_no_verdict_holds_unless_enough_hooked_runs_agree_on_their_events(bare, log, pin, stored, is_full):
    arms = {
        arm: results for arm, results in {"log": log, "bare": bare, "pin": pin}.items() if results is not None
    }
    standard = FULL if is_full else REDUCED
    history = [Run("stored", "log", "+".join(stored), -9, -8)] if stored else []
    taken = replace(evidence(standard=standard, **arms), history=tuple(history))
    judgement = judge(taken)
    if EXIT_STATUS[judgement.verdict] == 0:
        carrying = log if judgement.verdict == "reproducible" else pin
        assert len(set(carrying)) == 1
        assert len(carrying) >= standard.agreeing
        assert len(set(pin or ())) <= 1
        if judgement.verdict == "reproducible":
            assert stored in (None, log[0])
            assert set(bare or ()) <= {log[0][0]}
        is_cleared = bare is not None and len({*bare, *(result[0] for result in log)}) == 1
        assert is_cleared or NOT_CLEARED in judgement.reason
        assert refute_check(judgement.verdict, taken.runs, whole=True) is None
    shuffled = random.Random(0).sample(taken.runs, len(taken.runs))
    assert judge(replace(taken, runs=tuple(shuffled))).verdict == judgement.verdict


def test_a_stored_agreement_is_refuted_by_runs_whose_events_differ():
    assert refute_check("reproducible", evidence(log=VARIED, bare="aa").runs, whole=True).verdict == "varies"
    assert refute_check("varies", evidence(log=SIX, bare="aa").runs, whole=True).verdict == "inconclusive"


GAME = """
    #define HOOKED __attribute__((noinline))
    HOOKED void tick(void) { __asm__ volatile("nop; nop; nop; nop"); }
    HOOKED void move(int step, char *text) { __asm__ volatile("nop; nop; nop; nop" :: "r"(step), "r"(text) : "memory"); }
    HOOKED void never(void) { __asm__ volatile("nop; nop; nop; nop"); }
    HOOKED unsigned seed(unsigned value) { __asm__ volatile("nop; nop; nop; nop" : "+r"(value)); return value; }
    int main(void) {
        unsigned luck = seed(getpid());
        char text[200] = "a long text";
        for (int turn = 0; turn < 4; turn++) { tick(); move(turn == 2 ? luck : turn, text); }
        printf("done\\nprocess %d\\n", getpid());
    }
"""
HOOKS = """
tick: tick
hooks:
  tick: tick
  never: never
  move: {at: move, fields: {step: arg0, text: {bytes: arg1, size: 200}}}
"""


def test_a_check_finds_the_tick_at_which_events_vary_though_the_rest_agrees(lab):
    keys = "outputs: [stdout, {events: [move]}]\nleave_out: {file: stdout, lines: process}"
    found = lab.json("check", lab.probe(keys + HOOKS, GAME), "--runs", 2, status=1)
    assert [place["path"] for place in found["differences"]] == ["events/move[2]/step"]
    assert "The events first differ at tick 2." in found["notes"]
    assert "Left out of the comparison: 1 of 2 lines of stdout." in found["notes"]


def test_a_check_of_events_alone_takes_no_bare_run_and_its_report_upholds_it(lab):
    probe = lab.probe("outputs: [{events: [tick]}]" + HOOKS, GAME)
    found = lab.json("check", probe, "--runs", 2)
    assert {run["arm"] for run in found["runs"]} == {"log"}
    assert NOT_CLEARED in found["reason"]
    assert found["confidence"]["output_events"] == 4
    assert "move.step" in found["differing_events"]
    lab.cli("report", found["finding"], "--output", "report.md")
    assert NOT_CLEARED in (lab.folder / "report.md").read_text()


def test_a_control_clears_the_hooks(lab):
    keys = "outputs: [{events: [tick]}]\ncontrol: {outputs: [stdout], leave_out: {lines: process}}"
    found = twinrun.check(lab.probe(keys + HOOKS, GAME), runs=2)
    assert (found.verdict, NOT_CLEARED in found.reason) == ("reproducible", False)
    assert any("the hooks are harmless" in note for note in found.notes)


def test_no_events_and_events_that_were_cut_short_are_not_agreement(lab):
    found = twinrun.check(lab.probe("outputs: [{events: [never]}]" + HOOKS, GAME))
    assert found.verdict == "inconclusive"
    assert "the events of never are an output, and there are none" in found.reason
    cut = "outputs: [{events: [move]}]\nhooks: {move: {at: move, fields: {text: {string: arg1, limit: 4}}}}"
    found = twinrun.check(lab.probe(cut, GAME))
    assert found.verdict == "inconclusive"
    assert "move.text was cut short" in found.reason


def test_a_field_that_could_never_be_read_is_not_agreement(lab):
    keys = "outputs: [{events: [move]}]\nhooks: {move: {at: move, fields: {step: u32(arg0)}}}"
    found = twinrun.check(lab.probe(keys, GAME.replace("luck : turn", "luck % 99 : turn")))
    assert found.verdict == "inconclusive"
    assert "move.step could not be read in any call" in found.reason


def test_a_hunt_pins_what_moves_the_events_and_names_its_caller(lab):
    found = twinrun.hunt(lab.probe("outputs: [{events: [move]}]" + HOOKS, GAME), runs=2)
    assert found.verdict == "reproducible-when-pinned"
    assert NOT_CLEARED in found.reason
    (needed,) = found.inputs
    assert (needed.function, needed.caller_function) == ("getpid", "main")
    assert needed.moves[0].path == "events/move[2]/step"


def test_a_sweep_tells_seeds_apart_by_their_events_alike_in_every_process(lab):
    probe = lab.probe(
        f"outputs: [{{events: [move]}}]{HOOKS}  seed: {{at: seed, fields: {{value: arg0}}, pin: value}}", GAME
    )
    first, again = (lab.json("sweep", probe, "--seeds", 4, "--repeats", 4) for _ in range(2))
    assert first["verdict"] == "reproducible-when-pinned"
    assert any(NOT_CLEARED in note for note in first["notes"])
    labels = [{outcome["label"] for outcome in found["outcomes"]} for found in (first, again)]
    assert (len(labels[0]), labels[0]) == (4, labels[1])


WALKED = r"""
    __attribute__((noinline)) void look(void *at) { __asm__ volatile("nop; nop; nop; nop" :: "r"(at) : "memory"); }
    int main(int count, char **words) {
        struct { unsigned char bytes[16]; void *code; } item = {{0}, (void *)main};
        for (int i = 0; i < 16; i++) sscanf(words[1] + 2 * i, "%2hhx", &item.bytes[i]);
        look(&item);
    }
"""


def test_walks_have_one_result_exactly_when_they_have_no_difference_under_the_mask(lab):
    lab.probe("", WALKED)
    lab.write("mask.yaml", 'mask: {"look[*]/item": [0x01-0x03, 0x04-0x0a], "look[0]/item with gate": 0x0c}')
    probe = lab.write("probe.yaml", """
        command: [./program, "${bytes}"]
        inputs: [program]
        vars: {bytes: ''}
        outputs: [{events: [look], mask: mask.yaml}]
        hooks:
          look: {at: look, fields: {item: {type: Item, walk: {start: arg0, compiler: 2010, size: 24, words: 6}}}}
        layouts:
          Item: {partial: true, fields: {gate: bool, value: {type: u32, when: gate}, junk: {type: u32, noise: true}}}
    """)  # fmt: skip

    def with_byte(offset):
        data = bytearray(b"\1" + bytes(15))
        data[offset] = 1
        return twinrun.run(probe, variables={"bytes": data.hex()}).capture

    first = with_byte(0)
    assert result_faults(first) == []
    # These are padding, a field that no mask can hide, noise in and beyond the mask, and bytes with no name.
    for offset, is_masked in {2: True, 4: False, 8: True, 11: False, 12: True, 13: False}.items():
        other = with_byte(offset)
        assert (result_of(first) == result_of(other)) == is_masked
        assert bool(compare_results(first, other).differences) != is_masked
