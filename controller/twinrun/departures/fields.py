"""Compares the fields of events with those of the lines that they are paired with."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from twinrun.arrays import Indices
from twinrun.captures.equality import Storage
from twinrun.captures.upper_halves import is_upper_name, upper_name
from twinrun.captures.values import Gap, Pointer
from twinrun.compare.shared import CALLER
from twinrun.departures.original import OBJECT, POSITION, WORDS, Draws, Original, whole_numbers
from twinrun.departures.trace import NOT_GIVEN, Trace
from twinrun.departures.values import ValueComparer, plainly_equal
from twinrun.formats.base import Difference
from twinrun.generators.calls import declared
from twinrun.generators.names import ObjectNames
from twinrun.generators.position import UNKNOWN_POSITION
from twinrun.probe.generators.field_names import is_guess
from twinrun.structures.elements import WalkPath

_UNCOUNTED = Gap("the ledger cannot count it")


class UnequalField(NamedTuple):
    """The first of some pairs in which a field differs."""

    pair: int
    """Its position among those pairs."""
    name: str
    at_exit: bool
    """Whether the field is read when the call returns."""
    differences: Iterator[Difference]


def names_objects(column: list[Any]) -> bool:
    """Return whether a column of `object` has the ledger's names, and not addresses."""
    first = next(value for value in column if value is not NOT_GIVEN)
    return isinstance(first, str) and not first.startswith("0x") and "+0x" not in first


class FieldComparer:
    """Compares each field that a trace gives, in the lines that give it."""

    def __init__(self, original: Original, trace: Trace) -> None:
        self._original, self._trace = original, trace
        self.values = ValueComparer()
        self._seeded: dict[int, list[str]] = {}
        """For the hook of each seed function whose lines name their objects, the name in each call."""
        for generator in declared(original.log.source):
            for function in generator.having("seed"):
                hook = original.hook_names.index(function.hook)
                if OBJECT in trace.columns[hook] and names_objects(trace.columns[hook][OBJECT]):
                    names = ObjectNames(original.log, generator)
                    listed = [*names.listed, "(unreadable)"]
                    self._seeded[hook] = [listed[number] for number in names.of(names.seedings)]

    def unequal(self, hook: int, events: Indices, lines: Indices) -> Iterator[UnequalField]:
        """Yield the first difference in each field. The events and the lines are of one hook, and pair up."""
        is_draw = self._original.draws_of(hook) is not None
        for name in self._trace.columns[hook]:
            if is_upper_name(name) or (is_draw and is_guess(name)):
                continue
            for batch in self._original.batches(hook, name, events):
                if found := self._first_in_batch(hook, name, events[batch], lines[batch]):
                    yield found._replace(pair=batch.start + found.pair)
                    break

    def _first_in_batch(self, hook: int, name: str, events: Indices, lines: Indices) -> UnequalField | None:
        reader = self._original.readers[hook]
        field = reader.field(name) if name in reader.sources else None
        storage = Storage.of_type(field["type"]) if field else Storage.TYPED
        recorded, given = self._recorded(hook, name, events), self._given(hook, name, lines)
        if plainly_equal(recorded, given, storage):
            return None
        is_pointer = name == CALLER or (field and field["type"] == "ptr" and not self._is_name(hook, name))
        at_exit = reader.sources[name][0] is reader.hook.exits if field else name == WORDS
        for pair, (value, other) in enumerate(zip(recorded, given, strict=True)):
            if other is NOT_GIVEN or (type(value) is type(other) in (int, str) and value == other):
                continue
            row = self._original.rows[events[pair]]
            place = WalkPath(f"events/{reader.hook.name}[{row}]/{name}", f"{reader.hook.name}.{name}")
            if field and field["kind"] == "walk":
                found = self.values.walk_differences(value, other, place)
            else:
                typed = Pointer(value) if is_pointer and isinstance(value, str) else value
                found = self.values.differences(typed, other, place, storage)
            if first := next(found, None):
                return UnequalField(pair, name, at_exit, chain([first], found))
        return None

    def _is_name(self, hook: int, name: str) -> bool:
        """Return whether this is `object`, and the trace gives it as the ledger names it."""
        if name != OBJECT:
            return False
        is_draw = self._original.draws_of(hook) is not None
        return hook in self._seeded or (is_draw and names_objects(self._trace.columns[hook][OBJECT]))

    def _given(self, hook: int, name: str, lines: Indices) -> list[Any]:
        columns, rows = self._trace.columns[hook], self._trace.rows[lines].tolist()
        values = list(map(columns[name].__getitem__, rows))
        if upper_name(name) in columns:
            return whole_numbers(name, values, map(columns[upper_name(name)].__getitem__, rows))
        return values

    def _recorded(self, hook: int, name: str, events: Indices) -> list[Any]:
        if name == OBJECT and hook in self._seeded:
            return [self._seeded[hook][row] for row in self._original.rows[events].tolist()]
        is_recorded = name == CALLER or name in self._original.readers[hook].names
        if (draws := self._original.draws_of(hook)) and (self._is_name(hook, name) or not is_recorded):
            return _from_the_ledger(draws, name, self._original.seq[events])
        return self._original.values(hook, name, events)


def _from_the_ledger(draws: Draws, name: str, seqs: Indices) -> list[Any]:
    """Return the `object`, `position` or `words` of the draws with these `seq`."""
    if not len(draws.seq):
        return [_UNCOUNTED] * len(seqs)
    at = np.searchsorted(draws.seq, seqs).clip(max=len(draws.seq) - 1)
    start, stop, is_known = draws.start[at], draws.stop[at], draws.seq[at] == seqs
    if name == OBJECT:
        values = np.array([stream.name for stream in draws.streams], object)[draws.objects[at]]
    elif name == POSITION:
        values, is_known = start.astype(object), is_known & (start != UNKNOWN_POSITION)
    else:
        values, is_known = (
            (stop - start).astype(object),
            is_known & (np.minimum(start, stop) != UNKNOWN_POSITION),
        )
    values[~is_known] = _UNCOUNTED
    return list(values)
