import numpy as np
import pytest

import twinrun
from twinrun.captures.log import FIELDS, FLAGS, SEQ, THREAD, EventLog

HOOK = "hooks: {f: {at: f, fields: {n: arg0, r: ret}}}"


def test_eight_threads_share_one_sequence_and_lose_nothing_though_the_rings_fill(lab):
    c = """
        #include <pthread.h>
        int f(int n) { return n + 1; }
        void *work(void *_) { for (int n = 0; n < 100000; n++) f(n); return 0; }
        int main() {
          pthread_t t[8];
          for (int i = 0; i < 8; i++) pthread_create(t + i, 0, work, 0);
          for (int i = 0; i < 8; i++) pthread_join(t[i], 0);
          puts("x");
        }"""
    result = twinrun.run(lab.probe(HOOK, c, "-lpthread"))
    assert result.faults == []
    (calls,) = EventLog(result.capture).hook("f").calls(800_000)
    assert (calls.entries[:, SEQ] == np.arange(800_000)).all()
    assert (calls.exits[:, FIELDS] == calls.entries[:, FIELDS] + 1).all()
    for thread in range(1, 9):
        own = calls.entries[calls.entries[:, FLAGS] & np.uint64(THREAD) == thread]
        assert (own[:, FIELDS] == np.arange(100_000)).all()


@pytest.mark.parametrize(
    ("end", "cause"),
    [("*(volatile int *) 8 = 1", "signal 11"), ("raise(SIGKILL)", "signal 9"), ("abort()", "signal 6")],
)
def test_events_recorded_before_a_crash_or_a_kill_reach_the_capture(lab, guest, end, cause):
    c = f"""
        #include <signal.h>
        int f(int n) {{ if (n == 999) {end}; return n; }}
        int main() {{ for (int n = 0;; n++) f(n); }}"""
    result = twinrun.run(lab.probe(HOOK, c), guest=guest)
    assert cause in result.faults[0]
    assert [event.fields["n"] for event in twinrun.events(result.capture)] == list(range(1000))
    assert twinrun.verify(result.capture.folder) == []


def test_a_forked_child_is_recorded_as_another_thread(lab):
    c = """
        #include <sys/wait.h>
        int f(int n) { return n; }
        int main() { f(1); if (!fork()) { f(2); _exit(0); } wait(0); f(3); puts("x"); }"""
    events = twinrun.events(twinrun.run(lab.probe(HOOK, c)).capture)
    assert [(each.fields["n"], each.thread) for each in events] == [(1, 1), (2, 2), (3, 1)]


def test_the_program_cannot_tell_the_arms_apart_by_its_surroundings(lab):
    c = """
        #include <signal.h>
        extern char **environ;
        int main(int argc, char **argv) {
          char here[999];
          sigset_t blocked;
          sigprocmask(0, 0, &blocked);
          printf("%s %s %d %d\\n", argv[0], getcwd(here, 999), sigismember(&blocked, SIGCHLD), isatty(1));
          for (char **each = environ; *each; each++) puts(*each);
        }"""
    probe = lab.probe("hooks: {f: {at: puts}}", c)
    assert twinrun.run(probe, arm="bare").capture.result == twinrun.run(probe, arm="log").capture.result


def test_many_hooks_at_one_place_each_keep_their_own_exit(lab):
    hooks = ", ".join(f"h{n}: {{at: f, fields: {{sum: ret+arg0+{n}}}}}" for n in range(5))
    probe = lab.probe(f"hooks: {{{hooks}}}", 'int f(int n) { return 10; } int main() { f(100); puts("x"); }')
    assert [event.fields["sum"] for event in twinrun.events(twinrun.run(probe).capture)] == [
        110,
        111,
        112,
        113,
        114,
    ]
