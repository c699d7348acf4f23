"""Causes of variation that are not the answer of one call, in real processes."""

import subprocess

import pytest

import twinrun
from support.unseen import UNSEEN_RANDOM

pytestmark = pytest.mark.timeout(900)  # Each test takes dozens of runs, which are slow on a busy machine.

HEADERS = """
    #include <pthread.h>
    #include <sys/auxv.h>
    #include <sys/random.h>
"""


def hunted(lab, source, text=""):
    return twinrun.hunt(lab.probe(text, HEADERS + source, "-pthread"), write="pinned.yaml", runs=2)


def named(result):
    return [(cause.kind, cause.subject) for cause in result.causes]


def test_bytes_of_a_save_that_were_never_written_are_told_from_a_seed_and_filled(lab):
    source = """
        int main(void) {
            void *volatile a = malloc(200), *volatile b = malloc(200);
            void *volatile too_large_to_fill = malloc(100 << 20);
            free(a), free(b);
            char *volatile save = malloc(200);
            memcpy(save + 16, "HERO", 4), getrandom(save + 20, 4, 0);
            FILE *file = fopen("game.sav", "wb");
            fwrite(save, 1, 64, file), fclose(file);
        }
    """
    probe = lab.probe("outputs: [game.sav]", HEADERS + source)
    found = lab.json("hunt", probe, "--write", "pinned.yaml", "--runs", 2)
    assert found["verdict"] == "reproducible-when-pinned"
    assert [each["function"] for each in found["inputs"]] == ["getrandom"]
    (cause,) = found["causes"]
    assert (cause["kind"], cause["held"], found["remains"]) == ("memory", True, [])
    assert [move["path"] for move in cause["moves"]] == ["game.sav:bytes 0x0-0xf", "game.sav:bytes 0x18-0x3f"]
    assert "fixed_addresses" not in (lab.folder / "pinned.yaml").read_text()
    assert "Uninitialised memory" in lab.cli("report", "--format", "markdown", "-o", "-").stdout


def test_a_number_that_was_never_set_is_found_though_it_is_printed_as_text(lab):
    source = """
        int main(void) {
            long *volatile old = malloc(64);
            getrandom(old + 3, 8, 0), old[4] = (long) &old, free(old);
            long *volatile fresh = malloc(64);
            printf("steady\\n%ld\\n", fresh[4]);
        }
    """
    result = hunted(lab, source)
    assert (result.verdict, named(result), result.inputs) == (
        "reproducible-when-pinned",
        [("memory", None)],
        (),
    )
    assert [move.path for move in result.causes[0].moves] == ["stdout:line 2"]


def test_a_program_that_varies_by_its_addresses_alone_gets_a_probe_that_holds_them(lab):
    probe = lab.probe("", 'int main(void) { int here; printf("%p", &here); }')
    out = lab.cli("hunt", probe, "--write", "pinned.yaml", "--runs", 2).stdout
    assert "Addresses: runs differ" in out
    assert "luck" not in out
    assert "addresses held still" in out
    assert "nothing to pin" not in out
    assert twinrun.check("pinned.yaml", runs=2).verdict == "reproducible"


def test_a_date_is_pinned_though_the_runs_of_today_agree(lab):
    result = hunted(lab, 'int main(void) { printf("steady\\n%ld\\n", time(0) / (365 * 86400)); }')
    assert (result.verdict, result.inputs) == ("reproducible", ())
    assert [(found.function, found.where) for found in result.latent] == [("time", "stdout:line 2")]
    assert "another day" in result.reason
    assert "at: time" in result.written.read_text()


def test_a_static_program_is_steady_but_its_clocks_are_said_to_be_unseen(lab):
    source = lab.write("main.c", 'int main(void) { __builtin_puts("steady"); }')
    subprocess.run(["gcc", "-static", source, "-o", "program"], check=True)
    result = twinrun.hunt(lab.probe("command: [./program]\ninputs: [program]"), runs=2)
    assert result.verdict == "reproducible"
    assert any("date" in note and "statically linked" in note for note in result.notes)


def test_a_child_that_cannot_be_hooked_is_named(lab):
    source = lab.write(
        "main.c", '#include <stdio.h>\n#include <unistd.h>\nint main() { printf("%d", getpid()); }'
    )
    subprocess.run(["gcc", "-static", source, "-o", "dice"], check=True)
    launcher = 'int main(void) { execl(getenv("DICE"), "dice", NULL); }'
    result = hunted(lab, launcher, f"env: {{DICE: {lab.folder / 'dice'}}}")
    assert (result.verdict, named(result)) == ("varies", [("unhooked", None)])
    assert "dice is statically linked" in result.remains[0]


def test_the_loader_s_random_bytes_and_a_library_s_initialiser_are_pinned_behind_a_script(lab):
    library = """
        #include <sys/random.h>
        unsigned seed;
        __attribute__((constructor)) static void start(void) { getrandom(&seed, 4, 0); }
    """
    source = """
        extern unsigned seed;
        int main(void) { printf("%u\\n%u\\n", seed, ((unsigned *) getauxval(AT_RANDOM))[3]); }
    """
    subprocess.run(["gcc", "-shared", "-fPIC", lab.write("dice.c", library), "-o", "libdice.so"], check=True)
    game = lab.write("game.c", "#include <stdio.h>" + HEADERS + source)
    subprocess.run(["gcc", game, "-L.", "-ldice", "-Wl,-rpath,$ORIGIN", "-o", "game"], check=True)
    probe = lab.probe("command: [sh, -c, './game; echo done']\ninputs: [game, libdice.so]")
    result = twinrun.hunt(probe, runs=2)
    assert result.verdict == "reproducible-when-pinned"
    assert {(found.function, found.caller.partition("+")[0], found.where) for found in result.inputs} == {
        ("getrandom", "libdice.so", "stdout:line 1"),
        ("getauxval", "game", "stdout:line 2"),
    }


def test_the_loader_s_random_bytes_are_pinned_though_they_are_read_with_no_call(lab):
    source = """
        int main(int count, char **arguments, char **variables) {
            while (*variables) variables++;
            unsigned long *entry = (unsigned long *) variables + 1;
            while (entry[0] != AT_RANDOM) entry += 2;
            printf("%lx", *(unsigned long *) entry[1]);
        }
    """
    result = hunted(lab, source)
    assert (result.verdict, named(result)) == ("reproducible-when-pinned", [("loader", None)])
    assert "fixed_addresses" not in result.written.read_text()


def test_a_file_that_changes_is_named_and_a_steady_one_is_not(lab):
    source = """
        static void show(const char *name) {
            char line[64]; FILE *file = fopen(name, "r"); fputs(fgets(line, 64, file), stdout); fclose(file);
        }
        int main(void) { show("/proc/version"), show("/proc/sys/kernel/random/uuid"); }
    """
    result = hunted(lab, source)
    assert (result.verdict, named(result)) == ("varies", [("file", "/proc/sys/kernel/random/uuid")])
    assert result.written is None


def test_a_counter_that_each_run_leaves_is_named_and_its_remedy_works(lab):
    source = """
        int main(void) {
            int runs; FILE *file = fopen(getenv("COUNTER"), "r+");
            fscanf(file, "%d", &runs), rewind(file), fprintf(file, "%d", runs + 1), printf("%d", runs);
        }
    """
    counter = lab.write("outside/counter", "0")
    result = hunted(lab, source, f"env: {{COUNTER: {counter}}}")
    assert (result.verdict, named(result)) == ("varies", [("state", str(counter))])
    assert f"{counter} under `protect`" in result.next_step
    protected = lab.write("protected.yaml", f"include: probe.yaml\nprotect: [{counter}]")
    assert twinrun.check(protected, runs=2).verdict == "reproducible"


def test_a_file_that_only_the_first_run_lacks_is_named_and_that_run_is_called_the_hunt_s_own(lab):
    source = """
        int main(void) {
            FILE *file = fopen(getenv("SETTINGS"), "r");
            if (file) printf("welcome back, %c", fgetc(file));
            else fputs("player", fopen(getenv("SETTINGS"), "w")), puts("first start");
        }
    """
    settings = lab.folder / "settings.ini"
    result = hunted(lab, source, f"env: {{SETTINGS: {settings}}}")
    assert (result.verdict, named(result)) == ("varies", [("state", str(settings))])
    assert "an earlier run of this hunt" in result.reason
    assert "stored run" not in result.reason


# Which thread goes next is drawn by a system call that no hook sees, so the order varies on any number of cores.
THREADS = """
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t moved = PTHREAD_COND_INITIALIZER;
    static unsigned char order[48];
    static int step;
    static unsigned long sums[3];
    static void *work(void *number) {
        pthread_mutex_lock(&lock);
        while (step < 48) {
            if (order[step] %% 3 != (long) number) { pthread_cond_wait(&moved, &lock); continue; }
            %s;
            step++, pthread_cond_broadcast(&moved);
        }
        pthread_mutex_unlock(&lock);
        return 0;
    }
    int main(void) {
        pthread_t threads[3];
        unseen_random(order, 48);
        for (long n = 0; n < 3; n++) pthread_create(threads + n, 0, work, (void *) n);
        for (int n = 0; n < 3; n++) pthread_join(threads[n], 0);
        printf("%%lu\\n", sums[0]);
    }
"""


def test_threads_that_share_a_generator_are_named(lab):
    result = hunted(lab, UNSEEN_RANDOM + THREADS % "sums[(long) number] = 31 * sums[(long) number] + rand()")
    assert (result.verdict, named(result)) == ("varies", [("threads", "rand")])
    assert result.remains[0].startswith("3 threads share the generator of rand")


def test_threads_that_race_to_a_buffered_output_are_named(lab):
    result = hunted(lab, UNSEEN_RANDOM + THREADS % 'printf("thread %ld\\n", (long) number)')
    assert (result.verdict, named(result)) == ("varies", [("threads", "stdout")])


def test_bytes_that_were_never_written_are_found_in_a_member_of_an_archive(lab):
    source = """
        int main(void) {
            void *volatile *volatile old = malloc(64);
            old[5] = (void *) &old, free((void *) old);
            char *volatile save = malloc(64);
            memset(save, 1, 32);
            static char tar[2048] = "hero";
            strcpy(tar + 124, "00000000100"), strcpy(tar + 257, "ustar"), memset(tar + 148, ' ', 8);
            int sum = 0;
            for (int at = 0; at < 512; at++) sum += tar[at];
            sprintf(tar + 148, "%06o", sum);
            memcpy(tar + 512, save, 64);
            FILE *file = fopen("game.tar", "wb");
            fwrite(tar, 1, sizeof tar, file), fclose(file);
        }
    """
    (cause,) = hunted(lab, source, "outputs: [game.tar]").causes
    assert (cause.kind, [move.path for move in cause.moves]) == ("memory", ["game.tar:hero:bytes 0x20-0x3f"])
