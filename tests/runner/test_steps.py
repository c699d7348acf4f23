import pytest

import twinrun


def output(result, name="stdout"):
    assert result.faults == []
    return result.capture.output(name).read_text()


def test_steps_hold_a_conversation_with_the_program(lab, guest):
    probe = """
        command: [sh, -c, 'echo ready; read a; echo "got $a"; echo ready; read b; cat note; echo $b']
        steps:
          - wait_output: ready
          - send: one
          - wait_output: ready
          - run: [sh, -c, echo between > note]
          - send: ""
"""
    assert output(twinrun.run(lab.probe(probe), guest=guest)) == "ready\ngot one\nready\nbetween\n\n"


def test_a_file_is_not_taken_while_it_is_open_for_writing(lab):
    probe = """
        command: [sh, -c, '{ echo half; sleep 0.5; echo whole; } > save; sleep 100']
        outputs: save
        steps: [{stop: true, quiet: 0.01}]"""
    result = twinrun.run(lab.probe(probe))
    assert output(result, "save") == "half\nwhole\n"
    assert result.capture.run.ending.how == "stopped"


def test_a_step_waits_for_a_hook_and_check_paces_the_bare_arm_by_it(lab):
    c = """
        int save(int n) { FILE *f = fopen("save", "w"); fprintf(f, "%d", n); return fclose(f); }
        int turn(int n) { usleep(20000); return n == 3 ? save(n) : 0; }
        int main() { for (int n = 1; n <= 3; n++) turn(n); pause(); }"""
    probe = """
        outputs: save
        hooks: {turn: {at: turn, fields: {closed: ret}}}
        steps: [{wait_hook: turn, count: 3}, stop]"""
    result = twinrun.check(lab.probe(probe, c), runs=2)
    assert result.verdict == "reproducible"
    assert {capture.output("save").read_text() for capture in result.captures} == {"3"}
    waited = {"log": [], "bare": []}
    for capture in result.captures:
        waited[capture.arm].append(capture.run.step_seconds[0])
    assert min(waited["bare"]) > 2 * min(waited["log"])


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ("[{wait_output: never}]", "step 1 (wait_output never): timed out after 0.2 s"),
        (
            "[{sleep: 0}, {wait_file: save, timeout: 0.1}]",
            "step 2 (wait_file save): timed out after 0.1 s; it was not",
        ),
        ("[{wait_hook: h, count: 9}]", "step 1 (wait_hook h): timed out after 0.2 s; it fired 0 times"),
        ("[{run: [sleep, 100]}]", "step 1 (run sleep 100): timed out after 0.2 s"),
        ("[{run: [sh, -c, exit 3], timeout: 60}]", "it exited with 3"),
        ("[{run: [no-such-tool]}]", "cannot start it"),
        (
            "[{send: %s}]" % ("x" * 200_000),
            "step 1 (send): timed out after 0.2 s; the program is not reading",
        ),
        ("[]", "waiting for the program to exit: timed out after 0.2 s"),
    ],
    ids=lambda value: value[:30],
)
def test_every_step_has_a_deadline_and_an_error_that_names_it(lab, steps, fault):
    probe = f"command: [sleep, 100]\ntimeout: 0.2\nhooks: {{h: srand}}\nsteps: {steps}"
    assert fault in twinrun.run(lab.probe(probe)).faults[0]


def test_a_step_does_not_wait_for_a_program_that_has_ended(lab):
    probe = "command: [sh, -c, exit 4]\nsteps: [{wait_output: never, timeout: 1000}]"
    assert twinrun.run(lab.probe(probe)).faults == [
        "step 1 (wait_output never): the program ended first (exit code 4)"
    ]


def test_a_program_that_a_launcher_starts_is_attached_to(lab):
    c = """
        void f(int n) {}
        int main() { char line[9]; fgets(line, 9, stdin); f(7); puts("x"); }"""
    lab.probe("", c)
    probe = """
        command: [sh, -c, './program; exit $?']
        inputs: program
        attach: program
        hooks: {f: {at: f, fields: {n: arg0}}}
        steps: [{send: go}]"""
    result = twinrun.run(lab.probe(probe))
    assert result.faults == []
    assert [event.fields for event in twinrun.events(result.capture)] == [{"n": 7}]


def test_inputs_are_laid_afresh_and_folders_keep_their_shape(lab, guest):
    lab.write("data/deep/a b.txt", "one")
    lab.write("elsewhere/x", "two")
    probe = """
        command: [sh, -c, 'cat data/deep/* in/x; ls; echo changed > in/x; touch litter']
        inputs: [data, {from: elsewhere/x, to: in/}]"""
    assert {output(twinrun.run(lab.probe(probe), guest=guest)) for _ in range(2)} == {"onetwodata\nin\n"}


def test_a_folder_as_an_output_is_every_file_in_it(lab):
    probe = "command: [sh, -c, 'mkdir -p out/deep; echo a > out/.hidden; echo b > out/deep/b']\noutputs: out"
    assert list(twinrun.run(lab.probe(probe)).capture.outputs) == ["out/.hidden", "out/deep/b"]


def test_an_output_that_a_child_is_still_writing_when_the_program_exits_is_waited_for(lab):
    probe = "command: [sh, -c, 'exec > save; echo half; { sleep 0.5; echo whole; } &']\noutputs: save"
    assert output(twinrun.run(lab.probe(probe)), "save") == "half\nwhole\n"


def test_addresses_are_held_still_only_when_the_probe_asks(lab):
    c = 'int main() { printf("%p", main); }'
    assert twinrun.check(lab.probe("fixed_addresses: true", c), runs=2).verdict == "reproducible"
    assert twinrun.check(lab.probe("", c), runs=2).verdict == "varies"


def test_what_a_failed_run_step_printed_is_kept_privately(lab):
    result = twinrun.run(lab.probe("command: [cat]\nsteps: [{run: [ls, no-such-file]}]"))
    assert "private/run.log" in result.faults[0]
    assert "no-such-file" in (result.capture.folder / "private/run.log").read_text()
