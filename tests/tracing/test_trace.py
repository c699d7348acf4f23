"""`twinrun trace` on small programs whose runs part at a known place."""

import re
import struct
from pathlib import Path

import pytest

import twinrun
from support.traced_programs import PICK, SPEED

pytestmark = pytest.mark.timeout(900)  # Each test takes dozens of runs, which are slow on a busy machine.

SPEED_PROBE = """
    vars: {speed: 8}
    hooks: {turn: turn}
    tick: turn
"""


def speed_probe(lab):
    probe = lab.probe(SPEED_PROBE, SPEED, "-O2")
    probe.write_text(probe.read_text().replace("[./program]", '[./program, "${speed}"]'))
    return probe


def test_a_pick_by_pointer_order_is_traced_to_its_comparison_behind_harmless_noise(lab):
    found = lab.json("trace", lab.probe("", PICK, "-O2"), "--runs", 24, status=1)
    parting = found["parting"]
    assert (found["verdict"], parting["kind"], parting["function"]) == ("parts", "branch", "comes_first")
    assert parting["comparison"].startswith("cmp")
    assert parting["stack_functions"][0] == "main"
    assert {side["did"] for side in parting["sides"]} == {"the condition holds", "the condition fails"}
    assert {"frames", "remember"} <= {each["function"] for each in found["set_aside"]["noisiest"]}
    assert (len(found["outcomes"]), found["lost"]) == (2, [])
    assert "comes_first" in lab.cli("report", "--format", "markdown", "-o", "-").stdout


def test_two_settings_part_at_an_argument_before_any_branch_and_the_written_probe_records_it(lab):
    options = "--versus", "speed=9", "--runs", 4, "--write", "parting.yaml", "--drcov", "coverage"
    found = lab.json("trace", speed_probe(lab), "--within", "turn", *options, status=1)
    parting, branch = found["parting"], found["branch"]
    assert (parting["kind"], parting["tick"], parting["function"]) == ("value", 5, "turn")
    assert [(side["outcome"], side["did"]) for side in parting["sides"]] == [
        ("the probe", "0x28 (40)"),
        ("speed=9", "0x2d (45)"),
    ]
    assert (parting["callee"], parting["value"]) == ("move", "arg1")
    assert (branch["kind"], branch["tick"], branch["function"]) == ("branch", 6, "move")
    assert "Tracing left the outputs alone: they are those of 4 runs without it." in found["notes"]

    events = twinrun.events(twinrun.run("parting.yaml").capture, ["parting"])
    assert [event.fields["value"] for event in events] == [0, 1, 2, 3, 4, 40, 48, 56]

    header, _, table = Path(found["coverage"][0]).read_bytes().partition(b" bbs\n")
    assert header.startswith(b"DRCOV VERSION: 2\n")
    blocks = list(struct.iter_unpack("<IHH", table))
    assert len(blocks) == int(header.rpartition(b" ")[2])
    place = int(parting["place"].rpartition("+")[2], 16)
    assert any(start <= place < start + size for start, size, _ in blocks)


def test_a_whole_program_is_traced_past_the_reading_of_its_setting(lab):
    shown = lab.cli("trace", speed_probe(lab), "--versus", "speed=9", "--runs", 4, status=1).stdout
    assert re.search(r"parts: The settings part at a value at tick 5: \S+ in turn", shown)
    assert re.search(r"in main before the first tick.*\n.*The result of this call to strtol differs", shown)
    assert "lost" not in shown


def test_a_branch_in_another_thread_is_followed_back_to_the_seed(lab):
    source = """
        #include <pthread.h>
        #include <sys/random.h>
        #define FUNCTION __attribute__((noinline, used))
        unsigned long long state, wins;
        FUNCTION unsigned long long entropy(void) { unsigned long long seed; getrandom(&seed, 8, 0); return seed; }
        FUNCTION void sow(unsigned long long seed) { state = seed; }
        FUNCTION unsigned draw(void) { return (state = state * 6364136223846793005ull + 1) >> 32; }
        FUNCTION void win(void) { wins++; }
        FUNCTION void *play(void *unused) { for (int turn = 0; turn < 100; turn++) if (draw() & 1) win(); return 0; }
        FUNCTION void save(void) { printf("%llu %llu\\n", state, wins); }
        int main(void) {
            pthread_t thread;
            atexit(save);
            fprintf(stderr, "%d\\n", getpid());
            sow(entropy());
            pthread_create(&thread, 0, play, 0);
            pthread_join(thread, 0);
        }"""
    result = twinrun.trace(lab.probe("", source, "-O2"))
    assert (result.verdict, result.lost, result.luck) == ("parts", (), None)
    assert (result.parting.callee, result.parting.value, result.parting.thread) == ("draw", "ret", 2)
    assert (result.branch.function, result.branch.thread) == ("play", 2)
    assert sum(map(len, result.outcomes.values())) == 2


def test_runs_that_agree_do_not_part_and_a_lost_thread_is_named(lab):
    source = """
        #include <setjmp.h>
        #include <signal.h>
        sigjmp_buf back;
        void leave(int number) { siglongjmp(back, 1); }
        int main(void) { signal(SIGUSR1, leave); if (!sigsetjmp(back, 1)) raise(SIGUSR1); puts("done"); }"""
    result = twinrun.trace(lab.probe("", source), runs=2)
    assert (result.verdict, result.exit_status, result.as_json()["parting"]) == ("agrees", 0, None)
    assert [sentence.startswith("Thread 1 was lost after program+0x") for sentence in result.lost] == [True]


def test_outputs_that_differ_only_outside_the_traced_hook_are_inconclusive(lab):
    source = """
        #include <sys/random.h>
        __attribute__((noinline)) void turn(void) { puts("turn"); }
        int main(void) { long seed; getrandom(&seed, 8, 0); turn(); printf("%ld\\n", seed); }"""
    found = lab.json(
        "trace", lab.probe("hooks: {turn: turn}", source), "--within", "turn", "--runs", 2, status=3
    )
    assert found["parting"] is None
    assert "Nothing in the traced code separates the outcomes" in found["reason"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"within": "trun"}, "no such hook.*turn"),
        ({"versus": {"sped": "9"}}, "sped"),
        ({"versus": {"speed": "8"}}, "changes nothing"),
        ({"runs": 1}, "cannot compare 1 runs"),
        ({"write": "probe.yaml", "force": True}, "part of the traced probe"),
        ({"write": "program", "force": True}, "part of the traced probe"),
        ({"write": "mine.yaml"}, "may hold your own work"),
        ({"write": "mine.yaml/below.yaml"}, "Cannot write"),
        ({"drcov": "program"}, "not a folder"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_runs(lab, options, cause):
    lab.write("mine.yaml", "mine")
    with pytest.raises(twinrun.UsageError, match=cause):
        twinrun.trace(speed_probe(lab), **options)
    assert not list(lab.captures.glob("*/manifest.json"))
