"""Whose calls are whose when threads end or are killed, and when Frida's threads run the program's code."""

import twinrun


def test_a_thread_keeps_its_number_to_its_last_call_and_does_not_pass_it_on(lab):
    c = """
        #include <pthread.h>
        pthread_key_t key;
        int f(int n) { return n; }
        void destroy(void *n) { f((long) n); }
        void *work(void *n) { pthread_setspecific(key, n); f((long) n); return 0; }
        int main() {
          pthread_t thread;
          pthread_key_create(&key, destroy), f(1);
          for (long n = 2; n != 5; n++) pthread_create(&thread, 0, work, (void *) n), pthread_join(thread, 0);
          puts("x");
        }"""
    probe = lab.probe("hooks: {f: {at: f, fields: {n: arg0 as i32}}, free: free}", c, "-lpthread")
    events = list(twinrun.events(twinrun.run(probe).capture))
    calls = [(event.fields["n"], event.thread) for event in events if event.hook == "f"]
    assert calls == [(1, 1), (2, 2), (2, 2), (3, 3), (3, 3), (4, 4), (4, 4)]
    assert {event.thread for event in events} == {1, 2, 3, 4}


def test_the_flush_at_a_stop_is_not_recorded_as_calls_of_the_program(lab):
    probe = """
        command: [perl, -e, 'print "held"; print STDERR "ready"; sleep 60']
        hooks: {stream: Perl_PerlIO_stdout, flush: Perl_PerlIO_flush}
        steps: [{wait_output: ready}, stop]"""
    capture = twinrun.run(lab.probe(probe)).capture
    assert capture.output("stdout").read_text() == "held"
    assert {event.thread for event in twinrun.events(capture)} == {1}


def test_a_child_that_is_killed_in_the_recorder_does_not_stall_its_parent(lab):
    # A child's first call also notes its name. That is text, so the kill must come after it.
    c = """
        #include <signal.h>
        #include <sys/wait.h>
        int f(int n) { return n; }
        int g(int n) { return n; }
        int main() {
          for (int n = 0; n != 12; n++) {
            int ready[2], child;
            pipe(ready);
            if (!(child = fork())) for (f(7), write(ready[1], "x", 1);;) f(7);
            read(ready[0], &(char) {0}, 1), usleep(300), kill(child, SIGKILL), g(n), wait(0);
          }
          puts("x");
        }"""
    hooks = "hooks: {f: {at: f, fields: {r: ret as u32}}, g: {at: g, fields: {n: arg0 as u32}}}"
    result = twinrun.run(lab.probe(hooks, c))
    assert result.faults == []
    assert [event.fields["n"] for event in twinrun.events(result.capture) if event.hook == "g"] == list(
        range(12)
    )
    assert twinrun.verify(result.capture.folder) == []


def test_a_child_that_is_killed_halfway_through_a_buffer_ends_the_recording_and_the_run_says_so(lab):
    # The buffer is larger than its ring, so the child sleeps halfway through it, and nowhere else.
    # It may have woken and finished before the kill arrives, but one kill of the six is enough.
    c = """
        #include <signal.h>
        #include <sys/wait.h>
        char buffer[16 << 20];
        void f(char *bytes, long size) {}
        int is_asleep(int child) {
          char path[40], state;
          sprintf(path, "/proc/%d/stat", child);
          FILE *file = fopen(path, "r");
          fscanf(file, "%*d %*s %c", &state), fclose(file);
          return state == 'S';
        }
        int main() {
          for (int n = 0; n != 6; n++) {
            int ready[2], child;
            pipe(ready);
            if (!(child = fork())) for (;; write(ready[1], "x", 1)) f(buffer, sizeof buffer);
            read(ready[0], &(char) {0}, 1);
            while (!is_asleep(child)) usleep(200);
            kill(child, SIGKILL), wait(0), f("end", 3);
          }
          puts("x");
        }"""
    hooks = "hooks: {f: {at: f, fields: {data: {bytes: arg0, size: arg1, limit: 16777216}}}}"
    result = twinrun.run(lab.probe(hooks, c))
    assert "a thread was killed while a hook copied" in result.faults[0]
    assert twinrun.verify(result.capture.folder) == []
