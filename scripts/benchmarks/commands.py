"""Times the commands on small and large inputs, by command line, API and SSH: `uv run scripts/benchmarks/commands.py`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from loopback import loopback_guest

import twinrun
from twinrun import folders
from twinrun.standin.build import compile_c

HOOKS, THREADS, CALLS, STORED = 100, 8, 1_000_000, 10_000
SOURCE = (
    "".join(f"int f{n}(int x) {{ return x + {n}; }}\n" for n in range(HOOKS))
    + f"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
int (*all[])(int) = {{ {", ".join(f"f{n}" for n in range(HOOKS))} }};
int hooks, calls;
void *work(void *_) {{ for (int i = 0; i < calls; i++) all[i % hooks](i); return 0; }}
int main(int argc, char **argv) {{
  pthread_t threads[{THREADS}];
  int count = atoi(argv[2]), size = atoi(argv[4]);
  hooks = atoi(argv[1]), calls = atoi(argv[3]) / count;
  for (int i = 0; i < count; i++) pthread_create(threads + i, 0, work, 0);
  for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
  return fwrite(calloc(size, 1), 1, size, stdout) == 0;
}}"""
)
CASES = {
    "Small": (1, 1, 10, 10),
    "100 hooks, 1M calls": (HOOKS, 1, CALLS, 10),
    "8 threads, 1M calls": (1, THREADS, CALLS, 10),
    "100 MB output": (1, 1, 10, 100_000_000),
    "10,000 stored": (1, 1, 10, 10),
}


def _seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def _cli(*words: object) -> None:
    subprocess.run(
        [sys.executable, "-m", "twinrun", *map(str, words)],
        check=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def _fill(store: Path, capture: Path) -> None:
    """With runs of other probes, as a lab's store mostly has."""
    for number in range(STORED):
        shutil.copytree(capture, store / f"20200101-000000.000-other-{number:08x}", copy_function=os.link)


def _case(probe: Path, store: Path, guest: str, crowded: bool) -> dict[str, float]:
    a, b = (twinrun.run(probe, captures=store, guest=where).capture.folder for where in ("local", guest))
    if crowded:
        _fill(store, a)
    into = ("--captures", store)
    actions: dict[str, Callable[[], object]] = {
        "`run`": partial(_cli, "run", probe, *into),
        "`run`, API": partial(twinrun.run, probe, captures=store),
        "`run`, SSH": partial(_cli, "run", probe, *into, "--guest", guest),
        "`check`": partial(_cli, "check", probe, *into),
        "`check`, API": partial(twinrun.check, probe, captures=store),
        "`check`, SSH": partial(_cli, "check", probe, *into, "--guest", guest),
        "`show`": partial(_cli, "show", a),
        "`diff`": partial(_cli, "diff", a, b),
        "`diff`, API": partial(twinrun.diff, a, b),
        "`verify`": partial(_cli, "verify", a),
        "`export` to JSON Lines": partial(_cli, "export", a, "--format", "jsonl"),
        "`report`": partial(_cli, "report", *into),
        "`runs`": partial(_cli, "runs", *into),
    }
    return {name: _seconds(action) for name, action in actions.items()}


def main() -> None:
    os.environ["TWINRUN_CACHE"] = str(folders.cache())
    columns = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["TWINRUN_HOME"] = name
        source, probe = folder / "main.c", folder / "probe.yaml"
        source.write_text(SOURCE)
        program = compile_c([source], folder / "program", flags=["-rdynamic", "-fPIC", "-pie", "-lpthread"])
        with loopback_guest() as guest:
            for label, sizes in CASES.items():
                hooks = ", ".join(f"f{n}: {{at: f{n}, fields: {{x: arg0, y: ret}}}}" for n in range(sizes[0]))
                probe.write_text(f"command: [{program}, {', '.join(map(str, sizes))}]\nhooks: {{{hooks}}}")
                with tempfile.TemporaryDirectory() as store:
                    columns.append(_case(probe, Path(store), guest, "stored" in label))
    print(f"| Seconds | {' | '.join(CASES)} |\n|{'---|' * (len(CASES) + 1)}")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(f'{column[row]:.2f}' for column in columns)} |")


if __name__ == "__main__":
    main()
