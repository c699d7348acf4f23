"""The `twinrun` command."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated, NoReturn

import typer

from twinrun import __version__
from twinrun.cli import guest
from twinrun.cli.common import print_json, say
from twinrun.errors import GuestError, InternalError, TwinrunError

VERBS = [
    "demo",
    "check",
    "run",
    "show",
    "diff",
    "hunt",
    "sweep",
    "ledger",
    "mask",
    "export",
    "report",
    "runs",
    "verify",
    "doctor",
    "screenshot",
    "scan",
    "schema",
]

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for verb in VERBS:
    app.command()(getattr(import_module(f"twinrun.cli.{verb}"), verb))
app.add_typer(guest.app, name="guest")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"twinrun {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Does a native program do the same thing in two fresh processes, and if not, what must be pinned?

    Exit status: 0 holds, 1 does not hold, 2 wrong usage or configuration, 3 inconclusive.
    """


def _fail(error: TwinrunError) -> NoReturn:
    say(f"error: {error.cause}", "bold red", stderr=True)
    say(error.fix, stderr=True)
    if "--json" in sys.argv:
        verdict = {"verdict": "inconclusive", "captures": []} if error.exit_status == 3 else {}
        print_json({**verdict, "error": error.cause, "fix": error.fix})
    sys.exit(error.exit_status)


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="twinrun")
    except TwinrunError as error:
        _fail(error)
    except OSError as error:
        _fail(
            GuestError(
                f"This machine refused: {error}.", "Check that path, its permissions and the free space."
            )
        )
    except Exception as error:  # Python would exit with 1, which here means that the runs disagree.
        _fail(InternalError.of(error))
