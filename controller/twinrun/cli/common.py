"""The options that several commands share, and how a command hands its result to a view.

Commands import their operation and their view inside their function, so that each loads only its own libraries.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinrun.errors import UsageError
from twinrun.views.console import print_json, say

if TYPE_CHECKING:
    from twinrun.jsonable import Jsonable
    from twinrun.views.section import Section

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file, even if it may hold your own work.")]
Captures = Annotated[
    Path, typer.Option("--captures", metavar="DIR", help="The folder that holds the captures.")
]
GuestName = Annotated[
    str, typer.Option("--guest", metavar="NAME", help="The machine on which the program runs.")
]
GuestNames = Annotated[
    list[str] | None,
    typer.Option(
        "--guest",
        metavar="NAME",
        help="A machine to run on, or a tag. Repeat it for several. Default: local.",
    ),
]
Jobs = Annotated[int, typer.Option("--jobs", metavar="N", help="How many runs this machine takes at once.")]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="A Dask scheduler to run on.")
]
ProbeFile = Annotated[Path, typer.Argument(metavar="PROBE", help="A probe's YAML file.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a variable of the probe.")
]
Seeds = Annotated[
    list[str] | None,
    typer.Option(
        "--seeds",
        metavar="[HOOK:]VALUES",
        help="The values to pin to: in call order as 0x1,0x2 or by key as 32=0x1,496=0x2.",
    ),
]
PinFrom = Annotated[
    Path | None, typer.Option("--pin-from", metavar="CAPTURE", help="Pin to the values that this run had.")
]
SomeCapture = Annotated[
    Path | None,
    typer.Argument(
        metavar="[CAPTURE]", help="A capture's folder, or its name in the store. Default: the store's newest."
    ),
]
Layouts = Annotated[
    Path | None,
    typer.Option(
        "--layouts",
        metavar="FILE",
        help="Read with the layouts of this file or probe, not the capture's own.",
    ),
]
STORE = Path("captures")


def located(named: Path, captures: Path = STORE) -> Path:
    """Return the path, or the store's capture of that name. Messages name a capture without its store.

    A file in the store does not count: `diff` would take an original that is kept there for a result that is missing.
    """
    if not named.exists() and (captures / named).is_dir():
        return captures / named
    return named


def chosen(capture: Path | None, captures: Path) -> Path:
    """Return the capture that was named, or else the store's newest."""
    from twinrun.captures.store import Store

    if capture is not None:
        return located(capture, captures)
    newest = Store(captures).newest().folder
    say(f"The newest capture is {newest}", stderr=True)
    return newest


def is_piped(output: Path | None, *, json: bool) -> bool:
    """Return whether a command's file is `-`, which means standard output."""
    if output != Path("-"):
        return False
    if json:
        raise UsageError("--json and the file `-` both want standard output.", "Leave one out.")
    return True


def variables(settings: list[str] | None, option: str = "--set") -> dict[str, str]:
    """Return the values of `--set`, or of an option like it, by their names."""
    values = {}
    for setting in settings or []:
        name, sign, value = setting.partition("=")
        if not sign:
            raise UsageError(f"{option} {name} has no value.", f"Write {option} {name}=VALUE.")
        values[name] = value
    return values


def present(result: "Jsonable", sections: "Callable[[], Iterable[Section]]", *, json: bool) -> None:
    """Print the result's JSON or its sections. These are made only if they are wanted."""
    if json:
        print_json(result.as_json())
    else:
        print_sections(sections())


def print_sections(sections: "Iterable[Section]") -> None:
    """Print in the terminal. Its renderer is slow to import, so that waits until now."""
    from twinrun.views import terminal

    terminal.print_sections(sections)
