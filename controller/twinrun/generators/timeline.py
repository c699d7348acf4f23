"""A generator's draws and regions as NumPy columns, one stretch of time after another.

A log can hold hundreds of millions of calls, so the ledger works on whole columns, and on one stretch at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from twinrun.algorithms.protocol import ResultForm
from twinrun.arrays import Flags, Indices, Rows, ranks
from twinrun.captures.address_space import AddressSpace
from twinrun.captures.columns import of_pointers
from twinrun.captures.log import LINK, SEQ, Calls, EventLog, HookLog, threads_of, was_left, was_read_as_left
from twinrun.captures.merged_calls import windows
from twinrun.generators.calls import LAST_SEQ, Generator, GeneratorFunction, field_numbers
from twinrun.generators.names import ObjectNames
from twinrun.probe.generators.field_names import AFTER

NEVER = LAST_SEQ + 2
"""The `end` of a call that did not return."""
CALLS_AT_ONCE = 1 << 14
ENTRY, EXIT = 0, 1


@dataclass(frozen=True)
class CallColumns:
    """Calls of draws and regions, with one element of each column for each call."""

    seq: Indices
    end: Indices
    """How many calls had been entered when it returned, or `NEVER`."""
    was_left: Flags
    """Whether it ended without returning, as by an exception."""
    thread: Indices
    function: Indices
    """An index into `Timeline.functions`."""
    site: Indices
    """An index into `Timeline.sites`."""
    bound: Rows
    has_bound: Flags
    result: Rows
    """What a draw returned, or 0 if that was not recorded."""
    has_result: Flags

    # These four have two rows, `ENTRY` and `EXIT`. Flattened, they are indexed by moment.
    account: Indices
    """The number of the call's object, or `ObjectNames.unreadable`."""
    counter: Indices
    state: Rows
    """Those two rows for each part of the state."""
    readable: Flags
    """Whether all of the reading could be read."""

    # These three are the call's running totals, which the ledger adds to while the call is open.
    words: Indices
    unexplained: Indices
    """How many of a region's words no hooked draw took."""
    exact: Flags

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Return the calls of all the parts, one part after another."""
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts], axis=-1) for name in names))

    def take(self, indices: Indices) -> Self:
        """Return a copy of the calls with these indices."""
        return type(self)(*(getattr(self, field.name).take(indices, axis=-1) for field in fields(self)))


def entry_time(seq: Indices) -> Indices:
    """Put entries on one clock with exits. An entry has an odd time."""
    return 2 * seq + 1


def exit_time(end: Indices) -> Indices:
    """Put exits on one clock with entries. An exit comes just before the entry of the call numbered `end`."""
    return 2 * end


class Stretch:
    """The calls that were open during one stretch of time, and their moments.

    A *moment* is the entry or the exit of a call. Of n calls, moment i is the entry of call i, and moment n + i is
    its exit. A call that reaches past an end of the stretch has both moments all the same, but not both are `present`.
    """

    def __init__(self, calls: CallColumns, carried: int, last_seq: int | None) -> None:
        """The first `carried` calls were entered in an earlier stretch.

        The stretch ends with the entry of the call `last_seq`. If that is None, it lasts to the end of the run.
        """
        self.calls = calls
        self.is_last = last_seq is None
        every_call = np.arange(len(self))
        self.returns: Flags = calls.end < NEVER if last_seq is None else calls.end <= last_seq
        """Whether each call returns in this stretch."""
        self.present: Flags = np.concatenate([every_call >= carried, self.returns])
        """Whether each moment lies in this stretch."""
        self.times = np.concatenate([entry_time(calls.seq), exit_time(calls.end)])
        """The time of each moment."""
        # Of calls that return at the same time, the inner one does so first.
        exits = self.exits_of(np.argsort(calls.seq, kind="stable")[::-1])
        moments = np.concatenate([every_call, exits])
        self.order = moments[np.argsort(self.times[moments], kind="stable")]
        """The moments in the order in which they happened."""
        self.rank = ranks(self.order)
        """The position of each moment in that order."""
        self.accounts = calls.account.ravel()
        """The object of each moment."""

    def __len__(self) -> int:
        """Return the number of calls."""
        return len(self.calls.seq)

    def exits_of(self, calls: Indices) -> Indices:
        """Return the moments at which these calls leave. The moment of a call's entry is the call's own index."""
        return len(self) + calls

    def calls_of(self, moments: Indices) -> Indices:
        """Return the calls that these moments belong to."""
        return np.where(self.is_exit(moments), moments - len(self), moments)

    def is_exit(self, moments: Indices) -> Flags:
        return moments >= len(self)

    def lane_times(self, lanes: Indices, moments: Indices) -> Indices:
        """Return new times for these moments, by which each lane has its turn after the whole of the lane before.

        A lane is a thread or an object. With such times, one search finds what is open in each moment's own lane.
        """
        return lanes * len(self.order) + self.rank[moments]


class Timeline:
    """Reads the calls of one generator's draws and regions."""

    def __init__(self, log: EventLog, generator: Generator, names: ObjectNames) -> None:
        self._names, self.notes = names, log.notes
        self.functions = generator.having("draw", "region")
        self.hooks = [log.hook(function.hook) for function in self.functions]
        self.is_draw: Flags = np.array([function.role == "draw" for function in self.functions])
        self.words_per_try: Indices = np.array([function.words or 1 for function in self.functions])
        """How many words one try of each function takes, or 1 where the probe does not say."""
        self.result_forms: Indices = np.array(list(map(_result_form, self.functions, self.hooks)))
        """How each function returns its word."""
        self._part_names = generator.part_names
        self.sites: list[tuple[GeneratorFunction, str]] = []
        """The call sites that have been met so far, each a function and its caller as a disassembler shows it."""
        self._site_numbers: dict[tuple[GeneratorFunction, str], int] = {}

    def site_number(self, function: GeneratorFunction, caller: str) -> int:
        """Return the index of a call site in `sites`, and add the site if it is new."""
        site = (function, caller)
        if site not in self._site_numbers:
            self._site_numbers[site] = len(self.sites)
            self.sites.append(site)
        return self._site_numbers[site]

    def stretches(self) -> Iterator[Stretch]:
        """Yield the stretches in order. Calls that are still open go on into the next, with their running totals."""
        still_open: CallColumns | None = None
        for window in windows(self.hooks, CALLS_AT_ONCE):
            parts = [self._columns(number, calls) for number, calls in window.parts]
            if still_open is not None:
                parts.insert(0, still_open)
            calls = CallColumns.joined(parts)
            last_seq = int(calls.seq.max())
            yield Stretch(calls, carried=len(calls.seq) - len(window), last_seq=last_seq)
            still_open = calls.take(np.flatnonzero(calls.end > last_seq))
        if still_open is not None:
            yield Stretch(still_open, carried=len(still_open.seq), last_seq=None)

    def _columns(self, number: int, calls: Calls) -> CallColumns:
        """Turn rows of the log into columns. They are calls of the function with this number."""
        function, hook = self.functions[number], self.hooks[number]
        count = len(calls.entries)
        # A damaged log may hold any numbers, so they are brought into range, and no call ends before it begins.
        seq = np.minimum(calls.entries[:, SEQ], LAST_SEQ).view(np.int64)
        end = np.maximum(np.minimum(calls.exits[:, SEQ], LAST_SEQ).view(np.int64), seq + 1)
        threads = threads_of(calls.entries)
        callers = of_pointers(calls.entries[:, LINK], threads, self.notes, AddressSpace.disassembled)
        sites = np.array([self.site_number(function, caller) for caller in callers.values])

        # A draw with no `object` works on the one at address 0. A region with no `object` has none.
        address, has_address = _field(hook, calls, "object", readable_if_absent=function.role == "draw")
        account_at_entry = self._names.numbers(address, threads, has_address, seq)
        account_at_exit = account_at_entry
        if function.role == "region":
            # The object may have been seeded anew within the region, which opens another account.
            account_at_exit = self._names.numbers(address, threads, has_address, end - 1)

        readings: dict[str, Rows] = {}
        readable = np.ones((2, count), bool)
        for name in ("counter", *self._part_names):
            at_entry, readable_at_entry = _field(hook, calls, name, readable_if_absent=True)
            at_exit, readable_at_exit = _field(hook, calls, name + AFTER, readable_if_absent=True)
            readings[name] = np.array([at_entry, at_exit])
            readable[ENTRY] &= readable_at_entry
            readable[EXIT] &= readable_at_exit

        bound, has_bound = _field(hook, calls, "bound", readable_if_absent=False)
        result, has_result = _field(hook, calls, "result", readable_if_absent=False)
        return CallColumns(
            seq=seq,
            end=np.where(calls.exit_rows < 0, NEVER, end),
            was_left=was_left(calls.exits),
            thread=threads.view(np.int64),
            function=np.full(count, number),
            site=sites[callers.codes],
            bound=bound,
            has_bound=has_bound,
            result=np.where(has_result, result, np.uint64(0)),
            has_result=has_result,
            account=np.array([account_at_entry, account_at_exit]),
            counter=readings["counter"].view(np.int64),
            state=np.array([readings[name] for name in self._part_names]),
            readable=readable,
            words=np.zeros(count, np.int64),
            unexplained=np.zeros(count, np.int64),
            exact=np.ones(count, bool),
        )


def _result_form(function: GeneratorFunction, hook: HookLog) -> ResultForm:
    """A draw that always takes one word and has no bound is taken to return that word."""
    if function.words != 1 or "bound" in hook.fields or "result" not in hook.fields:
        return ResultForm.NONE
    kind = hook.fields["result"]["type"]
    if kind == "f64":
        return ResultForm.FRACTION
    return ResultForm.SIGNED if kind == "i32" else ResultForm.UNSIGNED


def _field(hook: HookLog, calls: Calls, name: str, *, readable_if_absent: bool) -> tuple[Rows, Flags]:
    """Return the bits of a field in each call, and in which calls it could be read. A field that the hook lacks is 0."""
    if (column := hook.entries.column(name)) is not None:
        values, readable = field_numbers(hook.entries.fields[column], column, calls.entries)
        return values.view(np.uint64), readable
    if hook.exits and (column := hook.exits.column(name)) is not None:
        values, readable = field_numbers(hook.exits.fields[column], column, calls.exits)
        readable |= was_read_as_left(calls.exits, column)
        return values.view(np.uint64), readable & (calls.exit_rows >= 0)
    count = len(calls.entries)
    return np.zeros(count, np.uint64), np.full(count, readable_if_absent)
