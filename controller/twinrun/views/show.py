"""How a capture and its events are shown, with what the games add."""

from collections.abc import Sequence
from itertools import islice

from twinrun.captures.capture import Capture
from twinrun.captures.events import Event, events
from twinrun.captures.familiar import familiar_names, is_return_address
from twinrun.captures.faults import faults
from twinrun.captures.log import EventLog
from twinrun.generators.calls import hooks_of
from twinrun.plugins import Addition, combined, games
from twinrun.structures.spelling import WalkSpeller
from twinrun.structures.walk_settings import walk_settings
from twinrun.views.section import Block, Section, TableColumn, Text, TextTable
from twinrun.views.summary import summary
from twinrun.wording import FieldSpeller

_NOT_LISTED = ("observed", "used", "pinned", "caller")
"""The fields that the table shows in another way, or not at all."""


def for_json(capture: Capture, hooks: list[str] | None, limit: int) -> Addition:
    """Return the keys of `show --json`, with the exit status of the games' checks."""
    listed = [event.as_json() for event in islice(events(capture, hooks), limit)]
    from_games = combined([game.show_keys(capture, hooks or (), limit) for game in games()])
    decoded = {
        "faults": faults(capture),
        "calls": capture.calls,
        "walks": walk_settings(capture),
        "events": listed,
    }
    return Addition(
        keys=from_games.added_to({**capture.manifest, **decoded}), exit_status=from_games.exit_status
    )


def for_terminal(capture: Capture, hooks: list[str] | None, limit: int) -> Addition:
    """Return the sections of `show`, with the exit status of the games' checks."""
    listed = list(islice(events(capture, hooks), limit))
    from_games = combined([game.show_sections(capture, hooks or (), limit) for game in games()])
    blocks: list[Block] = [_event_table(capture, listed)] if listed else []
    total = sum(calls for hook, calls in capture.calls.items() if not hooks or hook in hooks)
    if rest := total - len(listed):
        blocks.append(Text(f"... and {rest:,} more: use --limit or --jsonl."))
    sections = [Section(summary(capture)), Section(blocks), *from_games.sections]
    return Addition(sections=sections, exit_status=from_games.exit_status)


def _pinned_fields(capture: Capture) -> dict[str, str]:
    """Return the field that each hook with a pin replaces."""
    hooks = capture.request.instrument["hooks"] if capture.request.instrument else []
    return {hook["name"]: hook["pin"]["field"] for hook in hooks if hook["pin"]}


def _event_table(capture: Capture, listed: Sequence[Event]) -> TextTable:
    log = EventLog(capture)
    familiar = familiar_names(log)
    generator_hooks = hooks_of(capture)
    pinned = _pinned_fields(capture)
    # What a pin observed is a value of the field that it replaced, and so shares that field's base.
    replaced = [
        (event.hook, {pinned.get(event.hook, "observed"): event.fields["observed"]})
        for event in listed
        if event.fields.get("pinned")
    ]
    speller = FieldSpeller([*((event.hook, event.fields) for event in listed), *replaced])
    walk_speller = WalkSpeller(
        ((event.hook, name), value)
        for event in listed
        for name, value in event.fields.items()
        if isinstance(value, dict)
    )
    rows = []
    for event in listed:
        fields = []
        for name, value in event.fields.items():
            # A generator's hook records `returned` only so that its calls have an end.
            if name in _NOT_LISTED or (name == "returned" and event.hook in generator_hooks):
                continue
            shown = value
            if isinstance(value, dict):
                shown = walk_speller.spell((event.hook, name), value)
            elif isinstance(value, str) and log.hooks[event.hook].fields[name]["type"] == "ptr":
                shown = familiar(value, is_caller=is_return_address(name))
            fields.append(f"{name}={speller.spell(event.hook, name, shown)}")
        if event.fields.get("pinned"):
            observed = speller.spell(event.hook, pinned.get(event.hook, "observed"), event.fields["observed"])
            fields.append(f"(pinned; observed {observed})")
        process = str(event.process) if event.shows_process else ""
        caller = familiar(event.caller, is_caller=True)
        tick = "" if event.tick is None else str(event.tick)
        rows.append([str(event.seq), tick, process, str(event.thread), event.hook, caller, "  ".join(fields)])
    columns = [
        TableColumn("seq"),
        TableColumn("tick", optional=True),
        TableColumn("process", optional=True),
        *map(TableColumn, ("thread", "hook", "caller", "fields")),
    ]
    return TextTable(columns, rows)
