"""Writes to standard output and standard error. Rich is imported only when something is printed."""

import json
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING

from twinrun.progress import GuestStatus, Notice, Progress
from twinrun.wording import plain

if TYPE_CHECKING:
    from rich.console import Console

_LOG_WIDTH = 200


def console(*, stderr: bool = False) -> "Console":
    """Return a console that takes no text for markup."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _LOG_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: object = "", style: str | None = None, *, stderr: bool = False) -> None:
    """Print the text without breaking its lines, and with its control characters made harmless."""
    console(stderr=stderr).print(plain(text), style=style, soft_wrap=True)


def print_json(value: Mapping[str, object]) -> None:
    print(json.dumps(value, default=str))


def beside_output(piped: bool) -> AbstractContextManager[object]:
    """Send what the command says to standard error if `piped`, because standard output then carries a file."""
    return redirect_stdout(sys.stderr) if piped else nullcontext()


@contextmanager
def until_closed() -> Iterator[None]:
    """Stop quietly when the reader of standard output leaves early, as `head` does."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def live_progress() -> Iterator[Progress]:
    """Show progress on standard error: as lines that keep changing or, in a log, as a line for each step."""
    if sys.stderr.isatty():
        with _changing_lines() as show:
            yield show
        return
    last = ""

    def log(text: str) -> None:
        nonlocal last
        is_detail_of_last = bool(last) and text.startswith(f"{last}:")
        if not is_detail_of_last and not isinstance(text, GuestStatus):
            last = text
            print(plain(text), file=sys.stderr)

    yield log


@contextmanager
def _changing_lines() -> Iterator[Progress]:
    """Show the command's latest message, and below it a line for each guest. A notice stays above them."""
    from rich.text import Text

    headline = ""
    guests: dict[str, str] = {}
    showing = threading.Lock()
    terminal = console(stderr=True)
    with terminal.status("") as status:

        def show(text: str) -> None:
            nonlocal headline
            with showing:
                if isinstance(text, Notice):
                    terminal.print(plain(text))
                elif isinstance(text, GuestStatus):
                    guests[text.guest] = text
                else:
                    headline = text
                lines = [headline, *(f"  {guests[name]}" for name in sorted(guests))]
                status.update(Text(plain("\n".join(lines))))

        yield show
