"""Events, pins and generators keep each of a run's processes apart."""

import csv
import json

import pytest

import twinrun
from support.programs import needs

RACE = r"""
    #include <sys/random.h>
    #include <sys/wait.h>
    __attribute__((noinline)) unsigned seed(void) { unsigned drawn; getentropy(&drawn, 4); return drawn; }
    int main() {
      for (int child = 0; child < 3; child++) {
        if (fork()) continue;
        unsigned delay;
        getentropy(&delay, 4);
        usleep(delay % 20000);
        char name[] = {'a' + child, 0};
        fprintf(fopen(name, "w"), "%u %u", seed(), seed());
        return 0;
      }
      while (wait(0) > 0) {}
    }"""
SEED = "outputs: [a, b, c]\nhooks: {seed: {at: seed, fields: {value: ret}, pin: %s}}"


def outputs(capture):
    return [capture.output(name).read_text() for name in "abc"]


def test_a_replay_gives_each_forked_child_its_own_values_whichever_runs_first(lab):
    probe = lab.probe(SEED % "value", RACE)
    logged = twinrun.run(probe).capture
    for _ in range(4):
        result = twinrun.run(probe, pin_from=logged.folder)
        assert result.faults == []
        assert outputs(result.capture) == outputs(logged)


def test_derived_values_differ_between_processes_and_not_between_runs(lab):
    probe = lab.probe(SEED % "{field: value, seed: 5}", RACE)
    first, *others = (twinrun.run(probe, arm="pin").capture for _ in range(3))
    assert len(set(" ".join(outputs(first)).split())) == 6
    assert [outputs(each) for each in others] == [outputs(first)] * 2


def test_a_list_of_values_is_used_once_by_all_processes_together(lab):
    result = twinrun.run(lab.probe(SEED % "{field: value, values: [1, 2, 3, 4, 5, 6]}", RACE), arm="pin")
    assert result.faults == []
    assert sorted(" ".join(outputs(result.capture)).split()) == list("123456")


def test_show_and_the_exports_say_which_process_made_an_event(lab):
    folder = twinrun.run(lab.probe(SEED % "value", RACE)).capture.folder
    names = {f"program/fork{number}" for number in (1, 2, 3)}
    assert "program/fork2" in lab.cli("show", folder).stdout
    lines = lab.cli("show", folder, "--jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == [event.as_json() for event in twinrun.events(folder)]
    assert {json.loads(line)["process"] for line in lines} == names
    rows = csv.DictReader(lab.cli("export", folder, "--format", "csv").stdout.splitlines())
    assert {row["process"] for row in rows} == names


def test_the_same_call_in_another_process_is_a_difference(lab):
    c = """
        #include <sys/wait.h>
        __attribute__((noinline)) int draw(int n) { volatile int kept = n; return 5 * kept + 3; }
        int main() {
          for (int child = 1; child <= 2; child++) {
            if (!fork()) _exit(child == atoi(getenv("WHO")) ? draw(1) : 0);
            wait(0);
          }
          puts("x");
        }"""
    one, same, other = (
        twinrun.run(lab.probe(f"env: {{WHO: '{who}'}}\nhooks: {{draw: draw}}", c)).capture.folder
        for who in (1, 1, 2)
    )
    assert twinrun.diff(one, same).equal
    (difference,) = twinrun.diff(one, other).differences
    assert (difference.path, difference.a, difference.b) == (
        "events/draw[0]/process",
        '"program/fork1"',
        '"program/fork2"',
    )
    assert "of program/fork2" in lab.cli("diff", one, other, status=1).stdout


@pytest.mark.parametrize(
    ("start", "process"),
    [("!fork() ||", "program/fork1"), ('execl(v[0], "", "", NULL) ||', "program/program")],
)
def test_each_process_has_its_own_account_of_a_generator(lab, start, process):
    c = """
        #include <sys/wait.h>
        struct { int taken; } all;
        __attribute__((noinline)) int next(int *taken) { return ++*(volatile int *)taken; }
        static void draw(int words) { while (words--) next(&all.taken); }
        int main(int n, char **v) {
          int is_later = n > 1;
          if (!is_later) draw(2);
          if (!is_later) is_later = START 0;
          if (!is_later) wait(0);
          draw(is_later ? 7 : 0);
          puts("x");
        }""".replace("START", start)
    probe = """
        generators:
          G: {object: arg0, index: 0, objects: {all: all}, draws: {next: {at: next, words: 1}}}"""
    ledger = twinrun.ledger(twinrun.run(lab.probe(probe, c)).capture)
    assert [(account.name, account.words) for account in ledger.accounts] == [
        ("all", 2),
        (f"all in {process}", 7),
    ]
    assert ledger.balanced is True
    assert all(site.caller.startswith("program+") for account in ledger.accounts for site in account.sites)


def test_a_debian_game_is_pinned_through_its_wrapper_script(lab):
    needs("/usr/games/wargames", "bsdgames")
    probe = """
        command: [/usr/games/wargames]
        env: {TERM: dumb}
        steps: [{send: "wump\\nn\\nq\\nn"}]
        hooks: {seed: {at: srandom, fields: {seed: arg0}, pin: {field: seed, value: 7}}}"""
    first, second = (twinrun.run(lab.probe(probe), arm="pin") for _ in range(2))
    assert first.faults == []
    assert {event.process.rpartition("/")[2] for event in twinrun.events(first.capture)} == {"wump"}
    assert twinrun.diff(first.capture.folder, second.capture.folder).equal
