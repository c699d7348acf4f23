"""The arguments of `twinrun show`."""

import sys
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.views.console import print_json, until_closed

_EVENTS = 50


def show(
    capture: common.SomeCapture = None,
    hook: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this hook's events.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help=f"The most events. Default: {_EVENTS}, or all with --jsonl."),
    ] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each event as a line of JSON.")] = False,
    layouts: common.Layouts = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Show a capture's outputs and recorded calls.

    If its turn commands do not account for its saves, the exit status is 1.
    """
    from twinrun.captures.opening import opened
    from twinrun.views import show as view

    run = opened(common.chosen(capture, captures), layouts)
    if jsonl:
        from twinrun.captures.events import readers
        from twinrun.captures.log import EventLog
        from twinrun.exports.rows import json_lines

        with until_closed():
            sys.stdout.buffer.writelines(json_lines(readers(EventLog(run), hook), limit=limit))
        return
    most = _EVENTS if limit is None else limit
    if json:
        shown = view.for_json(run, hook, most)
        print_json(shown.keys)
    else:
        shown = view.for_terminal(run, hook, most)
        common.print_sections(shown.sections)
    raise typer.Exit(shown.exit_status)
