"""A run is a tree of processes, and each program in it is hooked before its own code runs."""

import shutil
import subprocess
import time

import psutil
import pytest

import twinrun
from support.programs import compiled, needs
from twinrun.errors import UsageError

DRAW = "__attribute__((noinline)) int draw(int n) { volatile int kept = n; return 5 * kept + 3; }\n"
GAME = DRAW + 'int main(int argc, char **argv) { printf("%d\\n", draw(argc > 1 ? atoi(argv[1]) : 7)); }'
HOOK = "hooks: {draw: {at: draw, fields: {n: arg0}}}\n"


def lay(lab, name, source, *flags):
    shutil.copy(compiled(source, *flags), lab.folder / name)


def lay_static(lab, name, source):
    needs("gcc", "gcc")
    lab.write("static.c", "#include <stdio.h>\n#include <unistd.h>\n" + source)
    subprocess.run(["gcc", "-static", "static.c", "-o", name], check=True)


def script(lab, text, rest=HOOK, game=GAME, inputs="game"):
    lay(lab, "game", game)
    lab.write("run.sh", f"#!/bin/sh\n{text}\n").chmod(0o755)
    return lab.probe(f"command: [./run.sh]\ninputs: [run.sh, {inputs}]\n{rest}")


def sound(probe, **options):
    result = twinrun.run(probe, **options)
    assert result.faults == []
    return result.capture


def draws(capture):
    """Return each call's argument, and its process without the name of the first one, which is the system's shell."""
    return [(event.process.partition("/")[2], event.fields["n"]) for event in twinrun.events(capture)]


def stdout(capture):
    return capture.output("stdout").read_text()


def test_every_program_that_a_script_starts_is_hooked_and_named(lab, guest):
    capture = sound(script(lab, "./game 1\n(./game 2; :)\nexec ./game 3"), guest=guest)
    assert [(process.rpartition("/")[2][:4], n) for process, n in draws(capture)] == [
        ("game", 1),
        ("game", 2),
        ("game", 3),
    ]
    assert len(dict(draws(capture))) == 3
    assert len({event.caller for event in twinrun.events(capture)}) == 1
    assert next(twinrun.events(capture)).caller.startswith("game+0x")
    assert stdout(capture) == "8\n13\n18\n"


@pytest.mark.parametrize(
    ("start", "process"),
    [
        ("posix_spawn(&child, argv[0], 0, 0, argv, environ);", "game"),
        ("if (!vfork()) { execv(argv[0], argv); _exit(1); }", "game"),
        ("if (!fork()) execv(argv[0], argv);", "fork1/game"),
        ('system("exec ./game");', None),
        ("syscall(SYS_execve, argv[0], argv, environ);", "game"),
        ("fexecve(open(argv[0], O_RDONLY), argv, environ);", "game"),
        ('execl("./absent", "absent", NULL); draw(0); execv(argv[0], argv);', "game"),
        ("pthread_t other; pthread_create(&other, 0, become, 0); pause();", "game"),
    ],
)
def test_a_program_is_followed_however_it_is_started(lab, start, process):
    headers = ("fcntl", "pthread", "spawn", "sys/syscall", "sys/wait")
    launcher = "".join(f"#include <{name}.h>\n" for name in headers) + DRAW
    launcher += f"""
        extern char **environ;
        char *argv[] = {{"./game", 0}};
        void *become(void *unused) {{ execv(argv[0], argv); return 0; }}
        int main() {{ pid_t child; draw(1); {start} wait(0); }}"""
    lay(lab, "launcher", launcher)
    lay(lab, "game", GAME)
    capture = sound(lab.probe(f"command: [./launcher]\ninputs: [launcher, game]\n{HOOK}"))
    first, *_, last = twinrun.events(capture)
    assert (first.process, first.fields, last.fields) == ("launcher", {"n": 1}, {"n": 7})
    assert last.process == f"launcher/{process}" if process else last.process.endswith("sh/game")
    assert first.caller.startswith("launcher+")
    assert last.caller.startswith("game+")
    assert capture.calls == {"draw": 3 if "absent" in start else 2}


@pytest.mark.parametrize("fixed", ["true", "false"])
def test_a_program_that_replaces_itself_again_and_again_loses_no_call(lab, fixed):
    c = DRAW + "int main(int n, char **v) { draw(n); if (n < 9) { char *w[11] = {0};"
    c += ' for (int i = 0; i <= n; i++) w[i] = v[0]; execv(v[0], w); } puts("done"); }'
    capture = sound(lab.probe(f"fixed_addresses: {fixed}\n{HOOK}", c))
    assert [n for _, n in draws(capture)] == list(range(1, 10))


def test_a_script_may_use_its_own_descriptors_and_leave_a_job_in_the_background(lab):
    text = "exec 3>&1 4>&1 5>&1 6>&1 7>&1 8>&1 9>&1\n(while [ ! -e done ]; do :; done) &\nexec ./game >&3"
    game = DRAW + 'int main() { printf("%d\\n", draw(7)); fclose(fopen("done", "w")); }'
    assert stdout(sound(script(lab, text, game=game))) == "38\n"


def test_hooks_are_in_place_before_a_linked_librarys_initialiser(lab):
    needs("gcc", "gcc")
    lab.write(
        "dice.c",
        """
        #include <stdlib.h>
        #include <sys/random.h>
        #include <unistd.h>
        unsigned state, thread;
        __attribute__((noinline)) void mix(unsigned n) { state += n; }
        __attribute__((constructor)) static void seed(void) {
          getrandom(&state, 4, 0);
          mix(atoi(getenv("STEP")));
          thread = gettid() == getpid();
        }""",
    )
    lab.write(
        "game.c",
        '#include <stdio.h>\nextern unsigned state, thread;\nint main() { printf("%u %u", state, thread); }',
    )
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "dice.c", "-o", "libdice.so"], check=True)
    subprocess.run(
        ["gcc", "-fPIC", "game.c", "-o", "game", "-L.", "-ldice", "-Wl,-rpath,$ORIGIN"], check=True
    )
    probe = """
        command: [./game]
        inputs: [game, libdice.so]
        env: {STEP: "2"}
        hooks:
          random: {at: getrandom, fields: {seed: {value: u32(arg0), when: exit}}, pin: {field: seed, value: 40}}
          mix: {at: libdice.so!mix, fields: {n: arg0}}
          absent: {at: nowhere, optional: true}"""
    capture = sound(lab.probe(probe), arm="pin")
    assert stdout(capture) == "42 1"
    assert [event.hook for event in twinrun.events(capture) if "libdice" in event.caller] == ["random", "mix"]


def test_a_place_that_no_program_has_is_an_error(lab):
    with pytest.raises(UsageError, match="cannot use drawn") as raised:
        twinrun.run(script(lab, "./game", "hooks: {draw: drawn}"))
    assert "draw" in raised.value.fix


def test_an_address_is_hooked_only_in_the_target(lab):
    found = sound(script(lab, "./game"))
    offset = next(
        iter(
            twinrun.events(
                sound(script(lab, "./game", "hooks: {d: {at: draw, fields: {f: at(draw) as ptr}}}"))
            )
        )
    )
    hook = f"hooks: {{draw: {{at: {offset.fields['f'].partition('+')[2]}, fields: {{n: arg0}}}}}}\n"
    assert draws(sound(script(lab, "./game", hook))) == draws(found)
    lay(lab, "tool", "int main() {}")
    with pytest.raises(UsageError) as raised:
        twinrun.run(script(lab, "./tool; ./game", hook, inputs="game, tool"))
    assert "target.binary" in raised.value.fix
    named = script(lab, "./tool; ./game", hook + "target: {binary: game}", inputs="game, tool")
    assert draws(sound(named)) == draws(found)


def test_a_static_program_is_called_static(lab):
    lay_static(lab, "game", 'int main() { puts("x"); }')
    probe = lab.probe("command: [./game]\ninputs: game\nhooks: {puts: puts}")
    (fault,) = twinrun.run(probe).faults
    assert "game is statically linked" in fault
    sound(probe, arm="bare")


def test_a_static_launcher_is_followed_and_never_missed_in_silence(lab):
    lay_static(lab, "launcher", 'int main() { execl("./game", "game", NULL); }')
    lay(lab, "game", GAME)
    probe = lab.probe(f"command: [./launcher]\ninputs: [launcher, game]\n{HOOK}")
    assert draws(sound(probe)) == [("game", 7)]
    for command in (["run", probe], ["check", probe, "--runs", "2"]):
        assert "launcher is statically linked, so it ran without hooks" in lab.cli(*command).stdout


def test_following_can_be_turned_off_and_the_run_says_so(lab):
    capture = sound(script(lab, "./game", "hooks: {end: _exit}\nenv: {TWINRUN_FOLLOW: 'off'}"))
    assert capture.run.unhooked == ["Any program that it started ran without hooks: TWINRUN_FOLLOW is off."]


@pytest.mark.parametrize("arm", ["bare", "log"])
def test_a_later_programs_exit_status_crash_and_signals_are_as_they_would_be(lab, arm):
    game = (
        DRAW
        + """
        #include <signal.h>
        void on_signal(int number) { printf("%d\\n", draw(number)); }
        int main(int argc, char **argv) {
          signal(SIGUSR1, on_signal);
          raise(SIGUSR1);
          fflush(stdout);
          return argc > 1 ? raise(SIGTERM) : 3;
        }"""
    )
    result = twinrun.run(script(lab, "./game; echo $?; exec ./game crash", game=game), arm=arm)
    assert stdout(result.capture) == "53\n3\n53\n"
    assert result.faults == ["the program crashed: signal 15 (Terminated)"]


@pytest.mark.parametrize("attach", ["", "attach: game"])
def test_the_bare_arm_is_neither_traced_nor_filtered(lab, attach):
    game = "int main() { return system(\"grep -hE 'Tracer|Seccomp|NoNew' /proc/$PPID/status\"); }"
    plain = subprocess.run([compiled(game)], capture_output=True, text=True, check=True).stdout
    assert stdout(sound(script(lab, "./game", attach, game=game), arm="bare")) == plain


@pytest.mark.parametrize("text", ["exec ./game", "./game; :", "(./game &) ; sleep 0.2"])
def test_attach_does_not_miss_a_short_program_or_its_first_call(lab, text):
    probe = script(lab, text, f"{HOOK}attach: game")
    assert stdout(sound(probe, arm="bare")) == "38\n"
    capture = sound(probe)
    assert [(event.process, event.fields) for event in twinrun.events(capture)] == [("game", {"n": 7})]
    assert capture.run.unhooked == []


@pytest.mark.parametrize("arm", ["bare", "log"])
def test_attach_gives_up_at_its_time_out_or_when_nothing_is_left_to_start_it(lab, arm):
    began = time.monotonic()
    (fault,) = twinrun.run(script(lab, "sleep 100", f"{HOOK}attach: other\ntimeout: 0.5"), arm=arm).faults
    assert fault == "timed out; no process named other was seen to start in 0.5 s"
    (fault,) = twinrun.run(script(lab, "./game", f"{HOOK}attach: other"), arm=arm).faults
    assert fault == "the launcher ended, and started no process named other"
    assert time.monotonic() - began < 30


def test_nothing_is_left_of_a_run_that_ends_while_it_starts_programs(lab):
    text = f"while :; do ./game {lab.folder}; done & while :; do ./game {lab.folder}; done"
    result = twinrun.run(script(lab, text, f"{HOOK}steps: [{{wait_output: never, timeout: 0.5}}]"))
    assert "timed out" in result.faults[0]
    assert not [
        each for each in psutil.process_iter(["cmdline"]) if str(lab.folder) in (each.info["cmdline"] or [])
    ]


@pytest.mark.parametrize("field", ["n: arg0", "n: arg0, result: ret"])
def test_a_count_followed_by_stop_ends_the_recording_at_that_call_and_still_waits_for_the_output(lab, field):
    c = (
        DRAW
        + """
        void say(const char *text) {}
        int main() {
          for (int n = 0; n < 400000; n++) say("x"), draw(n);
          FILE *save = fopen("save", "w");
          fputs("whole", save);
          fclose(save);
          pause();
        }"""
    )
    probe = f"""
        hooks:
          draw: {{at: draw, fields: {{{field}}}, pin: {{field: n, values: [4, 5, 6]}}}}
          say: {{at: say, fields: {{text: {{string: arg0}}}}}}
        outputs: save
        steps: [{{wait_hook: draw, count: 3}}, stop]"""
    capture = sound(lab.probe(probe, c), arm="pin")
    assert [event.hook for event in twinrun.events(capture)] == ["say", "draw"] * 3
    assert capture.output("save").read_text() == "whole"
    assert twinrun.verify(capture.folder) == []
