"""How often `check` is wrong about programs whose truth is known: `uv run scripts/benchmarks/error_rates.py [CHECKS]`."""

import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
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
  switch (argv[1][0]) {
    case 'c': n = time(0); break;
    case 's': usleep(1000000); // Falls through.
    case 'o': n %= k; break;
    case 'r': n = n % k == 0; break;
    case 'p': n = code; break;
  }
  return printf("%u", n) < 0;
}
"""
USELESS = "{h: {at: decoy, fields: {n: arg0}, pin: {field: n, value: 1}}}"
USEFUL = "{h: {at: draw, fields: {n: ret}, pin: n}}"
CASES = {
    "deterministic": ("outcomes, 1", USELESS, "reproducible"),
    "seeded from the clock": ("clock, 0", USELESS, "varies"),
    "one of two": ("outcomes, 2", USELESS, "varies"),
    "one of two, taking 1 s, with no hook": ("slow, 2", "{}", "varies"),
    "one of six": ("outcomes, 6", USELESS, "varies"),
    "one of six, rightly pinned": ("outcomes, 6", USEFUL, "reproducible-when-pinned"),
    "varies in 1 run of 7": ("rarely, 7", USELESS, "varies"),
    "varies in 1 run of 50": ("rarely, 50", USELESS, "varies"),
    "perturbed by a hook": ("perturbed, 0", "{h: decoy}", "perturbed"),
}


def _check(probe: Path) -> str:
    """With no history, and a guest of its own."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TWINRUN_HOME"] = folder
        return twinrun.check(probe, captures=Path(folder, "captures")).verdict


def main(checks: int) -> None:
    os.environ["TWINRUN_CACHE"] = str(folders.cache())
    print("| Program | Truth | Verdicts |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor() as pool:
        source, probe = Path(name, "main.c"), Path(name, "probe.yaml")
        source.write_text(SOURCE)
        program = compile_c([source], Path(name, "program"), flags=["-rdynamic", "-fPIC", "-pie"])
        for label, (arguments, hooks, truth) in CASES.items():
            probe.write_text(f"command: [{program}, {arguments}]\nhooks: {hooks}")
            verdicts = Counter(pool.map(_check, [probe] * checks)).most_common()
            print(
                f"| {label} | `{truth}` | {', '.join(f'{count} `{each}`' for each, count in verdicts)} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
