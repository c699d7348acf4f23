import json as jsonlib
import sys
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from twinrun.cli import common
from twinrun.cli.common import console, say, table
from twinrun.cli.views import count, short

if TYPE_CHECKING:
    from twinrun.captures.capture import Capture
    from twinrun.captures.events import Event

_EVENTS = 50
_LAST_WORDS = 600


def show(
    capture: common.CaptureFolder,
    hook: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this hook's events.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help=f"The most events. Default: {_EVENTS}, or all with --jsonl."),
    ] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each event as a line of JSON.")] = False,
    json: common.Json = False,
) -> None:
    """Show a capture, decoded."""
    import twinrun
    from twinrun.verdicts.faults import faults

    opened = twinrun.open_capture(capture)
    events = islice(twinrun.events(opened, hook), _EVENTS if limit is None and not jsonl else limit)
    if jsonl:
        sys.stdout.writelines(jsonlib.dumps(event.as_json()) + "\n" for event in events)
    elif json:
        listed = [event.as_json() for event in events]
        common.print_json(
            {**opened.manifest, "faults": faults(opened), "calls": opened.calls, "events": listed}
        )
    else:
        print_summary(opened)
        rows = list(map(_row, events))
        if rows:
            say()
            console().print(table(["seq", "thread", "hook", "caller", "fields"], rows))
        if rest := sum(calls for name, calls in opened.calls.items() if not hook or name in hook) - len(rows):
            say(f"... and {rest:,} more: use --limit or --jsonl.")


def _row(event: "Event") -> list[object]:
    fields = {
        name: value
        for name, value in event.fields.items()
        if name not in ("observed", "used", "pinned", "caller")
    }
    text = "  ".join(f"{name}={short(value)}" for name, value in fields.items())
    pinned = f"  (pinned; observed {short(event.fields['observed'])})" if event.fields.get("pinned") else ""
    return [event.seq, event.thread, event.hook, event.caller, text + pinned]


def print_summary(capture: "Capture") -> None:
    from twinrun.captures.notes import Notes
    from twinrun.verdicts.faults import faults

    manifest, run = capture.manifest, capture.run
    say(capture.folder, "bold")
    say(
        f"{manifest['probe']['name']}, {capture.arm} arm, on {manifest['guest']} ({run['system']}): "
        f"{run['ending']['detail']}, {run['seconds']:.2f} s"
    )
    for name, source in (manifest["pins"] or {}).get("sources", {}).items():
        say(f"Pinned: {name}, with values from {source}", "yellow")
    if capture.calls:
        say("Calls: " + ", ".join(f"{name} {calls:,}" for name, calls in capture.calls.items()))
    if manifest["workload"]["attach"] and capture.calls:
        say("The hooks were attached to a running process, so they missed whatever it did before.")
    for name, digest in capture.outputs.items():
        say(f"{digest['sha256'][:16]}  {name} ({count(digest['size'], 'byte')})")
    found = faults(capture)
    for fault in found:
        say(f"inconclusive: {fault}", "bold yellow")
    if run["ending"]["how"] == "crashed":
        notes = Notes(capture)
        for note in notes.of("exception")[-1:]:
            say(f"Last exception: {note['type']} at {notes.name(int(note['address'], 16))}")
    if found:
        print_last_words(capture)


def print_last_words(capture: "Capture") -> None:
    """The end of what a failed program wrote to standard error, which usually says why."""
    for path in (capture.folder / folder / "stderr" for folder in ("private", "outputs")):
        if path.is_file() and (size := path.stat().st_size):
            with path.open("rb") as file:
                file.seek(max(size - _LAST_WORDS, 0))
                say(f"Its standard error ends:\n{file.read().decode(errors='replace').strip()}", "dim")
