"""Looks for signs that a program failed for want of a terminal."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_COMPLAINT = re.compile(rb"\b(terminal|a tty|no tty|stty|tcgetattr|inappropriate ioctl)\b|/dev/tty\b", re.I)
_CURSES = re.compile(rb"\0(initscr|newterm)\0")
_TERMINAL_CALLS = re.compile(rb"\0(isatty|tcgetattr|ttyname)\0")
_INTERPRETER = re.compile(r"(sh|[bd]?ash|[kz]sh|busybox|perl|python|ruby|lua|node|php|tclsh)[\d.]*", re.I)
"""These ask about a terminal whatever they run."""
_END_OF_STREAM = 2048
_START_OF_EXECUTABLE = 1 << 22


def sign_of_wanting_terminal(executable: Path, streams: Iterable[Path]) -> str | None:
    """Return what suggests that the program needs a terminal, in words that quote nothing that it printed."""
    if sys.platform == "win32":  # There is none to give.
        return None
    with suppress(OSError):
        printed = b"\n".join(map(_end_of, streams))
        if _COMPLAINT.search(printed):
            return "its last words are about one"
        with executable.open("rb") as file:
            names = file.read(_START_OF_EXECUTABLE)
        if _CURSES.search(names):
            return "it uses curses"
        is_interpreter = _INTERPRETER.fullmatch(executable.name)
        if not printed.strip() and not is_interpreter and _TERMINAL_CALLS.search(names):
            return "it printed nothing, and has code that asks for one"
    return None


def _end_of(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _END_OF_STREAM, 0))
        return file.read()
