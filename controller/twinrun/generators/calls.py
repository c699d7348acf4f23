"""A capture's generators, and their recorded calls as plain numbers."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinrun.algorithms import algorithm_of
from twinrun.algorithms.protocol import Algorithm
from twinrun.arrays import Flags, Rows
from twinrun.captures.capture import Capture
from twinrun.captures.event_source import EventSource
from twinrun.captures.log import FIELDS, FLAGS, LINK, PINNED, SEQ, THREAD, EventLog, HookLog, status
from twinrun.errors import UsageError
from twinrun.probe.generators.field_names import hook_name
from twinrun.runner.job import Field

FunctionRole = Literal["seed", "draw", "owner", "region"]
LAST_SEQ = (1 << 44) - 4
"""A larger `seq` is cut to this, which leaves room for other numbers in the same word. No sound log comes near it."""
_CALLS_AT_ONCE = 2048


@dataclass(frozen=True)
class GeneratorFunction:
    """One hooked function of a generator."""

    role: FunctionRole
    name: str
    hook: str
    words: int | None = None
    """How many words one try of a draw takes, if the probe says."""


@dataclass(frozen=True)
class Generator:
    """A generator as the capture's probe declared it."""

    name: str
    algorithm: Algorithm
    direction: int
    """1 if its counter rises with each word, -1 if it falls, and 0 if no counter is known."""
    state: int | None
    """The offset of the state in an object."""
    objects: tuple[str, ...]
    """The names of its objects at fixed addresses."""
    functions: tuple[GeneratorFunction, ...]

    @property
    def is_counted(self) -> bool:
        """Whether its readings tell how many words were drawn, so that draws which no hook saw are counted too."""
        return self.direction != 0 or self.algorithm.counts_by != "counter"

    @property
    def part_names(self) -> list[str]:
        """The fields that hold the state in a reading. There is always one, which is 0 if it is not recorded."""
        return [part.name for part in self.algorithm.state_parts] or ["mark"]

    def having(self, *roles: FunctionRole) -> list[GeneratorFunction]:
        """Return its functions that have one of these roles."""
        return [function for function in self.functions if function.role in roles]


def declared(recorded: Capture | EventSource) -> list[Generator]:
    """Return the generators whose calls were recorded. A bare run has none."""
    return [_generator(name, spec) for name, spec in recorded.generators.items()]


def hooks_of(recorded: Capture | EventSource) -> set[str]:
    """Return the names of the hooks that record the generators."""
    return {function.hook for generator in declared(recorded) for function in generator.functions}


def _generator(name: str, spec: dict[str, Any]) -> Generator:
    """Make a generator from its declaration, as a capture records it."""
    functions = []
    if "seed" in spec:
        functions.append(GeneratorFunction("seed", "seed", hook_name(name, "seed")))
    for key in spec.get("resets", ()):
        functions.append(GeneratorFunction("seed", key, hook_name(name, key)))
    for key, draw in spec["draws"].items():
        functions.append(GeneratorFunction("draw", key, hook_name(name, key), draw.get("words")))
    for key in spec.get("owners", ()):
        functions.append(GeneratorFunction("owner", key, hook_name(name, key)))
    for key in spec.get("regions", ()):
        functions.append(GeneratorFunction("region", key, key))

    if isinstance(spec.get("index"), int):
        direction = 1
    elif "left" in spec:
        direction = -1
    else:
        direction = 0
    try:
        algorithm = algorithm_of(spec)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"The capture's generator {name} has an algorithm that cannot be read: {error}.",
            "If a later twinrun took the capture, read it with that one. Otherwise run the probe again.",
        ) from None
    return Generator(
        name=name,
        algorithm=algorithm,
        direction=direction,
        state=spec.get("state"),
        objects=tuple(spec.get("objects", ())),
        functions=tuple(functions),
    )


class GeneratorCall(NamedTuple):
    """One call of one of a generator's functions."""

    seq: int
    end: int | None
    """How many calls had been entered when it returned, or None if it never did."""
    thread: int
    caller: int
    function: GeneratorFunction
    values: dict[str, int | None]
    """Its fields, with None for one that could not be read. A call that never returned lacks those of its exit."""
    exit_row: int
    pinned: bool

    @property
    def address(self) -> int | None:
        """The address of its object. Seed and draw functions that take no object all work on one, at address 0."""
        if self.function.role in ("seed", "draw"):
            return self.values.get("object", 0)
        return self.values.get("object")

    def contains(self, other: "GeneratorCall") -> bool:
        """Return whether the other call was made from within this one."""
        was_open = self.seq < other.seq and (self.end is None or other.seq < self.end)
        return was_open and self.thread == other.thread


def field_numbers(field: Field, index: int, rows: Rows) -> tuple[NDArray[Any], Flags]:
    """Return a field of these rows in 64 bits, signed if its type is, and in which rows it could be read."""
    values = rows[:, FIELDS + index]
    if field["type"] in ("i8", "i16", "i32", "i64"):
        values = values.astype(f"i{field['size']}").astype(np.int64)
    return values, status(rows, index) == 0


def _values_by_row(fields: list[Field], rows: Rows) -> list[dict[str, int | None]]:
    """Return each row's fields by their names."""
    if not fields:
        return [{} for _ in range(len(rows))]
    columns = {}
    for index, field in enumerate(fields):
        values, readable = field_numbers(field, index, rows)
        columns[field["name"]] = np.where(readable, values.astype(object), np.array(None)).tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _calls_of(log: HookLog, function: GeneratorFunction, seq: int) -> Iterator[GeneratorCall]:
    exit_fields = log.exits.fields if log.exits else []
    for calls in log.calls(_CALLS_AT_ONCE, seq):
        for entry, exit_, exit_row, at_entry, at_exit in zip(
            calls.entries[:, :FIELDS].tolist(),
            calls.exits[:, :FIELDS].tolist(),
            calls.exit_rows.tolist(),
            _values_by_row(log.entries.fields, calls.entries),
            _values_by_row(exit_fields, calls.exits),
            strict=True,
        ):
            returned = exit_row >= 0
            yield GeneratorCall(
                seq=entry[SEQ],
                end=exit_[SEQ] if returned else None,
                thread=entry[FLAGS] & THREAD,
                caller=entry[LINK],
                function=function,
                values=at_entry | at_exit if returned else at_entry,
                exit_row=exit_row,
                pinned=bool((entry[FLAGS] | exit_[FLAGS]) & PINNED),
            )


def read_calls(log: EventLog, functions: list[GeneratorFunction], seq: int = 0) -> Iterator[GeneratorCall]:
    """Yield the calls of these functions from `seq` on, in the order in which they were entered."""
    by_function = [_calls_of(log.hook(function.hook), function, seq) for function in functions]
    return heapq.merge(*by_function, key=lambda call: call.seq)
