"""The original's events in one order, as columns that can be laid beside a trace."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from twinrun.arrays import Flags, Indices, Streaks
from twinrun.captures.events import HookReader
from twinrun.captures.log import CHUNK, SEQ, EventLog, threads_of
from twinrun.captures.upper_halves import made_whole, upper_name
from twinrun.compare.shared import CALLER
from twinrun.errors import UsageError
from twinrun.generators.calls import LAST_SEQ, Generator, declared
from twinrun.generators.stream import Stream, streams

MAX_EVENTS = 30_000_000
OBJECT, POSITION, WORDS = "object", "position", "words"
"""What a draw's line may say of its generator: the object's name, the words before the draw, and those that it took."""
_BUFFERS_AT_ONCE = 256


def comparable_fields(log: EventLog) -> dict[str, list[str]]:
    """Return the keys that a trace may give for each hook."""
    draws = {function.hook for generator in declared(log.source) for function in generator.having("draw")}
    fields = {}
    for name, hook in log.hooks.items():
        keys = [CALLER, *HookReader(log, hook).names]
        keys += [upper_name(field) for field, spec in hook.fields.items() if spec.get("untyped")]
        if name in draws:
            keys += [OBJECT, POSITION, WORDS]
        fields[name] = list(dict.fromkeys(keys))
    return fields


class Draws(NamedTuple):
    """The recorded draws on all objects of one generator, in the order of `seq`."""

    generator: Generator
    hooks: list[int]
    streams: list[Stream]
    seq: Indices
    objects: Indices
    """Each draw's position in `streams`."""
    start: Indices
    stop: Indices
    nested: Indices
    """1 for a draw that another hooked draw made, and otherwise 0."""


class Original:
    """The events of some hooks, in the order in which the calls were entered. An event is known by its index.

    A hook is known by its position among all hooks of the log, as in a trace.
    """

    def __init__(self, log: EventLog, hooks: Iterable[int]) -> None:
        self.log = log
        self.hook_names = list(log.hooks)
        self.readers = {hook: HookReader(log, log.hooks[self.hook_names[hook]]) for hook in hooks}
        if sum(reader.hook.entries.count for reader in self.readers.values()) > MAX_EVENTS:
            raise UsageError(
                f"{log.source.name} has over {MAX_EVENTS:,} events to compare with a trace.",
                "Compare fewer hooks, or record a shorter run.",
            )
        regions = [region.hook for generator in declared(log.source) for region in generator.having("region")]
        self.regions = [hook for hook in self.readers if self.hook_names[hook] in regions]
        """Those of the hooks that are regions of a generator."""
        self._threads: set[int] = set()
        self._caller_numbers: dict[str, int] = {}
        parts = [part for hook in self.readers for part in self._columns(hook)]
        table = np.concatenate([np.zeros((5, 0), np.int64), *parts], axis=1)
        self.seq: Indices
        self.end: Indices
        """How many calls had been entered when each returned. A call whose return is not recorded ends at once."""
        self.hooks: Indices
        self.rows: Indices
        self.callers: Indices
        """Each event's position in `caller_names`."""
        self.seq, self.end, self.hooks, self.rows, self.callers = table[
            :, np.argsort(table[0], kind="stable")
        ]
        self.caller_names = list(self._caller_numbers)
        self.has_several_threads = len(self._threads) > 1

    def _columns(self, hook: int) -> Iterator[Indices]:
        reader = self.readers[hook]
        for calls in reader.hook.calls():
            seq = calls.entries[:, SEQ].astype(np.int64)
            end = np.maximum(calls.exits[:, SEQ].astype(np.int64), seq + 1)
            if reader.hook.exits:
                end[calls.exit_rows < 0] = LAST_SEQ
            threads = threads_of(calls.entries)
            self._threads.update((int(threads.min()), int(threads.max())))
            callers = reader.column(calls, CALLER)
            numbers = [
                self._caller_numbers.setdefault(name, len(self._caller_numbers)) for name in callers.values
            ]
            rows = calls.start + np.arange(len(seq))
            yield np.array([seq, end, np.full(len(seq), hook), rows, np.array(numbers)[callers.codes]])

    @cached_property
    def draws(self) -> list[Draws]:
        """The draws of each generator that has a draw function among these hooks."""
        found = []
        for generator in declared(self.log.source):
            hooks = [self.hook_names.index(function.hook) for function in generator.having("draw")]
            if any(hook in self.readers for hook in hooks):
                found.append(_draws(generator, hooks, streams(self.log, generator)))
        return found

    def draws_of(self, hook: int) -> Draws | None:
        """Return the draws of the generator of which this hook is a draw function, if it is one."""
        return next((draws for draws in self.draws if hook in draws.hooks), None)

    def inside_another(self, events: Indices) -> Flags:
        """Return for each of these events whether it was entered while an earlier one of them was open."""
        open_until = np.maximum.accumulate(self.end[events])
        return self.seq[events] < np.append(0, open_until[:-1])[: len(events)]

    def batches(self, hook: int, name: str, events: Indices) -> Iterator[slice]:
        """Cut some events of one hook into parts whose values of a field can be read together."""
        reader = self.readers[hook]
        is_buffer = name in reader.sources and reader.field(name)["ring"] is not None
        streaks = Streaks(self.rows[events] // (_BUFFERS_AT_ONCE if is_buffer else CHUNK))
        return map(slice, streaks.first.tolist(), (streaks.last + 1).tolist())

    def values(self, hook: int, name: str, events: Indices) -> list[Any]:
        """Return a field's values in one batch of events. A number has all its 64 bits."""
        reader, rows = self.readers[hook], self.rows[events]
        calls = reader.hook.span(int(rows[0]), int(rows[-1]) + 1)
        values = list(reader.column(calls, name))
        if upper_name(name) in reader.sources:
            values = whole_numbers(name, values, reader.column(calls, upper_name(name)))
        if len(values) == len(rows):
            return values
        return list(map(values.__getitem__, (rows - rows[0]).tolist()))


def whole_numbers(name: str, lower: Iterable[Any], upper: Iterable[Any]) -> list[Any]:
    """Join the values of a field that has no type with their upper halves."""
    return [
        made_whole({name: low, upper_name(name): high})[name] if high and type(low) is int else low
        for low, high in zip(lower, upper, strict=True)
    ]


def _draws(generator: Generator, hooks: list[int], found: list[Stream]) -> Draws:
    parts = [
        np.array(
            [stream.seq, np.full(len(stream.seq), number), stream.start, stream.stop, stream.nested], np.int64
        )
        for number, stream in enumerate(found)
    ]
    table = np.concatenate([np.zeros((5, 0), np.int64), *parts], axis=1)
    return Draws(generator, hooks, found, *table[:, np.argsort(table[0], kind="stable")])
