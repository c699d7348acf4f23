"""Launchers that get signals, fork, or are stopped while twinrun follows them."""

import twinrun


def test_an_exec_that_signals_interrupt_still_starts_the_program(lab):
    c = """
        #include <errno.h>
        #include <signal.h>
        #include <sys/time.h>
        void tick(int number) {}
        int main() {
          char *none[] = {0};
          int wrong = 0;
          sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, 0);
          setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, 0);
          for (int tries = 0; tries < 300; tries++) execve("./absent", none, none), wrong += errno != ENOENT;
          printf("%d", wrong);
        }"""
    result = twinrun.run(lab.probe("hooks: {main: main}", c))
    assert result.faults == []
    assert result.capture.output("stdout").read_text() == "0"


def test_a_hook_on_execve_records_each_call_once(lab):
    c = 'int main() { char *words[] = {"echo", "x", 0}; execve("/bin/echo", words, words + 2); }'
    result = twinrun.run(lab.probe("hooks: {exec: {at: execve, fields: {path: {string: arg0}}}}", c))
    assert result.faults == []
    (event,) = twinrun.events(result.capture)
    assert (event.caller.partition("+")[0], event.fields) == ("program", {"path": "/bin/echo"})


def test_stop_does_not_wait_for_a_forked_child_that_buffers_nothing_and_names_one_that_does(lab):
    c = """
        __attribute__((noinline)) int ready(int n) { volatile int kept = n; return 5 * kept + 3; }
        int main() {
          int is_child = !fork();
          if (is_child == atoi(getenv("CHILD"))) printf("some");
          ready(1);
          pause();
        }"""
    probe = "hooks: {ready: ready}\nsteps: [{wait_hook: ready, count: 2}, stop]\nenv: {CHILD: '%d'}"
    result = twinrun.run(lab.probe(probe % 0, c))
    assert result.faults == []
    assert result.capture.output("stdout").read_text() == "some"
    (fault,) = twinrun.run(lab.probe(probe % 1, c)).faults
    assert "program was forked with hooks, and still buffers 4 bytes" in fault
