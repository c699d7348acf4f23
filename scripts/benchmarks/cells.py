"""The cells and tables of commands.py."""

import math
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from timing import TWINRUN, command_seconds, seconds

from twinrun.standin.build import compile_c

Action = Callable[[], object]
PROGRAMS = Path(__file__).resolve().with_name("programs")
_QUICK = 0.5
"""Whatever takes fewer seconds is timed twice, and the lesser counts."""
_SLOW = math.inf if "--full" in sys.argv else 4
"""Where a command takes longer, start-up is a tenth of it at most, and timing the API too would double the wait."""


def lay(name: str) -> Path:
    """Compiles one of the programs into the current folder, beside its probe if it has one."""
    for probe in PROGRAMS.glob(f"{name}.yaml"):
        shutil.copy(probe, probe.name)
    flags = ["-O0", "-rdynamic", "-fPIC", "-pie", "-lpthread"]
    return compile_c([PROGRAMS / f"{name}.c"], Path(name).resolve(), flags=flags)


def _least(measure: Callable[[], float], after: Action | None) -> str:
    found: list[float] = []
    while not found or (len(found) == 1 and found[0] < _QUICK):
        found.append(measure())
        if after:
            after()
    return f"{min(found):.2f}"


def call(action: Action, status: int = 0, *, after: Action | None = None) -> str:
    """An iterator is read to its end. A result that has an exit status must have this one."""

    def whole() -> None:
        if isinstance(result := action(), Iterator):
            deque(result, 0)
        elif (found := getattr(result, "exit_status", status)) != status:
            raise RuntimeError(f"{action} gave the exit status {found}")

    return _least(partial(seconds, whole), after)


def both(
    words: Sequence[object], action: Action | None = None, status: int = 0, *, after: Action | None = None
) -> str:
    """The command line with its start-up, and the API call in a Python that has done its imports.

    `after` tidies up, and is not timed.
    """
    command = _least(partial(command_seconds, TWINRUN, *words, status=status), after)
    cell = command
    if action:
        cell += f" / {call(action, status, after=after) if float(command) < _SLOW else '-'}"
    print(cell, *(getattr(word, "name", word) for word in words), file=sys.stderr)
    return cell


def markdown(columns: Mapping[str, Mapping[str, str]]) -> str:
    """Each column has its cells by the row's heading."""
    rows = dict.fromkeys(row for column in columns.values() for row in column)
    lines = [
        ["Seconds", *columns],
        *([row, *(each.get(row, "") for each in columns.values())] for row in rows),
    ]
    heading, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([heading, "|" + "---|" * len(lines[0]), *body])
