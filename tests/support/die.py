"""A program that throws a die, keeps a journal of its runs, and can be stopped in the middle of one."""

import time

import psutil

SOURCE = r"""
    #include <sys/stat.h>
    __attribute__((noinline)) unsigned draw(void) { unsigned x; getentropy(&x, 4); return x; }
    static void note(const char *what, unsigned value) {
        FILE *journal = fopen(getenv("JOURNAL"), "a");
        fprintf(journal, "%-5s %10d %10u\n", what, getpid(), value);
        fclose(journal);
    }
    int main(void) {
        unsigned value = draw(), sides = atoi(getenv("SIDES")), starts = 0, own_start = 0, gate = 0;
        char line[99];
        note("start", value);
        FILE *file = fopen(getenv("JOURNAL"), "r");
        /* A run on another guest may have started since, so this one looks for its own line. */
        while (fgets(line, sizeof line, file)) {
            if (line[0] != 's') continue;
            starts++;
            if (atoi(line + 5) == getpid()) own_start = starts;
        }
        if ((file = fopen(getenv("GATE"), "r")) && fscanf(file, "%u", &gate) == 1 && gate == own_start)
            while (access(getenv("GATE"), F_OK) == 0) usleep(5000);
        if (getenv("CRASH") && value % sides == atoi(getenv("CRASH"))) abort();
        printf("%u\n", value % sides);
        if (getenv("LEAK")) printf("%d\n", getpid());
        note("end", value);
    }
"""


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


class Die:
    def __init__(self, lab, more="", sides=3, **env):
        self.journal, self._gate = lab.folder / "journal", lab.folder / "gate"
        self.journal.touch()
        env = {"JOURNAL": self.journal, "GATE": self._gate, "SIDES": "${sides}", **env}
        settings = ", ".join(f"{name}: '{value}'" for name, value in env.items())
        hook = "hooks: {draw: {at: draw, fields: {value: ret}, pin: value}}"
        self.probe = lab.probe(f"vars: {{sides: {sides}}}\nenv: {{{settings}}}\n{hook}\n{more}\n", SOURCE)

    def entries(self):
        """Each is (start or end, pid, the value drawn)."""
        lines = map(str.split, self.journal.read_text().splitlines())
        return [(what, int(pid), int(value)) for what, pid, value in lines]

    def values(self, what="start"):
        return [value for each, _, value in self.entries() if each == what]

    def stop_at(self, run):
        """The process that starts as this one, counted from 1, waits until `go_on`."""
        self._gate.write_text(str(run))
        self._stop = run

    def stopped(self):
        until(lambda: len(self.values()) >= self._stop)
        return psutil.Process([pid for what, pid, _ in self.entries() if what == "start"][self._stop - 1])

    def go_on(self):
        self._gate.unlink(missing_ok=True)


def runner_of(program):
    """The runner's processes above a program, the nearest first."""
    found = []
    for parent in program.parents():
        if parent.name().startswith("sshd") or not any(
            "launch" in word or "twinrun.runner" in word or ".twinrun-" in word for word in parent.cmdline()
        ):
            break
        found.append(parent)
    assert found
    return found


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
