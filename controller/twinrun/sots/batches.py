"""Reads the players' turn commands out of a capture.

The game applies a *batch* of *blocks*, one block for each player. A block has *gates*, which are flags that may
carry some fields, and lists. Each gate that is set, and each element of a list, is one command.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.declared import declared_keys
from twinrun.captures.events import Event, read_events, readers
from twinrun.captures.log import EventLog
from twinrun.captures.values import Gap, Record, bare, jsonable
from twinrun.errors import UsageError, suggest
from twinrun.probe.structures.layouts import LayoutKeys, LayoutSpec
from twinrun.sots.schema import CommandsSpec, NamesSpec, SotsKeys

_FIX = "Correct the layouts, and name them with --layouts FILE."


@dataclass(frozen=True)
class TurnCommand:
    """A set gate, or one element of a list."""

    step: str
    """The name of the gate or the list."""
    player: Any
    block: int
    """Its block's position in `CommandBatch.blocks`."""
    index: int | None
    """Its position in its list. It is None for a gate, and for a list that is not `counted`."""
    fields: Any
    counted: bool = True
    """This is false where it stands for a number of commands that is not known."""

    def as_json(self) -> dict[str, Any]:
        layout = self.fields.layout if isinstance(self.fields, Record) else None
        encoded: dict[str, Any] = jsonable({**vars(self), "layout": layout or None})
        return encoded


@dataclass(frozen=True)
class CommandBatch:
    """What one call of the probe's `commands.hook` was handed."""

    hook: str
    seq: int
    load_time: bool
    """Whether it came from loading a save, and so is no turn."""
    blocks: list[Record]
    """The blocks that are in use."""
    unused_slots: list[int]
    commands: list[TurnCommand]
    """The commands of all blocks, in the order in which the game applies them."""
    gap: Gap | None
    """Why there may be more blocks than these."""

    def as_json(self) -> dict[str, Any]:
        return {
            "seq": self.seq,
            "load_time": self.load_time,
            "whole": not self.gap,
            "commands": [command.as_json() for command in self.commands],
            "blocks": jsonable(self.blocks),
            "unused_slots": self.unused_slots,
        }


def player_of(block: Record) -> Any:
    """Return the value of the field that the block's layout has as its `key`."""
    return bare(block[block.key or ""])


def read_batches(capture: Capture) -> Iterator[CommandBatch]:
    """Yield the batches in call order. There are none if the probe declares no `commands`, or the run had no hooks."""
    spec = declared_keys(capture, SotsKeys).commands
    if not spec or not capture.calls:
        return
    log, layouts = EventLog(capture), declared_keys(capture, LayoutKeys).layouts
    hooks = [spec.hook]
    if spec.names and spec.names.hook in log.hooks:
        hooks.append(spec.names.hook)
    name_events: list[Event] = []
    for event in read_events(log, hooks):
        if event.hook == spec.hook:
            yield _batch(event, spec, layouts, name_events)
            name_events = []
        else:
            name_events.append(event)


def last_turn(capture: Capture, spec: CommandsSpec) -> CommandBatch | None:
    """Return the last batch that is a turn, without its recorded names. The turns before it are not decoded."""
    layouts = declared_keys(capture, LayoutKeys).layouts
    (reader,) = readers(EventLog(capture), [spec.hook])
    for row in reversed(range(reader.hook.entries.count)):
        (event,) = reader.events(reader.hook.span(row, row + 1))
        batch = _batch(event, spec, layouts, [])
        if not batch.load_time:
            return batch
    return None


def _batch(
    event: Event, spec: CommandsSpec, layouts: dict[str, LayoutSpec], name_events: list[Event]
) -> CommandBatch:
    """Make a batch of one event. `name_events` are the calls of `names.hook` since the batch before it."""
    slots, gap = _slots(event, spec)
    blocks = [slot for slot in slots if not slot.unused]
    if spec.names:
        _add_names(blocks, spec.names, name_events)
    commands: list[TurnCommand] = []
    for step in spec.order:
        for position, block in enumerate(blocks):
            commands += _commands(block, position, step, layouts[block.layout])
    return CommandBatch(
        hook=event.hook,
        seq=event.seq,
        load_time=len(slots) == spec.load_time_blocks and not gap,
        blocks=blocks,
        unused_slots=[number for number, slot in enumerate(slots) if slot.unused],
        commands=commands,
        gap=gap,
    )


def _slots(event: Event, spec: CommandsSpec) -> tuple[list[Record], Gap | None]:
    """Return the blocks that an event's walk recorded, used or not, and the gap at which the walk broke off."""
    walk = event.fields.get(spec.field)
    if not isinstance(walk, dict | Gap):
        raise UsageError(f"commands.field: {spec.hook} has no walk {spec.field!r}.", _FIX)
    slots = walk["value"] if isinstance(walk, dict) else walk
    gap = None
    if isinstance(slots, Gap):
        gap = slots
        slots = gap.part or []
    if not isinstance(slots, list) or not all(isinstance(slot, Record) and slot.key for slot in slots):
        raise UsageError(f"commands.field: {spec.field} must hold blocks whose layout has a `key`.", _FIX)
    return slots, gap


def _add_names(blocks: list[Record], spec: NamesSpec, name_events: list[Event]) -> None:
    """Give each block that holds an id the name that was recorded for it, as the field `<id's field>_name`.

    An event is tied to a block by the other fields that the two share, or else by the order of the calls.
    """
    with_id = [block for block in blocks if block.get(spec.beside) is not None]
    recorded_fields = name_events[0].fields if name_events else {}
    for number, block in enumerate(with_id):
        shared = [name for name in recorded_fields if name in block and name != spec.field]
        fitting = []
        if shared:
            fitting = [event for event in name_events if _agrees(event, block, shared)]
        elif len(name_events) == len(with_id):
            fitting = [name_events[number]]
        name: object = Gap("not recorded")
        if fitting:
            name = {
                "recorded": fitting[-1].fields.get(spec.field),
                "matched_by": ", ".join(shared) or "call order",
            }
        block[f"{spec.beside}_name"] = name


def _agrees(event: Event, block: Record, names: list[str]) -> bool:
    return all(event.fields[name] == bare(block[name]) for name in names)


def _commands(block: Record, position: int, step: str, layout: LayoutSpec) -> Iterator[TurnCommand]:
    """Yield the commands in one gate or list of a block."""
    if step not in block:
        raise UsageError(f"commands.order: a block has no {step!r}. {suggest(step, list(block))}", _FIX)
    value, player = bare(block[step]), player_of(block)
    if isinstance(value, int):
        if value:
            yield TurnCommand(step, player, position, None, _carried_by(step, block, layout))
        return
    elements = value.part if isinstance(value, Gap) else value
    if isinstance(elements, list):
        for index, element in enumerate(elements):
            yield TurnCommand(step, player, position, index, element)
    if not isinstance(value, list):
        rest = Gap(value.reason) if isinstance(value, Gap) else value
        yield TurnCommand(step, player, position, None, rest, counted=False)


def _carried_by(gate: str, block: Record, layout: LayoutSpec) -> dict[str, Any]:
    """Return the fields whose `when` is this gate, each followed by its recorded name if it has one."""
    carried = {}
    for name, slot in layout.fields.items():
        if slot.when == gate:
            carried[name] = block[name]
            if f"{name}_name" in block:
                carried[f"{name}_name"] = block[f"{name}_name"]
    return carried
