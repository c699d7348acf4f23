"""A capture's generators, and their recorded calls as plain numbers."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinrun.captures.capture import Capture
from twinrun.captures.log import FIELDS, FLAGS, LINK, PINNED, SEQ, THREAD, EventLog, HookLog, Rows, status
from twinrun.probe.generator_fields import hook_name
from twinrun.runner.job import Field

Role = Literal["seed", "draw", "owner", "region"]
LAST_SEQ = (1 << 44) - 4
"""No sound log comes near it. It leaves room for other numbers beside a `seq` in one word."""
_SPAN = 2048


@dataclass(frozen=True)
class Function:
    role: Role
    name: str
    hook: str
    words: int | None = None


@dataclass(frozen=True)
class Generator:
    """A declaration, as the manifest has it."""

    name: str
    is_mt19937: bool
    direction: int
    """1 if its counter rises with each word, -1 if it falls, and 0 if none is known."""
    state: int | None
    word_size: int
    """The bytes in which each word of its state is kept."""
    objects: tuple[str, ...]
    functions: tuple[Function, ...]

    def having(self, *roles: Role) -> list[Function]:
        return [function for function in self.functions if function.role in roles]


def declared(capture: Capture) -> list[Generator]:
    """Empty for a bare run."""
    found = capture.manifest["probe"].get("declares", {}).get("generators", {})
    return [_generator(name, spec) for name, spec in found.items()] if capture.calls else []


def hooks_of(capture: Capture) -> set[str]:
    """Those that its generators stand for."""
    return {function.hook for generator in declared(capture) for function in generator.functions}


def _generator(name: str, spec: dict[str, Any]) -> Generator:
    functions = [
        *([Function("seed", "seed", hook_name(name, "seed"))] if "seed" in spec else []),
        *(
            Function("draw", key, hook_name(name, key), draw.get("words"))
            for key, draw in spec["draws"].items()
        ),
        *(Function("owner", key, hook_name(name, key)) for key in spec.get("owners", ())),
        *(Function("region", key, key) for key in spec.get("regions", ())),
    ]
    direction = 1 if isinstance(spec.get("index"), int) else -1 if "left" in spec else 0
    objects = tuple(spec.get("objects", ()))
    return Generator(
        name,
        "algorithm" in spec,
        direction,
        spec.get("state"),
        spec.get("word_size", 4),
        objects,
        tuple(functions),
    )


class Call(NamedTuple):
    seq: int
    end: int | None
    """How many calls had been entered when it returned, if it did."""
    thread: int
    caller: int
    function: Function
    values: dict[str, int | None]
    """None for what could not be read. A call that never returned lacks its exit's fields."""
    exit_row: int
    pinned: bool

    @property
    def address(self) -> int | None:
        """Of its object. The functions of a generator that has no objects share one."""
        return self.values.get("object", 0 if self.function.role in ("seed", "draw") else None)

    def contains(self, other: "Call") -> bool:
        inside = self.seq < other.seq and (self.end is None or other.seq < self.end)
        return inside and self.thread == other.thread


def numbers(field: Field, index: int, rows: Rows) -> tuple[NDArray[Any], NDArray[np.bool]]:
    """A field of some rows in 64 bits, signed if its type is, and where it could be read."""
    values = rows[:, FIELDS + index]
    if field["type"] in ("i8", "i16", "i32", "i64"):
        values = values.astype(f"i{field['size']}").astype(np.int64)
    return values, status(rows, index) == 0


def _values(fields: list[Field], rows: Rows) -> Iterator[dict[str, int | None]]:
    columns = {}
    for index, field in enumerate(fields):
        values, read = numbers(field, index, rows)
        columns[field["name"]] = np.where(read, values.astype(object), np.array(None)).tolist()
    each_row = zip(*columns.values(), strict=True) if columns else [()] * len(rows)
    return (dict(zip(columns, row, strict=True)) for row in each_row)


def _calls(log: HookLog, function: Function, seq: int) -> Iterator[Call]:
    for calls in log.calls(_SPAN, seq):
        entries, exits = calls.entries, calls.exits
        for head, tail, exit_row, before, after in zip(
            entries[:, :FIELDS].tolist(),
            exits[:, :FIELDS].tolist(),
            calls.exit_rows.tolist(),
            _values(log.entries.fields, entries),
            _values(log.exits.fields if log.exits else [], exits),
            strict=True,
        ):
            end, values = (tail[SEQ], before | after) if exit_row >= 0 else (None, before)
            pinned = bool((head[FLAGS] | tail[FLAGS]) & PINNED)
            yield Call(head[SEQ], end, head[FLAGS] & THREAD, head[LINK], function, values, exit_row, pinned)


def read_calls(log: EventLog, functions: list[Function], seq: int = 0) -> Iterator[Call]:
    """From `seq` on, in the order in which they were entered."""
    return heapq.merge(
        *(_calls(log.hook(each.hook), each, seq) for each in functions), key=lambda call: call.seq
    )
