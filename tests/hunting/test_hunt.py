"""`twinrun hunt` on real processes."""

import json
import shutil
from pathlib import Path

import pytest

import twinrun
from support.programs import CONFIGS, compiled, needs
from support.sshd import reserved_port
from support.unseen import UNSEEN_RANDOM
from twinrun.hunting.hunt import hunt

pytestmark = pytest.mark.timeout(900)  # Each test takes dozens of runs, which are slow on a busy machine.

HEADERS = """
    #include <fcntl.h>
    #include <signal.h>
    #include <sys/random.h>
    #include <sys/time.h>
    static unsigned drawn(void) { unsigned x; getrandom(&x, 4, 0); return x; }
"""
DRAWS = 'int main(void) { printf("%u", drawn()); }'


def hunted(lab, source, text="", **options):
    return hunt(lab.probe(text, HEADERS + source), write="pinned.yaml", runs=3, **options)


def functions(inputs):
    return sorted(each.function for each in inputs)


def test_each_input_is_named_with_its_caller_and_the_line_that_it_moves(lab, guest):
    source = """
        int main(void) {
            struct timespec idle, used;
            unsigned unused;
            getrandom(&unused, 4, 0), getppid(), clock_gettime(CLOCK_MONOTONIC, &idle);
            clock_gettime(CLOCK_MONOTONIC, &used);
            printf("%u\\nsteady\\n%d\\n%ld\\n", drawn(), getpid(), used.tv_nsec);
        }
    """
    probe = lab.probe("", HEADERS + source)
    found = lab.json("hunt", probe, "--write", "pinned.yaml", "--runs", 3, "--guest", guest)
    assert found["verdict"] == "reproducible-when-pinned"
    assert {each["function"]: [move["path"] for move in each["moves"]] for each in found["inputs"]} == {
        "getrandom": ["stdout:line 1"],
        "getpid": ["stdout:line 3"],
        "clock_gettime": ["stdout:line 4"],
    }
    assert all(each["caller"].startswith("program+0x") for each in found["inputs"])
    assert {"getrandom", "getppid", "clock_gettime"} <= {each["function"] for each in found["ruled_out"]}
    # Besides the check's runs, only the two that showed the variation are kept.
    assert sum(each.is_dir() for each in lab.captures.iterdir()) == len(found["captures"]) + 2
    (finding,) = lab.captures.glob("*.hunt.json")
    assert json.loads(finding.read_text())["inputs"] == found["inputs"]


def test_the_stand_in_s_global_generator_is_traced_to_its_source(lab):
    result = hunt(lab.stand_in(), write="pinned.yaml", runs=3)
    assert result.verdict == "reproducible-when-pinned"
    (source,) = result.inputs
    addresses = {
        name: int(at, 16) for name, at in json.loads((lab.folder / "addresses.json").read_text()).items()
    }
    caller = int(source.caller.rpartition("+")[2], 16)
    assert source.function == "getentropy"
    assert max((at, name) for name, at in addresses.items() if at < caller)[1] == "Application_Initialize"
    assert any("ResRoll" in each.path for each in source.moves)


def test_freeciv_s_inputs_are_found_from_a_probe_with_no_hooks(lab):
    needs("/usr/games/freeciv-server", "freeciv-server")
    with reserved_port() as port:
        result = hunt(CONFIGS / "freeciv" / "hunt.yaml", write="pinned.yaml", variables={"port": str(port)})
    assert result.verdict == "reproducible-when-pinned"
    assert {"getentropy", "time"} <= set(functions(result.inputs))
    # Whether a turn takes long enough to show depends on the machine's load. It is pinned either way.
    assert "gettimeofday" in functions(result.inputs + result.latent)
    assert "time" in functions(result.ruled_out)


def test_only_the_random_device_is_pinned_among_the_reads_of_one_caller_and_descriptor(lab):
    source = """
        static unsigned first(const char *name) {
            unsigned x; FILE *file = fopen(name, "rb"); fread(&x, 4, 1, file); fclose(file); return x;
        }
        int main(void) { printf("%x", first("/dev/urandom")); printf(" %x", first("program")); }
    """
    result = hunted(lab, source)
    assert (result.verdict, functions(result.inputs)) == ("reproducible-when-pinned", ["read"])
    assert {each.output("stdout").read_text().split()[1] for each in result.captures} == {"464c457f"}


def test_a_call_that_serves_another_source_is_no_input(lab):
    # The C library's `clock` reads `clock_gettime`. Two runs may agree on one reading by chance, but not on fifty.
    source = """
        int main(void) {
            for (volatile int turn = 0; turn < 50; turn++) usleep(100), printf("%ld ", (long) clock());
            printf("%u", drawn());
        }
    """
    result = hunted(lab, source)
    assert functions(result.inputs) == ["clock", "getrandom"]
    assert "clock_gettime" not in functions(result.ruled_out + result.latent)


def test_a_program_that_waits_on_the_clock_it_prints_does_not_hang(lab):
    source = """
        static long now(void) { struct timeval t; gettimeofday(&t, 0); return t.tv_sec * 1000000 + t.tv_usec; }
        int main(void) { long end = now() + 20000; while (now() < end) usleep(1000); printf("%ld", now()); }
    """
    result = hunted(lab, source)
    assert (result.verdict, set(functions(result.inputs))) == ("reproducible-when-pinned", {"gettimeofday"})


def test_a_clock_that_shows_only_on_another_day_is_pinned_too(lab):
    result = hunted(lab, 'int main(void) { printf("%u\\n%ld", drawn(), time(NULL) / (365 * 86400)); }')
    assert (functions(result.inputs), functions(result.latent)) == (["getrandom"], ["time"])
    assert [each.path for each in result.latent[0].moves] == ["stdout:line 2"]


def test_one_seed_is_pinned_rather_than_the_two_inputs_it_is_made_of(lab):
    result = hunted(lab, 'int main(void) { srand(time(NULL) ^ getpid()); printf("%d", rand()); }')
    assert (result.verdict, functions(result.inputs)) == ("reproducible-when-pinned", ["srand"])
    assert functions(result.covered) == ["getpid", "time"]


def test_a_process_id_that_is_only_signalled_stays_real(lab):
    source = """
        static int caught;
        static void count(int _) { caught++; }
        int main(void) {
            signal(SIGURG, count), kill(getpid(), SIGURG), raise(SIGURG);
            printf("%u %d", drawn(), caught);
        }
    """
    result = hunted(lab, source)
    assert functions(result.inputs + result.latent) == ["getrandom"]
    assert {each.output("stdout").read_text().split()[1] for each in result.captures} == {"2"}
    assert all(each.caller.startswith("libc.so") for each in result.not_pinned)


def test_a_pin_that_crashes_the_program_is_named_and_left_out(lab):
    result = hunted(lab, 'int main(void) { if (getppid() > 4194304) abort(); printf("%u", drawn()); }')
    assert (result.verdict, functions(result.inputs)) == ("reproducible-when-pinned", ["getrandom"])
    assert [(each.function, each.why) for each in result.not_pinned] == [
        ("getppid", "pinning it breaks the program")
    ]


UNSEEN_SEED = (
    UNSEEN_RANDOM
    + """
    __attribute__((noinline)) void show(uintptr_t seed) { printf("%u %#lx", drawn(), (unsigned long) seed); }
    int main(void) { uintptr_t seed; unseen_random(&seed, sizeof seed), show(seed); }
"""
)


def test_where_no_pins_suffice_it_says_what_it_tried_and_where_the_runs_part_and_guesses_no_cause(lab):
    probe = lab.probe("hooks: {show: {at: show, fields: {seed: arg0 as u64}}}", HEADERS + UNSEEN_SEED)
    out = lab.cli("hunt", probe, "--write", "pinned.yaml", status=1).stdout
    for words in ("varies: No pins suffice", "not enough: getrandom", "Where they part", "differ: show.seed"):
        assert words in out
    assert not (lab.folder / "pinned.yaml").exists()
    (finding,) = lab.captures.glob("*.hunt.json")
    found = json.loads(finding.read_text())
    assert (found["causes"], found["remains"]) == ([], [])
    assert found["trace"]["parting"]["function"] == "main"
    assert "getrandom" in Path(found["all_pinned"]).read_text()
    assert "Where they part" in lab.cli("report", "--format", "markdown", "-o", "-").stdout


def test_a_call_that_the_probe_itself_pins_is_not_also_ruled_out(lab):
    source = 'int main(void) { getppid(); printf("%u %d", drawn(), getpid()); }'
    result = hunted(
        lab, source, "hooks: {id: {at: getpid, fields: {id: ret}, pin: {field: id, value: 5000000}}}"
    )
    assert functions(result.inputs) == ["getrandom"]
    assert "getppid" in functions(result.ruled_out)
    assert "getpid" not in functions(result.ruled_out)


def test_a_pin_of_the_probe_s_own_is_used_where_the_sources_do_not_suffice(lab):
    result = hunted(lab, UNSEEN_SEED, "hooks: {show: {at: show, fields: {seed: arg0 as u64}, pin: seed}}")
    assert (result.verdict, functions(result.inputs)) == ("reproducible-when-pinned", ["getrandom", "show"])


def test_the_written_probe_works_from_another_folder_and_holds_no_secret(lab, monkeypatch):
    lab.write("work/common.yaml", "inputs: [program]\nenv: {KEY: '${key}', OTHER: in-the-probe}")
    shutil.copy(compiled(HEADERS + DRAWS), lab.folder / "work" / "program")
    text = "include: common.yaml\nvars: {key: '', name: {unknown: its name}}\ncommand: ['./${name}']"
    result = hunt(
        lab.write("work/probe.yaml", text),
        write="far/a way/pinned.yaml",
        runs=2,
        variables={"name": "program", "key": "hunter2"},
    )
    written = (lab.folder / result.written).read_text()
    assert "hunter2" not in written
    assert "in-the-probe" not in written
    assert len(written.splitlines()) <= 10
    assert result.needs == ("key",)
    monkeypatch.chdir(lab.folder / "far")
    later = twinrun.check("a way/pinned.yaml", runs=2, captures=lab.captures, variables={"key": "hunter2"})
    assert later.verdict == "reproducible-when-pinned"
    assert len({each.result for each in result.captures + later.captures if each.arm == "pin"}) == 1


@pytest.mark.parametrize(
    ("name", "force", "cause"),
    [
        ("mine.yaml", False, "exists"),
        ("probe.yaml", True, "part of the hunted probe"),
        ("program", True, "part of the hunted probe"),
        (".", True, "is a folder"),
        ("mine.yaml/below.yaml", False, "Cannot write"),
    ],
)
def test_a_file_that_is_in_the_way_is_refused_before_any_run(lab, name, force, cause):
    mine = lab.write("mine.yaml", "mine")
    with pytest.raises(twinrun.UsageError, match=cause):
        hunt(lab.probe("", HEADERS + DRAWS), write=name, force=force)
    assert mine.read_text() == "mine"
    assert not lab.captures.exists()


def test_a_steady_program_has_nothing_to_pin(lab):
    lab.write("pinned.yaml", "old")
    result = hunted(lab, 'int main(void) { drawn(); puts("steady"); }', force=True)
    assert (result.verdict, result.inputs) == ("reproducible", ())
    assert "include: probe.yaml" in result.written.read_text()


def test_a_program_that_fails_is_inconclusive_and_costs_no_file(lab):
    mine = lab.write("pinned.yaml", "mine")
    result = hunted(lab, 'int main(void) { puts("no"); return 4; }', force=True)
    assert (result.verdict, result.exit_status) == ("inconclusive", 3)
    assert "exited with 4" in result.reason
    assert result.captures[0].folder.exists()
    assert mine.read_text() == "mine"
