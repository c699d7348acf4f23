"""The `twinrun` command."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated, NoReturn

import typer

from twinrun import __version__
from twinrun.cli import guest
from twinrun.cli.help_page import CommandsByTask
from twinrun.errors import GuestError, InternalError, TwinrunError
from twinrun.views.console import print_json, say

_MACHINES = "Run your program where it lives"
TASKS = {
    "Get started": ["demo", "run", "show", "schema"],
    "Make runs agree": ["check", "hunt", "sweep"],
    "Find where runs part": ["trace", "diff", "ledger", "scan"],
    "Match your engine": ["match", "export", "mask"],
    "Keep and share the evidence": ["report", "runs", "verify"],
    _MACHINES: ["doctor", "screenshot"],
}
"""The commands, under the headings and in the order that `--help` gives them."""

app = typer.Typer(
    cls=CommandsByTask, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)
for task, verbs in TASKS.items():
    for verb in verbs:
        app.command(rich_help_panel=task)(getattr(import_module(f"twinrun.cli.{verb}"), verb))
app.add_typer(guest.app, name="guest", cls=CommandsByTask, rich_help_panel=_MACHINES)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"twinrun {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Does a native program do the same thing twice, where do its runs part, and where does your engine leave it?

    A probe is a YAML file that describes a run of the program. A capture is the record of one run. To pin a value,
    such as a seed, is to replace it with a fixed one. An engine is your reimplementation of the program.

    The exit status is 0 if the runs agree or the command succeeded, 1 if they differ or a prediction is false, 2 for
    wrong usage or configuration, and 3 if twinrun cannot tell.
    """


def _fail(error: TwinrunError) -> NoReturn:
    """Print the error without a traceback, and exit with its status."""
    say(f"error: {error.cause}", "bold red", stderr=True)
    say(error.fix, stderr=True)
    if "--json" in sys.argv:
        content: dict[str, object] = {"error": error.cause, "fix": error.fix}
        if error.exit_status == 3:
            content = {"verdict": "inconclusive", "captures": [], **content}
        print_json(content)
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
