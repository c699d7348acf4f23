"""A program that needs a terminal gets one when the probe asks."""

import pytest

import twinrun
from support.programs import needs
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan

INSISTS = """
    int main() {
        if (!isatty(0)) return 1;
        puts("move?");
        fprintf(fopen("save", "w"), "%c", getchar());
    }"""


def output(result, name="stdout"):
    assert result.faults == []
    return result.capture.output(name).read_bytes()


@pytest.mark.parametrize("arm", ["bare", "log"])
def test_every_arm_has_the_same_terminal_whatever_the_users_is(lab, guest, arm, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("COLUMNS", "200")
    c = r"""
        #include <fcntl.h>
        #include <sys/ioctl.h>
        int main() {
            struct winsize size;
            ioctl(open("/dev/tty", O_RDWR), TIOCGWINSZ, &size);
            printf("%d%d%d %dx%d ", isatty(0), isatty(1), isatty(2), size.ws_col, size.ws_row);
            printf("%s %d\n", getenv("TERM"), !getenv("COLUMNS"));
        }"""
    probe = lab.probe("terminal: true\nuser: nobody\nhooks: {h: srand}", c)
    assert output(twinrun.run(probe, arm=arm, guest=guest)) == b"111 80x24 xterm 1\r\n"


def test_what_is_sent_is_not_echoed_and_the_input_ends(lab):
    probe = "command: [sh, -c, 'wc -l; wc -l']\nterminal: true\nsteps: [send: one, send: two]"
    assert output(twinrun.run(lab.probe(probe))) == b"2\r\n0\r\n"


def test_a_last_line_without_enter_still_arrives(lab):
    probe = "command: [sh, -c, 'sleep 0.6; wc -c']\nterminal: true\nsteps: [{send: one, enter: false}]"
    assert output(twinrun.run(lab.probe(probe))) == b"3\r\n"


def test_all_that_a_program_and_its_child_show_is_kept(lab):
    probe = "command: [sh, -c, '{ sleep 0.3; seq 50000; } &']\nterminal: true"
    assert output(twinrun.run(lab.probe(probe))).split() == [b"%d" % n for n in range(1, 50001)]


def test_a_child_that_keeps_the_terminal_makes_the_run_unsound(lab):
    probe = "command: [sh, -c, 'sleep 100 & echo half']\nterminal: true\ntimeout: 1\n"
    probe += "steps: [{wait_output: half, timeout: 60}]"
    assert "still writing the output stdout" in twinrun.run(lab.probe(probe)).faults[0]


def test_stop_gets_the_unfinished_line_on_a_terminal(lab):
    c = 'int main() { printf("ready\\ntail"); pause(); }'
    probe = lab.probe("terminal: true\nsteps: [wait_output: ready, stop]", c)
    assert output(twinrun.run(probe)) == b"ready\r\ntail"


def test_standard_error_stays_apart_when_it_is_an_output(lab):
    probe = "command: [sh, -c, 'echo a; echo b >&2']\nterminal: true\noutputs: [stdout, stderr]"
    result = twinrun.run(lab.probe(probe))
    assert (output(result), output(result, "stderr")) == (b"a\r\n", b"b\n")


def test_a_program_that_refuses_in_silence_is_offered_a_terminal_and_then_runs(lab):
    keys = "outputs: save\nsteps: [wait_output: move, send: q]\n"
    assert "`terminal: true`" in twinrun.check(lab.probe(keys, INSISTS), runs=2).reason
    assert output(twinrun.run(lab.probe(keys + "terminal: true", INSISTS)), "save") == b"q"


def test_a_program_that_complains_is_offered_a_terminal(lab):
    assert "`terminal: true`" in twinrun.run(lab.probe("command: [stty]")).faults[-1]


def test_a_script_that_merely_fails_is_not_offered_a_terminal(lab):
    assert "terminal" not in str(twinrun.run(lab.probe("command: [sh, -c, exit 1]")).faults)


def test_a_probe_without_a_terminal_keeps_its_fingerprint(lab):
    assert "terminal" not in make_plan(load_probe(lab.probe("command: [ls]\nterminal: false"))).workload


def test_a_curses_game_is_played_to_its_end_and_its_seed_decides_the_screen(lab):
    needs("/usr/games/hangman", "bsdgames")
    lab.write("words", "".join(f"twin{a}{b}\n" for a in "abcdefgh" for b in "abcdefgh"))
    probe = """
        command: [/usr/games/hangman, -d, words]
        inputs: words
        terminal: true
        hooks: {seed: {at: srand, fields: {seed: arg0}, pin: {field: seed, value: %d}}}
        steps:
          - wait_output: "Guess:"
          - {send: qrsuvxy, enter: false}
          - wait_output: Another
          - {send: "n", enter: false}"""
    first, again, other = (output(twinrun.run(lab.probe(probe % seed), arm="pin")) for seed in (7, 7, 8))
    assert b"Sorry, the word was" in first
    assert first == again != other
