"""Turns batches of commands, and the check of their counter, into the sections that `show` prints."""

from twinrun.captures.values import Record
from twinrun.sots.batches import CommandBatch, TurnCommand, player_of
from twinrun.sots.counter import CounterCheck
from twinrun.structures.spelling import WalkSpeller
from twinrun.views.section import Block, Section, TableColumn, Text, TextTable
from twinrun.wording import count, short

_COLUMNS = [TableColumn(heading) for heading in ("player", "applied", "step", "layout", "fields")]
_LONGEST = 600


def command_sections(batches: list[CommandBatch], counter: CounterCheck | None) -> list[Section]:
    speller = WalkSpeller(
        ((command.step,), command.fields) for batch in batches for command in batch.commands
    )
    sections = [_batch_section(batch, speller) for batch in batches]
    if counter:
        sections.append(Section([Text(str(counter), strong=True)]))
    return sections


def _batch_section(batch: CommandBatch, speller: WalkSpeller) -> Section:
    summary = f"(seq {batch.seq}): {count(len(batch.commands), 'command')}"
    parts: list[Block] = []
    if batch.load_time:
        parts.append(Text(f"Load-time batch, which a replay leaves out {summary}", "faint"))
    else:
        parts.append(Text(f"Turn batch {summary}", strong=True))
    if batch.gap:
        parts.append(Text(f"It is {batch.gap.reason}: blocks are missing.", "unsure", strong=True))
    rows = [row for position in range(len(batch.blocks)) for row in _block_rows(batch, position, speller)]
    parts.append(TextTable(_COLUMNS, rows))
    if batch.unused_slots:
        slots = ", ".join(map(str, batch.unused_slots))
        parts.append(Text(f"Unused slots, whose contents are garbage: {slots}", "faint"))
    return Section(parts)


def _block_rows(batch: CommandBatch, position: int, speller: WalkSpeller) -> list[list[str]]:
    """Return a row for each command of one player, and one more if it has none or has bytes with no name."""
    block = batch.blocks[position]
    rows = [
        _command_row(number, command, speller)
        for number, command in enumerate(batch.commands, 1)
        if command.block == position
    ]
    # What a gate carries may have no name yet, and these bytes are where to look for it.
    unnamed = _unnamed_bytes(block, speller)
    if unnamed or not rows:
        step = "" if rows else "(none)"
        rows.append([str(player_of(block)), "", step, block.layout, unnamed])
    return rows


def _command_row(number: int, command: TurnCommand, speller: WalkSpeller) -> list[str]:
    step = command.step if command.index is None else f"{command.step}[{command.index}]"
    fields = command.fields
    layout = fields.layout if isinstance(fields, Record) else ""
    if isinstance(fields, dict):
        text = speller.spell_fields((command.step,), fields) or "set"
    else:
        text = speller.spell((command.step,), fields)
    return [str(command.player), str(number), step, layout, short(text, _LONGEST)]


def _unnamed_bytes(block: Record, speller: WalkSpeller) -> str:
    """Spell the stretches of a block that no layout names, except those that are all zero."""
    stretches = {offset: data for offset, data in block.get("unnamed", {}).items() if any(data)}
    return short(speller.spell_fields((), stretches), _LONGEST)
