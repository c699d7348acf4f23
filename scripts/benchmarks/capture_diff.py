"""`twinrun diff` on two captures that differ only near their end, start-up included, against hashing both.

With --full it also records 100 million events, which takes 13 GB of disk.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import Figure
from timing import TWINRUN, hash_all, seconds

from twinrun.standin.build import compile_c

EVENTS, ROUNDS = 10_000_000, 5
SOURCE = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
static long calls, odd;
__attribute__((noinline, visibility("default"))) unsigned work(unsigned x) { return x * 2654435761u + 1; }
static void *loop(void *number) {
    volatile unsigned sum = 0;
    for (long i = 0; i < calls; i++) sum += work(i + (long)number + (!number && i == calls - 10) * odd);
    return NULL;
}
int main(int argc, char **argv) {
    long threads = atol(argv[2]);
    pthread_t each[threads];
    calls = atol(argv[1]) / threads, odd = atol(argv[3]);
    for (long i = 0; i < threads; i++) pthread_create(&each[i], NULL, loop, (void *)i);
    for (long i = 0; i < threads; i++) pthread_join(each[i], NULL);
    puts("done");
}
"""
# A child's peak counts its parent's memory at the fork, so the parent must be a small one.
PEAK = "import os, subprocess as s, sys; print(os.wait4(s.Popen(sys.argv[1:], stdout=s.DEVNULL).pid, 0)[2].ru_maxrss)"


def record(folder: Path, events: int, threads: int, odd: int) -> Path:
    """Record a run and return its capture. `odd` is added to one argument near the end of the first thread."""
    probe = {
        "command": ["./program", events, threads, odd],
        "inputs": ["program"],
        "timeout": 900,
        "hooks": {"work": {"at": "work", "fields": {"x": "arg0", "result": "ret"}}},
    }
    (folder / "probe.yaml").write_text(json.dumps(probe))
    command: list[str | Path] = [TWINRUN, "run", "probe.yaml", "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return folder / str(json.loads(done.stdout)["captures"][0])


def diff_seconds(a: Path, b: Path, events: int) -> float:
    """Time one `twinrun diff`, and check that it found the changed argument."""
    start = time.perf_counter()
    done = subprocess.run([TWINRUN, "diff", a, b, "--json"], stdout=subprocess.PIPE)
    elapsed, found = time.perf_counter() - start, json.loads(done.stdout)
    first = found["first_divergence"]
    if found["events_compared"] != events or first["b"]["x"] - first["a"]["x"] != 1:
        raise RuntimeError(f"expected one changed argument among {events} events, found {found}")
    return elapsed


def figures(folder: Path, events: int, threads: int) -> list[Figure]:
    """Measure the time and the memory that comparing two captures of this size takes."""
    a, b = (record(folder, events, threads, odd) for odd in (0, 1))
    os.sync()
    rounds = [
        (diff_seconds(a, b, events), seconds(lambda: hash_all(a, b)))
        for _ in range(ROUNDS if events == EVENTS else 1)
    ]
    ours, reference = map(min, zip(*rounds, strict=True))
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, str(TWINRUN), "diff", str(a), str(b)]))
    shutil.rmtree(folder / "captures")
    name = f"Capture diff, {events // 1_000_000} million events"
    if threads > 1:
        name += f" in {threads} threads"
    return [
        Figure(name, ours, reference, "hash both", "s", budget=3),
        Figure(f"{name}, memory", peak / 1000, 300, "the budget", "MB", budget=1),
    ]


def measure(*, full: bool = False) -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "main.c").write_text(SOURCE)
        compile_c([folder / "main.c"], folder / "program", "native", ["-rdynamic", "-fPIC", "-pie", "-O0"])
        found = figures(folder, EVENTS, threads=1) + figures(folder, EVENTS, threads=4)
        if full:
            found += figures(folder, 10 * EVENTS, threads=1)
        return found


if __name__ == "__main__":
    for figure in measure(full="--full" in sys.argv):
        print(
            f"{figure.name}: {figure.ours:.2f} {figure.unit}, {figure.ratio:.2f} times {figure.reference_name}"
        )
