"""Counts how often `check` is wrong about programs whose truth is known.

Run it as `uv run scripts/benchmarks/error_rates.py [CHECKS] [--fleet]`. With `--fleet` each check has four guests,
which are jobs on this machine. The program knows them by its working folder: it is slow on the second, and in some
cases it has another result on the third.
"""

import os
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import twinrun
from twinrun import folders
from twinrun.standin.build import compile_c

SOURCE = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
unsigned decoy(unsigned n) { return n + 1; }
unsigned draw(void) { unsigned n; getentropy(&n, sizeof n); return n; }
int main(int argc, char **argv) {
  unsigned n = draw(), k = atoi(argv[2]), code;
  decoy(7);
  memcpy(&code, decoy, sizeof code);
  sleep(atoi(argv[3]));
  char folder[4096];
  if (strstr(getcwd(folder, sizeof folder), "jobs/2/")) usleep(700000);
  switch (argv[1][0]) {
    case 'c': n = time(0); break;
    case 'o': n %= k; break;
    case 'r': n = n % k == 0; break;
    case 'p': n = code; break;
  }
  return printf("%u %d", n, atoi(argv[4]) && strstr(folder, "jobs/3/")) < 0;
}
"""
USELESS = "{h: {at: decoy, fields: {n: arg0}, pin: {field: n, value: 1}}}"
USEFUL = "{h: {at: draw, fields: {n: ret}, pin: n}}"
QUICK_AT_ONCE = 4 * (os.cpu_count() or 1)
"""Even a quick program's check spends much of its time waiting for the clock's next second."""
SLOW_AT_ONCE = 17
"""Slow programs only sleep, so what limits their checks is memory: about 100 MB each."""


@dataclass(frozen=True)
class Case:
    """One behaviour of the program, a probe's hooks for it, and the verdict that is true of the two."""

    label: str
    arguments: str
    hooks: str
    truth: str
    seconds: int = 0
    odd_guest: bool = False


CASES = [
    Case("deterministic", "outcomes, 1", USELESS, "reproducible"),
    Case("seeded from the clock", "clock, 0", USELESS, "varies"),
    Case("one of two", "outcomes, 2", USELESS, "varies"),
    Case("one of six", "outcomes, 6", USELESS, "varies"),
    Case("one of six, rightly pinned", "outcomes, 6", USEFUL, "reproducible-when-pinned"),
    Case("varies in 1 run of 7", "rarely, 7", USELESS, "varies"),
    Case("varies in 1 run of 50", "rarely, 50", USELESS, "varies"),
    Case("perturbed by a hook", "perturbed, 0", "{h: decoy}", "perturbed"),
    Case("one of two, taking 16 s, with no hook", "outcomes, 2", "{}", "varies", seconds=16),
    Case("one of two, taking 2 s", "outcomes, 2", USELESS, "varies", seconds=2),
]
FLEET = 4
ODD_ONE_OUT = "varies: local#3 is the odd one out"
FLEET_CASES = [
    Case("deterministic", "outcomes, 1", USELESS, "reproducible"),
    Case("deterministic, one guest unlike the rest", "outcomes, 1", USELESS, ODD_ONE_OUT, odd_guest=True),
    Case("the same, with a hook and no pin", "outcomes, 1", "{h: decoy}", ODD_ONE_OUT, odd_guest=True),
    Case("seeded from the clock", "clock, 0", USELESS, "varies"),
    Case("one of two", "outcomes, 2", USELESS, "varies"),
    Case("one of two, one guest unlike the rest", "outcomes, 2", USELESS, "varies", odd_guest=True),
    Case("one of six, rightly pinned", "outcomes, 6", USEFUL, "reproducible-when-pinned"),
    Case("the same, one guest unlike the rest", "outcomes, 6", USEFUL, ODD_ONE_OUT, odd_guest=True),
    Case("perturbed by a hook", "perturbed, 0", "{h: decoy}", "perturbed"),
]


def _check(probe: Path, jobs: int) -> tuple[str, int]:
    """Return the verdict and the number of runs of a check with no history, on guests of its own."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TWINRUN_HOME"] = folder
        result = twinrun.check(probe, captures=Path(folder, "captures"), jobs=jobs)
    verdict: str = result.verdict
    if odd := re.search(r"\S+ is the odd one out", result.reason):
        verdict += f": {odd[0]}"
    return verdict, len(result.captures)


def _row(case: Case, checks: list[Future[tuple[str, int]]]) -> str:
    results = [check.result() for check in checks]
    counts = Counter(verdict for verdict, _ in results).most_common()
    verdicts = ", ".join(f"{count} `{verdict}`" for verdict, count in counts)
    mean_runs = sum(runs for _, runs in results) / len(results)
    return f"| {case.label} | `{case.truth}` | {verdicts} | {mean_runs:.1f} |"


def main(checks: int, *, fleet: bool) -> None:
    cases, jobs = (FLEET_CASES, FLEET) if fleet else (CASES, 1)
    os.environ["TWINRUN_CACHE"] = str(folders.cache())
    print("| Program | Truth | Verdicts | Runs in a check |\n|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(QUICK_AT_ONCE // jobs, get_context("spawn")) as quick,
        ProcessPoolExecutor(SLOW_AT_ONCE, get_context("spawn")) as slow,
    ):
        source = Path(folder, "main.c")
        source.write_text(SOURCE)
        program = compile_c([source], Path(folder, "program"), flags=["-rdynamic", "-fPIC", "-pie"])
        started = {}
        for number, case in enumerate(cases):
            probe = Path(folder, f"probe{number}.yaml")
            command = f"[{program}, {case.arguments}, {case.seconds}, {int(case.odd_guest)}]"
            probe.write_text(f"command: {command}\nhooks: {case.hooks}")
            pool = slow if case.seconds else quick
            started[case] = [pool.submit(_check, probe, jobs) for _ in range(checks)]
        for case, futures in started.items():
            print(_row(case, futures), flush=True)


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:] if word != "--fleet"]
    main(numbers[0] if numbers else 50, fleet="--fleet" in sys.argv)
