"""How many run lengths a check and a hunt take on seven guests, and how many runs they take on one.

The guests are sshds on loopback. They share this machine's processors, which real ones would not.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import msgspec
from figures import Figure
from loopback import loopback_guests
from timing import TWINRUN, command_seconds

from twinrun.standin.build import compile_c

GUESTS = 7
WAIT = 6
"""Seconds in each run on seven guests."""
WAIT_ALONE = 1
"""Seconds in each run on one guest. That is long enough for no run to be taken only because it is cheap."""
SOURCE = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
__attribute__((noinline)) unsigned draw(void) { unsigned n; getentropy(&n, sizeof n); return n; }
int main(int argc, char **argv) {
  unsigned n = draw(), outcomes = atoi(argv[1]);
  getppid(), time(0), clock();
  sleep(atoi(argv[2]));
  printf("%u\\n", outcomes ? n % outcomes : n);
  return argc > 3 && printf("%d\\n", getpid()) < 0;
}
"""
PINNED = "hooks: {draw: {at: draw, fields: {n: ret}, pin: n}}\n"


@dataclass(frozen=True)
class Case:
    """A command and its probe. `budget` is in run lengths, and `runs_before` is what one guest took at commit 774b453."""

    name: str
    verb: str
    probe: str
    budget: float
    runs_before: int | None
    repeats: int = 1


CASES = [
    Case(
        "`check` of a program whose runs all differ",
        "check",
        "command: [PROGRAM, 0, WAIT]\n" + PINNED,
        3.5,
        9,
    ),
    Case("`hunt` for two inputs", "hunt", "command: [PROGRAM, 0, WAIT, pid]\n", 10, 33),
    Case(
        "`check` of seven equally likely outcomes, with a control",
        "check",
        "command: [PROGRAM, 7, WAIT]\ncontrol: {command: [PROGRAM, 1, WAIT]}\n" + PINNED,
        4.5,
        runs_before=None,  # It depends on the draws.
        repeats=3,
    ),
]


class _Finding(msgspec.Struct):
    verdict: str
    runs: int | list[object]


def _take(case: Case, program: Path, wait: int, guests: list[str]) -> tuple[float, int]:
    """Return the seconds and the runs that the whole command takes, with an empty store."""
    with tempfile.TemporaryDirectory() as name:
        probe, store = Path(name, "probe.yaml"), Path(name, "captures")
        probe.write_text(case.probe.replace("PROGRAM", str(program)).replace("WAIT", str(wait)))
        options = [word for guest in guests for word in ("--guest", guest)]
        seconds = command_seconds(TWINRUN, case.verb, probe, "--captures", store, *options)
        (path,) = store.glob(f"*.{case.verb}.json")
        finding = msgspec.json.decode(path.read_bytes(), type=_Finding)
    assert finding.verdict == "reproducible-when-pinned"
    return seconds, finding.runs if isinstance(finding.runs, int) else len(finding.runs)


def measure() -> list[Figure]:
    figures = []
    with tempfile.TemporaryDirectory() as name, loopback_guests(GUESTS) as guests:
        source = Path(name, "main.c")
        source.write_text(SOURCE)
        program = compile_c([source], Path(name, "program"), flags=["-rdynamic", "-fPIC", "-pie"])
        _take(CASES[0], program, 0, guests)  # This builds the agent, and sends it to the guests.
        for case in CASES:
            seconds = median(_take(case, program, WAIT, guests)[0] for _ in range(case.repeats))
            figures.append(
                Figure(f"{case.name}, on {GUESTS} guests", seconds, WAIT, "one run's wait", "s", case.budget)
            )
            if case.runs_before:
                _, runs = _take(case, program, WAIT_ALONE, guests[:1])
                figures.append(
                    Figure("Its runs on one guest", runs, case.runs_before, "before rounds", "runs", 1)
                )
    return figures
