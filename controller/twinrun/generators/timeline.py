"""A generator's draws and regions as columns, a stretch of time after another."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from twinrun.captures.columns import repeating
from twinrun.captures.log import LINK, SEQ, Calls, EventLog, HookLog, Indices, Rows, threads_of
from twinrun.captures.windows import windows
from twinrun.generators.calls import LAST_SEQ, Function, Generator, numbers
from twinrun.generators.names import Names
from twinrun.probe.generator_fields import AFTER

Flags = NDArray[np.bool]
NEVER = LAST_SEQ + 2
"""The `end` of a call that did not return."""
CALLS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class CallColumns:
    seq: Indices
    end: Indices
    thread: Indices
    function: Indices
    """In `Timeline.functions`."""
    site: Indices
    """In `Timeline.sites`."""
    bound: Rows
    bounded: Flags
    result: Rows
    """0 if there is none."""
    # These have a row for the entries and one for the exits.
    owner: Indices
    """The object's number, or `Names.nobody`."""
    counter: Indices
    mark: Rows
    far: Rows
    readable: Flags
    # These are the bookkeeper's running totals.
    words: Indices
    unexplained: Indices
    exact: Flags

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            *(np.concatenate([getattr(part, each.name) for part in parts], -1) for each in fields(cls))
        )

    def take(self, at: Indices) -> Self:
        return type(self)(*(getattr(self, each.name).take(at, -1) for each in fields(self)))


class Stretch:
    """Some calls, and their moments: of n calls, moment i is the entry of call i and moment n + i its exit.

    A call that is open at either end of the stretch has both moments all the same, but only one is `present`.
    """

    def __init__(self, calls: CallColumns, carried: int, until: int) -> None:
        """The first `carried` calls were entered earlier. Exits count if they come before the call `until`."""
        count = len(calls.seq)
        self.calls, self.is_last = calls, until == NEVER - 1
        self.times = np.concatenate([2 * calls.seq + 1, 2 * calls.end])
        self.present = np.concatenate([np.arange(count) >= carried, calls.end <= until])
        # Of calls that return together, the inner one does so first.
        inner_first = count + np.argsort(calls.seq, kind="stable")[::-1]
        moments = np.concatenate([np.arange(count), inner_first])
        self.order = moments[np.argsort(self.times[moments], kind="stable")]
        self.rank = ranks(self.order)

    def __len__(self) -> int:
        return len(self.calls.seq)

    def in_lane(self, lanes: Indices, moments: Indices) -> Indices:
        """A time for each moment, such that those of one lane, say a thread, lie together and in order."""
        return lanes * len(self.order) + self.rank[moments]


def ranks(order: Indices) -> Indices:
    found = np.empty_like(order)
    found[order] = np.arange(len(order))
    return found


class Timeline:
    def __init__(self, log: EventLog, generator: Generator, names: Names) -> None:
        self._names = names
        self.functions = generator.having("draw", "region")
        self.hooks = [log.hook(each.hook) for each in self.functions]
        self.sites: list[tuple[Function, int]] = []
        """Each function with each of its callers."""
        self._numbers: dict[tuple[Function, int], int] = {}

    def site(self, function: Function, caller: int) -> int:
        if (function, caller) not in self._numbers:
            self._numbers[function, caller] = len(self.sites)
            self.sites.append((function, caller))
        return self._numbers[function, caller]

    def stretches(self) -> Iterator[Stretch]:
        """The calls that are still open go on into the next stretch, with their running totals."""
        carried: list[CallColumns] = []
        for window in windows(self.hooks, CALLS_AT_ONCE):
            calls = CallColumns.joined([*carried, *(self._columns(*part) for part in window.parts)])
            until = int(calls.seq.max())
            yield Stretch(calls, len(calls.seq) - len(window), until)
            carried = [calls.take(np.flatnonzero(calls.end > until))]
        for calls in carried:
            yield Stretch(calls, len(calls.seq), NEVER - 1)

    def _columns(self, number: int, calls: Calls) -> CallColumns:
        function, hook, count = self.functions[number], self.hooks[number], len(calls.entries)
        seq = np.minimum(calls.entries[:, SEQ], LAST_SEQ).view(np.int64)
        end = np.maximum(np.minimum(calls.exits[:, SEQ], LAST_SEQ).view(np.int64), seq + 1)
        sites = repeating(calls.entries[:, LINK], lambda caller: self.site(function, caller))
        address, addressed = _field(hook, calls, "object", whole=function.role == "draw")
        owner = self._names.numbers(address, addressed, seq)
        # A region may seed its object anew.
        later = self._names.numbers(address, addressed, end - 1) if function.role == "region" else owner
        bound, bounded = _field(hook, calls, "bound", whole=False)
        result, returned = _field(hook, calls, "result", whole=False)
        readings: dict[str, Any] = {}
        readable = np.ones((2, count), bool)
        for name in ("counter", "mark", "far"):
            values, whole = zip(
                *(_field(hook, calls, name + side, whole=True) for side in ("", AFTER)), strict=True
            )
            readings[name] = np.array(values)
            readable &= whole
        return CallColumns(
            seq=seq,
            end=np.where(calls.exit_rows < 0, NEVER, end),
            thread=threads_of(calls.entries).view(np.int64),
            function=np.full(count, number),
            site=np.array(sites.values)[sites.codes],
            bound=bound,
            bounded=bounded,
            result=result * returned,
            owner=np.array([owner, later]),
            counter=readings["counter"].view(np.int64),
            mark=readings["mark"],
            far=readings["far"],
            readable=readable,
            words=np.zeros(count, np.int64),
            unexplained=np.zeros(count, np.int64),
            exact=np.ones(count, bool),
        )


def _field(hook: HookLog, calls: Calls, name: str, *, whole: bool) -> tuple[Rows, Flags]:
    """Its bits, and where they could be read. One that the probe does not record is 0, and `whole` or not."""
    for table, rows in ((hook.entries, calls.entries), (hook.exits, calls.exits)):
        if table and (column := table.column(name)) is not None:
            values, read = numbers(table.fields[column], column, rows)
            return values.view(np.uint64), read if table is hook.entries else read & (calls.exit_rows >= 0)
    return np.zeros(len(calls.entries), np.uint64), np.full(len(calls.entries), whole)
