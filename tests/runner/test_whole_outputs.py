"""No run passes with an output that was cut short."""

import subprocess
import sys

import pytest

import twinrun
from support.programs import needs

READY = "{wait_output: ready, timeout: 60}"
"""A first step, which keeps a slow start from using up the short time-out of the next."""
STOP = "steps: [{wait_output: ready}, {stop: true, quiet: 0.05}]\n"
BUFFERING = """
    void f(void) {}
    int main() { f(); for (int i = 0; i < %d; i++) puts("loading"); printf("tail"); fputs("ready", stderr); %s; }"""
HOOK = "hooks: {f: f}\n"


def output(result, name="stdout"):
    assert result.faults == []
    return result.capture.output(name).read_text()


@pytest.mark.parametrize("arm", ["bare", "log"])
@pytest.mark.parametrize("waiting", ["getchar()", "pause()", "sleep(100)", "for (;;)"])
def test_stop_gets_what_c_still_buffers_and_does_not_wake_the_program(lab, arm, waiting):
    probe = lab.probe(STOP + HOOK, BUFFERING % (600, waiting + '; puts("woken")'))
    assert output(twinrun.run(probe, arm=arm)) == "loading\n" * 600 + "tail"


@pytest.mark.parametrize(
    "command",
    [
        ["perl", "-e", 'print "tail"; print STDERR "ready"; <STDIN>'],
        [sys.executable, "-E", "-c", 'import os; print(end="tail"); os.write(2, b"ready"); input()'],
        ["sh", "-c", """perl -e 'print "tail"; print STDERR "ready"; sleep 100' | cat"""],
    ],
    ids=["perl", "python", "pipeline"],
)
def test_stop_gets_what_an_interpreter_still_buffers(lab, guest, command):
    words = "".join(f"  - |-\n    {word}\n" for word in command)
    assert output(twinrun.run(lab.probe(f"{STOP}command:\n{words}"), guest=guest)) == "tail"


def test_stop_gets_what_a_cxx_stream_buffers_by_itself(lab):
    needs("g++", "g++")
    source = """
        #include <iostream>
        #include <unistd.h>
        int main() { std::ios::sync_with_stdio(false); std::cout << "tail"; write(2, "ready", 5); pause(); }"""
    subprocess.run(["g++", "-w", lab.write("main.cc", source), "-o", "program"], check=True)
    assert output(twinrun.run(lab.probe(f"{STOP}command: [./program]\ninputs: program"))) == "tail"


def test_a_check_sees_that_the_buffered_end_of_an_output_varies(lab):
    c = BUFFERING % (600, 'printf("%d", getpid()); getchar()')
    assert twinrun.check(lab.probe(STOP, c), runs=2).verdict == "varies"


def test_a_buffer_that_cannot_be_flushed_makes_the_run_unsound(lab):
    c = 'int main() { static char block[4096]; write(1, block, 4096); fputs("ready", stderr); pause(); }'
    (fault,) = twinrun.run(lab.probe(STOP, c)).faults
    assert "the output stdout may be cut short" in fault
    assert "let it exit" in fault


def test_stop_waits_for_the_answer_to_the_last_line(lab):
    probe = "command: [sh, -c, 'echo hello; read a; sleep 0.1; echo $a; sleep 100']\n"
    probe += "steps: [{wait_output: hello}, {send: bye}, {stop: true, quiet: 1}]"
    assert output(twinrun.run(lab.probe(probe))) == "hello\nbye\n"


def test_a_file_that_the_program_keeps_open_is_named_with_the_remedy(lab):
    c = 'int main() { fputs("tail", fopen("save", "w")); fputs("ready", stderr); pause(); }'
    (fault,) = twinrun.run(
        lab.probe(f"outputs: save\nsteps: [{READY}, {{stop: true, timeout: 1}}]", c)
    ).faults
    assert "the output save" in fault
    assert "close it" in fault


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ("echo half; { sleep 0.3; echo whole; } &", "stdout"),
        ("echo half > save; { sleep 0.3; echo whole >> save; } &", "save"),
    ],
)
def test_what_a_child_adds_after_the_program_has_exited_is_part_of_the_output(lab, script, name):
    probe = f"command: [sh, -c, '{script}']\noutputs: {name}"
    assert output(twinrun.run(lab.probe(probe)), name) == "half\nwhole\n"


def test_a_child_that_never_lets_go_of_the_stream_makes_the_run_unsound(lab):
    probe = f"command: [sh, -c, 'sleep 100 & echo ready']\ntimeout: 1\nsteps: [{READY}]"
    (fault,) = twinrun.run(lab.probe(probe)).faults
    assert "still writing the output stdout" in fault


def test_a_child_that_holds_no_output_is_ended_and_the_run_is_sound(lab):
    probe = "command: [sh, -c, 'echo whole; exec > /dev/null; sleep 100 & echo ready >&2']\n"
    probe += f"timeout: 1\nsteps: [{READY}]"
    assert output(twinrun.run(lab.probe(probe))) == "whole\n"


def test_an_output_that_is_opened_again_while_stop_waits_for_another_is_not_cut(lab):
    script = (
        "echo 1 > a; sleep 0.5; exec 3> a; echo half >&3; echo b > b; sleep 1; echo whole >&3; exec 3>&-; cat"
    )
    probe = f"command: [sh, -c, '{script}']\noutputs: [a, b]\nsteps: [{{stop: true, quiet: 0.05}}]"
    assert output(twinrun.run(lab.probe(probe)), "a") == "half\nwhole\n"


@pytest.mark.parametrize("end", ['printf("tail")', ""])
def test_a_static_program_is_unsound_only_while_it_holds_something_back(lab, end):
    needs("gcc", "gcc")
    source = f'#include <stdio.h>\nint main() {{ puts("ready"); fflush(stdout); {end}; return getchar(); }}'
    subprocess.run(["gcc", "-static", lab.write("main.c", source), "-o", "program"], check=True)
    result = twinrun.run(lab.probe(f"{STOP}command: [./program]\ninputs: program"), arm="bare")
    if end:
        assert "stdout may be cut short: program is static, and still buffers 4 bytes" in result.faults[0]
    else:
        assert output(result) == "ready\n"


def test_an_output_that_is_written_through_a_mapping_is_waited_for(lab):
    program = """
    #include <fcntl.h>
    #include <string.h>
    #include <sys/mman.h>
    int main() {
        int file = open("out", O_RDWR | O_CREAT, 0666);
        if (ftruncate(file, 8)) return 1;
        char *bytes = mmap(0, 8, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        close(file);
        memcpy(bytes, "head", 4), sleep(1), memcpy(bytes + 4, "tail", 4);
        munmap(bytes, 8), pause();
    }"""
    probe = lab.probe(
        "outputs: [out]\nsteps: [{wait_file: out, quiet: 0.05}, {stop: true, quiet: 0.05}]", program
    )
    assert output(twinrun.run(probe), "out") == "headtail"


def test_a_child_that_opens_an_output_file_long_after_the_program_has_exited_is_waited_for(lab):
    probe = "command: [sh, -c, 'echo head > out; (sleep SECONDS; echo tail >> out) > /dev/null 2>&1 &']\noutputs: [out]\n"
    result = twinrun.run(lab.probe(probe.replace("SECONDS", "3")))
    assert (result.faults, result.capture.output("out").read_text()) == ([], "head\ntail\n")
    (fault,) = twinrun.run(lab.probe(probe.replace("SECONDS", "300") + "timeout: 3")).faults
    assert "could yet write an output file" in fault


def test_a_hooked_child_whose_buffers_cannot_be_flushed_makes_the_run_unsound(lab):
    probe = """
        command: [perl, -e, 'print "parent\\n"; if (!fork) { print rand; print STDERR "ready" } sleep 100']
        hooks: {draw: Perl_drand48_r}
        steps: [wait_output: ready, stop]"""
    (fault,) = twinrun.run(lab.probe(probe)).faults
    assert "was forked with hooks, so the buffers of perl cannot be flushed" in fault
