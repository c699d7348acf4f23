"""The arguments of `twinrun export`."""

import io
import json as jsonlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from twinrun.cli import common
from twinrun.errors import UsageError
from twinrun.views.console import print_json, say, until_closed


def _format_names() -> list[str]:
    from twinrun.exports.export import format_names

    return format_names()


def export(
    capture: common.SomeCapture = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="json, jsonl, csv, parquet, or a game's own. Default: what the suffix of --output names, or json.",
            autocompletion=_format_names,
        ),
    ] = None,
    template: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A Jinja2 template for your own format.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: -, which is standard output."),
    ] = None,
    force: common.Force = False,
    hook: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this hook's events.")] = None,
    layouts: common.Layouts = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Write a capture's seeds, commands or events for another program."""
    from twinrun.exports import export as operation

    if common.is_piped(output, json=json):
        output = None
    elif not output and (format == "parquet" or (json and format in ("jsonl", "csv"))):
        raise UsageError(f"This {format} export needs a file.", "Name one with --output.")
    folder = common.chosen(capture, captures)
    # With --json and no file, the export is held back, to be printed as part of the JSON.
    held = io.BytesIO()
    stream = held if json else sys.stdout.buffer
    with until_closed():
        result = operation.export(
            folder,
            output or stream,
            format=format,
            template=template,
            hooks=hook,
            layouts=layouts,
            force=force,
        )
        if json and not output and result.format == "json":
            print_json(jsonlib.loads(held.getvalue()))
        elif json:
            text = None if output else held.getvalue().decode()
            pinned = result.capture.arm == "pin"
            print_json({"file": output, "text": text, "pinned": pinned, "notes": result.notes})
        for note in result.notes:
            say(note, stderr=True)
        if output:
            say(f"Wrote {output}.", stderr=True)
        raise typer.Exit(result.exit_status)
