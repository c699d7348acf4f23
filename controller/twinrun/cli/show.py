import sys
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from twinrun.cli import common
from twinrun.cli.commands import Layouts, until_closed
from twinrun.cli.common import print_table, say
from twinrun.wording import count, short

if TYPE_CHECKING:
    from twinrun.captures.capture import Capture
    from twinrun.captures.events import Event

_EVENTS = 50
_LAST_WORDS = 600


def show(
    capture: common.SomeCapture = None,
    hook: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this hook's events.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help=f"The most events. Default: {_EVENTS}, or all with --jsonl."),
    ] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each event as a line of JSON.")] = False,
    layouts: Layouts = None,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Show a capture, decoded. If its commands do not account for its saves, the exit status is 1."""
    from twinrun.captures.events import events
    from twinrun.captures.faults import faults
    from twinrun.captures.opening import opened
    from twinrun.plugins import combined, games
    from twinrun.structures.walk_settings import walk_settings

    run = opened(common.chosen(capture, captures), layouts)
    if jsonl:
        from twinrun.captures.events import readers
        from twinrun.captures.log import EventLog
        from twinrun.exports.rows import json_lines

        with until_closed():
            sys.stdout.buffer.writelines(json_lines(readers(EventLog(run), hook), limit=limit))
        return
    most = _EVENTS if limit is None else limit
    listed = list(islice(events(run, hook), most))
    if json:
        from_games = combined([game.show_keys(run, hook or (), most) for game in games()])
        decoded = {
            "faults": faults(run),
            "calls": run.calls,
            "walks": walk_settings(run),
            "events": [event.as_json() for event in listed],
        }
        common.print_json(from_games.added_to({**run.manifest, **decoded}))
    else:
        from twinrun.views.terminal import print_sections

        from_games = combined([game.show_sections(run, hook or (), most) for game in games()])
        print_summary(run)
        if listed:
            say()
            process = ["process"] if listed[0].shows_process else []
            print_table(["seq", *process, "thread", "hook", "caller", "fields"], _rows(run, listed))
        if rest := sum(calls for name, calls in run.calls.items() if not hook or name in hook) - len(listed):
            say(f"... and {rest:,} more: use --limit or --jsonl.")
        if from_games.sections:
            say()
            print_sections(from_games.sections)
    raise typer.Exit(from_games.exit_status)


def _rows(capture: "Capture", events: list["Event"]) -> list[list[object]]:
    from twinrun.captures.familiar import familiar_names
    from twinrun.captures.log import EventLog
    from twinrun.generators.calls import hooks_of
    from twinrun.structures.spelling import spelled

    log, generated = EventLog(capture), hooks_of(capture)
    familiar = familiar_names(log)

    def row(event: "Event") -> list[object]:
        recorded = log.hooks[event.hook].fields
        # A generator's hook records `returned` only so that its calls have an end.
        hidden = ("observed", "used", "pinned", "caller", *["returned"] * (event.hook in generated))
        fields = {
            name: familiar(value) if isinstance(value, str) and recorded[name]["type"] == "ptr" else value
            for name, value in event.fields.items()
            if name not in hidden
        }
        text = "  ".join(
            f"{name}={short(spelled(value) if isinstance(value, dict) else value)}"
            for name, value in fields.items()
        )
        pinned = (
            f"  (pinned; observed {short(event.fields['observed'])})" if event.fields.get("pinned") else ""
        )
        process = [event.process] if event.shows_process else []
        return [event.seq, *process, event.thread, event.hook, familiar(event.caller), text + pinned]

    return list(map(row, events))


def print_summary(capture: "Capture") -> None:
    from twinrun.captures.faults import faults
    from twinrun.captures.notes import Notes
    from twinrun.captures.unhooked import unhooked
    from twinrun.structures.walk_settings import settings_text

    request, run = capture.request, capture.run
    say(capture.folder, "bold")
    say(
        f"{request.probe.name}, {capture.arm} arm, on {request.guest} ({run['system']}): "
        f"{run['ending']['detail']}, {run['seconds']:.2f} s"
    )
    for name, source in request.pin_sources.items():
        say(f"Pinned: {name}, with values from {source}", "yellow")
    if capture.calls:
        say("Calls: " + ", ".join(f"{name} {calls:,}" for name, calls in capture.calls.items()))
    if walks := settings_text(capture):
        say(f"Walks: {walks}")
    for sentence in unhooked(capture):
        say(sentence, "yellow")
    for name, digest in capture.outputs.items():
        say(f"{digest['sha256'][:16]}  {name} ({count(digest['size'], 'byte')})")
    for name, shape in (capture.shapes or {}).items():
        say(f"{'':16}  {name} ({shape})")
    found = faults(capture)
    for fault in found:
        say(f"inconclusive: {fault}", "bold yellow")
    if run["ending"]["how"] == "crashed":
        notes = Notes(capture)
        for note in notes.of("exception")[-1:]:
            space = notes.space_in(note.get("process", notes.first_process))
            say(f"Last exception: {note['type']} at {space.name(int(note['address'], 16))}")
    if found:
        print_last_words(capture)


def print_last_words(capture: "Capture") -> None:
    """The end of what a failed program wrote to standard error, which usually says why."""
    for name in ("private/stderr", "outputs/stderr"):
        if capture.file_problem(name):
            continue
        path = capture.file(name)
        if size := path.stat().st_size:
            with path.open("rb") as file:
                file.seek(max(size - _LAST_WORDS, 0))
                say(f"Its standard error ends:\n{file.read().decode(errors='replace').strip()}", "dim")
