"""Times commands and API calls for the cells of the tables that commands.py prints."""

import math
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from timing import TWINRUN, command_seconds, seconds

from twinrun.standin.build import compile_c

Action = Callable[[], object]
PROGRAMS = Path(__file__).resolve().with_name("programs")
_QUICK = 0.5
"""Whatever takes fewer seconds is timed twice, and the lesser counts."""
_SLOW = math.inf if "--full" in sys.argv else 4
"""Where a command takes longer, start-up is a tenth of it at most, and timing the API too would double the wait."""


class FeatureRow(NamedTuple):
    """A cell of command_features.py, with the least work that could give its answer."""

    heading: str
    cell: str
    floor_name: str
    floor: Action


def lay(name: str, *macros: str) -> Path:
    """Compile one of the programs into the current folder, beside its probe if it has one."""
    probe = PROGRAMS / f"{name}.yaml"
    if probe.exists():
        shutil.copy(probe, probe.name)
    flags = ["-O0", "-rdynamic", "-fPIC", "-pie", "-lpthread", *(f"-D{macro}" for macro in macros)]
    return compile_c([PROGRAMS / f"{name}.c"], Path(name).resolve(), flags=flags)


def _least(measure: Callable[[], float], after: Action | None) -> str:
    """Return a measurement as a cell. A quick one is taken twice, and the lesser counts."""

    def once() -> float:
        taken = measure()
        if after:
            after()
        return taken

    least = once()
    if least < _QUICK:
        least = min(least, once())
    return f"{least:.2f}"


def call(action: Action, status: int = 0, *, after: Action | None = None) -> str:
    """Time an API call. An iterator is read to its end, and a result that has an exit status must have this one."""

    def whole() -> None:
        if isinstance(result := action(), Iterator):
            deque(result, 0)
        elif (found := getattr(result, "exit_status", status)) != status:
            raise RuntimeError(f"{action} gave the exit status {found}")

    return _least(partial(seconds, whole), after)


def both(
    words: Sequence[object], action: Action | None = None, status: int = 0, *, after: Action | None = None
) -> str:
    """Time a command with its start-up, and its API call in a Python that has done its imports.

    `after` tidies up, and is not timed.
    """
    command = _least(partial(command_seconds, TWINRUN, *words, status=status), after)
    cell = command
    if action and float(command) < _SLOW:
        cell += f" / {call(action, status, after=after)}"
    elif action:
        cell += " / -"
    print(cell, *(getattr(word, "name", word) for word in words), file=sys.stderr)
    return cell


def markdown(columns: Mapping[str, Mapping[str, str]]) -> str:
    """Return a table. Each column maps the headings of the rows to its cells."""
    headings = dict.fromkeys(heading for column in columns.values() for heading in column)
    lines = [_line(["Seconds", *columns]), "|" + "---|" * (1 + len(columns))]
    for heading in headings:
        lines.append(_line([heading, *(column.get(heading, "") for column in columns.values())]))
    return "\n".join(lines)


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
