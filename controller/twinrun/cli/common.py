"""Options and printing that the verbs share."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinrun.errors import UsageError
from twinrun.wording import plain

if TYPE_CHECKING:
    from rich.console import Console

STATUS_STYLES = {0: "bold green", 1: "bold red", 3: "bold yellow"}

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file, even if it may hold your own work.")]
Captures = Annotated[Path, typer.Option("--captures", metavar="DIR", help="The capture store.")]
GuestName = Annotated[str, typer.Option("--guest", metavar="NAME", help="Where the program runs.")]
GuestNames = Annotated[
    list[str] | None,
    typer.Option("--guest", metavar="NAME", help="A guest or a tag; repeat it for several. Default: local."),
]
ProbeFile = Annotated[Path, typer.Argument(metavar="PROBE", help="A probe's YAML file.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A variable of the probe.")
]
Seeds = Annotated[
    list[str] | None,
    typer.Option("--seeds", metavar="[HOOK:]VALUES", help="A pin's values: 32=0xe70a4703,496=… or 0x1,0x2,…"),
]
PinFrom = Annotated[
    Path | None, typer.Option("--pin-from", metavar="CAPTURE", help="Pin to the values that this run had.")
]
SomeCapture = Annotated[
    Path | None, typer.Argument(metavar="[CAPTURE]", help="A capture's folder. Default: the store's newest.")
]
STORE = Path("captures")


def chosen(capture: Path | None, captures: Path) -> Path:
    from twinrun.captures.store import Store

    if capture is None:
        capture = Store(captures).newest().folder
        say(f"The newest capture is {capture}", stderr=True)
    return capture


def is_piped(output: Path | None, *, json: bool) -> bool:
    """Return whether a command's file is `-`, which means standard output."""
    if output != Path("-"):
        return False
    if json:
        raise UsageError("--json and the file `-` both want standard output.", "Leave one out.")
    return True


def beside_output(piped: bool) -> AbstractContextManager[object]:
    """While standard output carries a command's file, what the command says goes to standard error."""
    return redirect_stdout(sys.stderr) if piped else nullcontext()


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 200
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: object = "", style: str | None = None, *, stderr: bool = False) -> None:
    console(stderr=stderr).print(plain(text), style=style, soft_wrap=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.table import Table
    from rich.text import Text

    table, screen = Table(box=None, pad_edge=False), console()
    for heading in headings:
        table.add_column(plain(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    for line in screen.render_lines(table, pad=False):
        text = Text.assemble(*((part.text, part.style or "") for part in line))
        text.rstrip()  # A table pads its last column.
        screen.print(text, soft_wrap=True)


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, default=str))


def variables(settings: list[str] | None) -> dict[str, str]:
    pairs = [setting.partition("=") for setting in settings or []]
    for name, sign, _ in pairs:
        if not sign:
            raise UsageError(f"--set {name} has no value.", f"Write --set {name}=VALUE.")
    return {name: value for name, _, value in pairs}


@contextmanager
def live_progress() -> Iterator[Callable[[str], None]]:
    """One line on standard error that keeps changing. In a log, a line for each run."""
    if sys.stderr.isatty():
        from rich.text import Text

        with console(stderr=True).status("") as status:
            yield lambda text: status.update(Text(plain(text)))
        return
    last = ""

    def log(text: str) -> None:
        nonlocal last
        if not (last and text.startswith(f"{last}:")):
            last = text
            print(plain(text), file=sys.stderr)

    yield log
