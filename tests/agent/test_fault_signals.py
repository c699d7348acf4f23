"""The signals that Frida takes for itself must still do to a hooked program what they do to a bare one."""

import signal

import twinrun

PROGRAM = r"""
    #include <signal.h>
    #include <sys/mman.h>
    #include <sys/wait.h>
    int f(int n) { return n; }
    void tell(int number) {
      sigset_t blocked;
      sigprocmask(SIG_BLOCK, 0, &blocked);
      printf("handled, blocked %d %d; ", sigismember(&blocked, number), sigismember(&blocked, SIGUSR1));
    }
    void leave(int number) { _exit(42); }
    void handle(int number, void *handler, int flags) {
      struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, read;
      sigaddset(&action.sa_mask, SIGUSR1);
      sigaction(number, &action, 0);
      sigaction(number, 0, &read);
      printf("read %d %x; ", read.sa_handler == handler, read.sa_flags & (SA_SIGINFO | SA_RESETHAND | SA_ONSTACK));
    }
    void use_a_small_stack(void) {
      char *memory = mmap(0, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      stack_t stack = {.ss_sp = memory + (1 << 19), .ss_size = 8192};
      mprotect(stack.ss_sp, 1 << 16, PROT_READ | PROT_WRITE);
      while (sigaltstack(&stack, 0)) stack.ss_size += 4096;
    }
    void play(int scene, int number) {
      switch (scene) {
        case 0: raise(number); break;
        case 1: kill(getpid(), number); break;
        case 2: signal(number, SIG_IGN), raise(number); break;
        case 3: signal(number, tell), raise(number), raise(number); break;
        case 4: handle(number, tell, SA_RESETHAND), raise(number), raise(number); break;
        case 5: signal(number, tell), abort();
        case 6: handle(number, tell, SA_RESETHAND), *(volatile int *) 8 = 1; break;
        case 7: signal(number, SIG_IGN), *(volatile int *) 8 = 1; break;
        case 8: use_a_small_stack(), handle(number, leave, SA_ONSTACK), *(volatile int *) 8 = 1; break;
        case 9: signal(number, tell); if (!vfork()) signal(number, SIG_DFL), _exit(0); raise(number);
      }
    }
    int main() {
      int numbers[] = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}, status;
      setvbuf(stdout, 0, _IONBF, 0);
      for (int scene = 0; scene != 10; scene++) for (int i = 0; i != (scene < 5 ? 7 : 2); i++) {
        if (!fork()) alarm(5), play(f(scene), numbers[i]), _exit(0);
        wait(&status);
        printf("scene %d, signal %d: status %x\n", scene, numbers[i], status & ~0x80);
      }
    }"""


def test_the_signals_of_faults_end_or_reach_a_hooked_program_as_they_do_a_bare_one(lab):
    probe = lab.probe("hooks: {f: {at: f, fields: {r: ret}}}", PROGRAM)
    bare, hooked = (
        twinrun.run(probe, arm=arm).capture.output("stdout").read_text().splitlines()
        for arm in ("bare", "log")
    )
    assert bare[0] == "scene 0, signal 6: status 6"
    assert len(bare) == 45
    assert hooked == bare


def test_a_program_inherits_that_its_launcher_ignores_sigabrt(lab):
    probe = """
        command: [sh, -c, 'trap "" ABRT; exec perl -e "kill ABRT, $$; print 1"']
        hooks: {srand: Perl_drand48_init_r}"""
    result = twinrun.run(lab.probe(probe))
    assert result.faults == []
    assert result.capture.output("stdout").read_text() == "1"


def test_a_child_that_is_forked_while_frida_is_busy_finds_none_of_its_locks_taken(lab):
    program = r"""
        #include <sys/wait.h>
        int main() {
          int status;
          while (access("busy", F_OK)) usleep(1000);
          if (!fork()) alarm(20), abort();
          wait(&status);
          printf("%d", WTERMSIG(status));
        }"""
    script = """setTimeout(() => {
          new File("busy", "w").close();
          for (const end = Date.now() + 300; Date.now() < end; );
        }, 200);"""
    lab.write("busy.js", script)
    result = twinrun.run(lab.probe("script: busy.js", program))
    assert result.capture.output("stdout").read_text() == str(int(signal.SIGABRT))
