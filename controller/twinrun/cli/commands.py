"""What the verbs that read walks share: an option, and how commands look in the terminal."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinrun.cli.common import print_table, say
from twinrun.wording import count, short

if TYPE_CHECKING:
    from twinrun.captures.batches import Batch, Command

Layouts = Annotated[
    Path | None,
    typer.Option(
        "--layouts",
        metavar="FILE",
        help="Read with the layouts of this file or probe, not the capture's own.",
    ),
]
_LONGEST = 600


@contextmanager
def until_closed() -> Iterator[None]:
    """A reader such as `head` may leave early, which is no error."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def spelled(value: Any) -> str:
    """A walked value on one line. What has an unknown meaning stands after a question mark."""
    from twinrun.captures.values import Gap, Pointer, Unknown

    match value:
        case Unknown():
            return f"?{spelled(value.value)}"
        case Gap():
            return str(value) if value.part is None else f"{spelled(value.part)} {value}"
        case dict():
            return f"{{{_fields(value)}}}"
        case list():
            return f"[{', '.join(map(spelled, value))}]"
        case bytes():
            return f"?<{value.hex(' ', -4)}>"
        case str() | None if not isinstance(value, Pointer):
            return json.dumps(value, ensure_ascii=False)
    return short(value)


def _fields(record: dict[str, Any]) -> str:
    named = {name: value for name, value in record.items() if name != "unnamed"}
    return " ".join(f"{name}={spelled(value)}" for name, value in (named | record.get("unnamed", {})).items())


def _row(number: int, command: "Command") -> list[object]:
    fields = command.fields
    step = command.step + ("" if command.index is None else f"[{command.index}]")
    text = (_fields(fields) or "set") if isinstance(fields, dict) else spelled(fields)
    return [command.player, number, step, getattr(fields, "layout", ""), short(text, _LONGEST)]


def print_batch(batch: "Batch") -> None:
    from twinrun.captures.batches import player_of

    kind = "Load-time batch, which a replay leaves out" if batch.load_time else "Turn batch"
    say(
        f"\n{kind} (seq {batch.seq}): {count(len(batch.commands), 'command')}",
        "dim" if batch.load_time else "bold",
    )
    if batch.gap:
        say(f"It is {batch.gap.reason}: blocks are missing.", "bold yellow")
    rows = []
    for at, block in enumerate(batch.blocks):
        player = player_of(block)
        own = [_row(number, each) for number, each in enumerate(batch.commands, 1) if each.block == at]
        # What a gate carries may have no name yet, and this is where to look for it.
        unnamed = short(
            _fields({at: run for at, run in block.get("unnamed", {}).items() if any(run)}), _LONGEST
        )
        rows += own + [[player, "", "" if own else "(none)", block.layout, unnamed]] * bool(
            unnamed or not own
        )
    if rows:
        print_table(["player", "applied", "step", "layout", "fields"], rows)
    if batch.unused_slots:
        say(f"Unused slots, whose contents are garbage: {', '.join(map(str, batch.unused_slots))}", "dim")
