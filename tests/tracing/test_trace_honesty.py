"""Cases in which `twinrun trace` could give a confident answer that is wrong."""

import shlex

import pytest

import twinrun

pytestmark = pytest.mark.timeout(900)  # Each test takes dozens of runs, which are slow on a busy machine.

TURNS = """
    volatile int sink;
    __attribute__((noinline)) void turn(void) { sink++; }
    int main(void) { for (int left = atoi(getenv("TURNS")); left--;) turn(); puts("done"); }"""
TURNS_PROBE = "vars: {turns: 2}\nenv: {TURNS: '${turns}'}\nhooks: {turn: turn}"


@pytest.mark.parametrize("turns", ["0", "3"])
def test_settings_that_call_the_traced_hook_unequally_often_do_not_agree(lab, turns):
    result = twinrun.trace(lab.probe(TURNS_PROBE, TURNS), within="turn", versus={"turns": turns}, runs=2)
    assert result.verdict == "inconclusive"
    assert f"called 2 times under one and {turns} times under the other" in result.reason


def test_settings_that_only_a_started_program_reads_do_not_agree(lab):
    source = 'int main(void) { if (!fork()) execl("/bin/true", "true", NULL); wait(0); puts("done"); }'
    probe = lab.probe("vars: {mode: 1}\nenv: {MODE: '${mode}'}", "#include <sys/wait.h>\n" + source)
    result = twinrun.trace(probe, versus={"mode": "2"}, runs=4)
    assert result.verdict == "inconclusive"
    assert [sentence.partition(",")[0] for sentence in result.lost] == ["Not traced: true"]


def test_among_many_noisy_places_one_that_follows_the_outcomes_for_a_while_is_not_believed(lab):
    # A counter stands in for chance. The decoy follows the output in the first 8 traced runs, and then stops.
    source = """
        #define FUNCTION __attribute__((noinline, used))
        #define NOISE(bit) if (noise >> (bit) & 1) idle(); idle(); idle();
        #define FOUR(bit) NOISE(bit) NOISE(bit + 1) NOISE(bit + 2) NOISE(bit + 3)
        volatile int sink, run;
        FUNCTION void idle(void) { sink++; }
        FUNCTION void frames(void) { volatile int noise = run & 2 ? 0x555 : 0xaaa; FOUR(0) FOUR(4) FOUR(8) }
        FUNCTION void decoy(void) { if (run & (1 + run / 16)) idle(); idle(); idle(); }
        FUNCTION void pick(void) { if (run & 1) puts("odd"); idle(); puts("done"); }
        int main(void) {
            FILE *file = fopen(getenv("COUNTER"), "r+");
            fscanf(file, "%d", &run), rewind(file), fprintf(file, "%d", run + 1);
            frames(), decoy(), pick();
        }"""
    counter = lab.write("outside/counter", "0")
    result = twinrun.trace(lab.probe(f"env: {{COUNTER: {counter}}}", source, "-O0"))
    assert (result.verdict, result.parting.function) == ("parts", "pick")
    assert result.luck <= 0.01


@pytest.mark.parametrize(("pin", "seeds"), [("{field: seed, value: 7}", []), ("seed", ["7"])])
def test_the_next_step_runs_the_written_probe_with_the_pins_that_were_traced(lab, pin, seeds):
    source = """
        unsigned state;
        __attribute__((noinline)) void sow(unsigned seed) { state = seed; }
        __attribute__((noinline)) void show(unsigned value) { printf("%u", value); }
        int main(int count, char **words) { sow(getpid()), show(state + atoi(words[1])); }"""
    text = f"vars: {{more: 1}}\nhooks: {{sow: {{at: sow, fields: {{seed: arg0}}, pin: {pin}}}}}"
    probe = lab.probe(text, source, "-O0")
    probe.write_text(probe.read_text().replace("[./program]", '[./program, "${more}"]'))
    result = twinrun.trace(probe, versus={"more": "2"}, seeds=seeds, runs=2)
    _, *words = shlex.split(result.next_step.partition(": ")[2])
    (folder,) = lab.json(*words)["captures"]
    assert twinrun.open_capture(folder).output("stdout").read_text() == "8"
