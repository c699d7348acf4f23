"""A place that cannot be hooked safely is refused before the program runs, by `run` and by `doctor` alike."""

import pytest

import twinrun

PROGRAM = """
    int f(int n) { __asm__ volatile(".globl middle; middle: .rept 16; nop; .endr"); return n; }
    int main() { printf("%d", f(42)); }"""


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        ("{at: middle, fields: {r: ret}}", "it is in the middle of a function, so it has no exit"),
        ("pthread_getspecific", "the recorder needs this function"),
    ],
)
def test_a_place_that_cannot_be_hooked_is_refused_in_plain_words(lab, hook, cause):
    probe = lab.probe(f"hooks: {{h: {hook}}}", PROGRAM, "-funwind-tables")
    with pytest.raises(twinrun.UsageError, match=cause):
        twinrun.run(probe)
    assert any(cause in item.found and item.fix for item in twinrun.doctor(probe).items)


def test_functions_that_the_recorder_and_frida_call_too_record_only_the_programs_calls(lab):
    c = """
        #include <errno.h>
        #include <sched.h>
        #include <signal.h>
        #include <sys/mman.h>
        int main() {
          struct sigaction action = {.sa_handler = exit};
          sigaction(SIGUSR1, &action, 0), signal(SIGUSR2, exit), getpid(), sched_yield(), munmap(0, 0);
          return write(1, "x", 1) != 1 || errno != EINVAL;
        }"""
    names = ["signal", "sigaction", "getpid", "sched_yield", "munmap", "write", "__errno_location"]
    hooks = ", ".join(
        f"h{name}: {{at: {name}, fields: {{r: ret as u8, b: {{bytes: caller, size: 8}}}}}}" for name in names
    )
    result = twinrun.run(lab.probe(f"hooks: {{{hooks}}}", c))
    assert result.faults == []
    assert [each.hook[1:] for each in twinrun.events(result.capture)] == ["sigaction", *names]
