"""The batches of commands in a capture: by player, and in the order in which they are applied."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.events import Event, read_events, readers
from twinrun.captures.layouts import declared
from twinrun.captures.log import EventLog
from twinrun.captures.values import Gap, Record, bare, jsonable
from twinrun.errors import UsageError, suggest
from twinrun.probe.command_schema import CommandsSpec, NamesSpec
from twinrun.probe.layout_schema import LayoutSpec

_FIX = "Correct the layouts, and name them with --layouts FILE."


@dataclass(frozen=True)
class Command:
    """A set gate, or one element of a list."""

    step: str
    player: Any
    block: int
    """Its block's position in `Batch.blocks`."""
    index: int | None
    """Its position in its list. None for a gate, and for a list that is not `counted`."""
    fields: Any
    counted: bool = True
    """False where this stands for a number of commands that is not known."""

    def as_json(self) -> dict[str, Any]:
        layout = self.fields.layout if isinstance(self.fields, Record) else None
        return jsonable({**vars(self), "layout": layout or None})  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Batch:
    hook: str
    seq: int
    load_time: bool
    blocks: list[Record]
    """Those in use."""
    unused_slots: list[int]
    commands: list[Command]
    """In the order in which they are applied."""
    gap: Gap | None
    """Why there may be more blocks than these."""

    def as_json(self) -> dict[str, Any]:
        return {
            "seq": self.seq,
            "load_time": self.load_time,
            "whole": not self.gap,
            "commands": [each.as_json() for each in self.commands],
            "blocks": jsonable(self.blocks),
            "unused_slots": self.unused_slots,
        }


def player_of(block: Record) -> Any:
    return bare(block[block.key or ""])


def read_batches(capture: Capture) -> Iterator[Batch]:
    """There are none if the probe declares no `commands`, or the run had no hooks."""
    keys, log = declared(capture), EventLog(capture)
    spec = keys.commands
    if not spec or not log.hooks:
        return
    names = spec.names if spec.names and spec.names.hook in log.hooks else None
    named: list[Event] = []
    for event in read_events(log, [spec.hook, *([names.hook] if names else [])]):
        if event.hook == spec.hook:
            yield _batch(event, spec, keys.layouts, named)
            named = []
        else:
            named.append(event)


def last_turn(capture: Capture) -> Batch | None:
    """Read from the end, so the turns before it cost nothing. It lacks its recorded names."""
    keys, log = declared(capture), EventLog(capture)
    if not keys.commands or not log.hooks:
        return None
    (reader,) = readers(log, [keys.commands.hook])
    for row in reversed(range(reader.hook.entries.count)):
        batch = _batch(next(reader.events(reader.hook.span(row, row + 1))), keys.commands, keys.layouts, [])
        if not batch.load_time:
            return batch
    return None


def _batch(event: Event, spec: CommandsSpec, layouts: dict[str, LayoutSpec], named: list[Event]) -> Batch:
    walk = event.fields.get(spec.field)
    if not isinstance(walk, dict | Gap):
        raise UsageError(f"commands.field: {spec.hook} has no walk {spec.field!r}.", _FIX)
    value = walk["value"] if isinstance(walk, dict) else walk
    gap, slots = (value, value.part or []) if isinstance(value, Gap) else (None, value)
    if not isinstance(slots, list) or not all(isinstance(slot, Record) and slot.key for slot in slots):
        raise UsageError(f"commands.field: {spec.field} must hold blocks whose layout has a `key`.", _FIX)
    blocks = [slot for slot in slots if not slot.unused]
    if spec.names:
        _add_names(blocks, spec.names, named)
    return Batch(
        hook=event.hook,
        seq=event.seq,
        load_time=len(slots) == spec.load_time_blocks and not gap,
        blocks=blocks,
        unused_slots=[number for number, slot in enumerate(slots) if slot.unused],
        commands=[
            each
            for step in spec.order
            for at, block in enumerate(blocks)
            for each in _commands(block, at, step, layouts[block.layout])
        ],
        gap=gap,
    )


def _add_names(blocks: list[Record], spec: NamesSpec, named: list[Event]) -> None:
    """A name is tied to a block by the other fields that its hook shares with it, or else by the order of calls."""
    wanting = [block for block in blocks if block.get(spec.beside) is not None]
    for number, block in enumerate(wanting):
        shared = [name for name in named[0].fields if name in block and name != spec.field] if named else []
        if shared:
            fitting = [
                each for each in named if all(each.fields[name] == bare(block[name]) for name in shared)
            ]
        else:
            fitting = [named[number]] if len(named) == len(wanting) else []
        block[f"{spec.beside}_name"] = (
            {"recorded": fitting[-1].fields.get(spec.field), "matched_by": ", ".join(shared) or "call order"}
            if fitting
            else Gap("not recorded")
        )


def _commands(block: Record, at: int, step: str, layout: LayoutSpec) -> Iterator[Command]:
    if step not in block:
        raise UsageError(f"commands.order: a block has no {step!r}. {suggest(step, list(block))}", _FIX)
    value, player = bare(block[step]), player_of(block)
    if isinstance(value, int):
        gated = [name for name, slot in layout.fields.items() if slot.when == step]
        if value:
            names = (each for name in gated for each in (name, f"{name}_name") if each in block)
            yield Command(step, player, at, None, {name: block[name] for name in names})
        return
    elements = value.part if isinstance(value, Gap) else value
    if isinstance(elements, list):
        yield from (Command(step, player, at, index, each) for index, each in enumerate(elements))
    if not isinstance(value, list):
        yield Command(
            step, player, at, None, Gap(value.reason) if isinstance(value, Gap) else value, counted=False
        )
