"""Compares one hook's calls in two threads: the first with the first, the second with the second, and so on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Flags, Indices, Rows
from twinrun.captures.log import FLAGS, PINNED, SEQ
from twinrun.compare.distances import largest_distance
from twinrun.compare.shared import is_own
from twinrun.compare.sides import Batch, ComparableColumn, Side

_NEVER = 1 << 62
"""The time of the exit of a call that never returned."""


class SeveralThreadsError(Exception):
    """A run that was taken to have one thread has more."""


@dataclass(frozen=True)
class Lane:
    """The calls of one thread of one run."""

    side: Side
    thread: int | None = None
    """The thread's number, or None if the whole run is taken to have only one."""
    start: int = 0
    """The calls before this `seq` are known to be equal."""
    _threads_seen: set[int] = field(default_factory=set, init=False)

    def batches(self, hook: str) -> Iterator[Batch]:
        """Yield the lane's calls of a hook. Raise SeveralThreadsError if it was wrongly taken for the whole run."""
        for batch in self.side.batches(hook, self.thread, self.start):
            if self.thread is None:
                threads = batch.threads
                self._threads_seen.update((int(threads.min()), int(threads.max())))
                if len(self._threads_seen) > 1:
                    raise SeveralThreadsError
            yield batch


@dataclass(frozen=True)
class Spot:
    """The entry or the exit of one call in one run."""

    hook: str
    row: int
    seq: int
    thread: int
    time: int
    """A number that orders entries and exits. An exit has twice the `seq` of its row, and an entry one more."""


class SpotPair(NamedTuple):
    """A call in a, and its counterpart in b."""

    a: Spot
    b: Spot


@dataclass
class FieldTally:
    """How one field compared, over all pairs of calls."""

    exact: int = 0
    gaps: int = 0
    """The pairs in which both lack the value, or the same part of it."""
    differing: int = 0
    pinned: int = 0
    """How many of `differing` were pinned in a."""
    largest: float | None = None
    """The largest difference, if the field is a number."""
    first: SpotPair | None = None
    """Where the field first differs."""


@dataclass
class HookTally:
    """How one hook's calls compared in a pair of lanes."""

    fields: dict[str, FieldTally]
    calls_in_a: int = 0
    calls_in_b: int = 0
    apart: int | None = None
    """The first `seq` at which the two do not number this hook's calls alike."""

    @property
    def paired(self) -> int:
        return min(self.calls_in_a, self.calls_in_b)

    @property
    def unpaired(self) -> int:
        return abs(self.calls_in_a - self.calls_in_b)


def compare_hook(lanes: tuple[Lane, Lane], hook: str, names: list[str]) -> HookTally:
    """Compare the named fields of a hook in two lanes, call by call."""
    left, right = lanes
    tally = HookTally({name: FieldTally() for name in names})
    for a, b in _in_step(left.batches(hook), right.batches(hook)):
        tally.calls_in_a += len(a or ())
        tally.calls_in_b += len(b or ())
        if tally.apart is None:
            tally.apart = _first_seq_apart(a, b)
        if a and b:
            for name in names:
                _compare_field(tally.fields[name], hook, name, (left.side, right.side), a, b)
    return tally


def _in_step(left: Iterator[Batch], right: Iterator[Batch]) -> Iterator[tuple[Batch | None, Batch | None]]:
    """Yield pairs of batches of equal length, and then what one side has beyond the other, paired with None."""
    a, b = next(left, None), next(right, None)
    while a and b:
        count = min(len(a), len(b))
        yield a[:count], b[:count]
        a = a[count:] or next(left, None)
        b = b[count:] or next(right, None)
    while a or b:
        yield a, b
        a, b = next(left, None), next(right, None)


def _first_seq_apart(a: Batch | None, b: Batch | None) -> int | None:
    """Return the first `seq` that only one of two batches has, or None if they have the same."""
    if not a or not b:
        return min(int(batch.seqs[0]) for batch in (a, b) if batch)
    unequal = np.flatnonzero(a.seqs != b.seqs)
    if not len(unequal):
        return None
    return min(int(a.seqs[unequal[0]]), int(b.seqs[unequal[0]]))


def _compare_field(
    tally: FieldTally, hook: str, name: str, sides: tuple[Side, Side], a: Batch, b: Batch
) -> None:
    """Add to a field's tally how it compares in two batches of equal length."""
    left, right = sides
    unequal, whole = _compare_columns(left.column(hook, name, a), right.column(hook, name, b))
    differing = np.flatnonzero(unequal)
    gaps = 0 if whole is None else int(np.count_nonzero(~whole & ~unequal))
    tally.gaps += gaps
    tally.exact += len(unequal) - len(differing) - gaps
    if not len(differing):
        return
    tally.differing += len(differing)
    flags = (a.entries[:, FLAGS] | a.exits[:, FLAGS])[differing]
    tally.pinned += int(np.count_nonzero(flags & np.uint64(PINNED)))
    at_exit = False, False
    if not is_own(left.log.hooks[hook], name):
        ours, theirs = left.recorded(hook, name, a), right.recorded(hook, name, b)
        at_exit = ours.at_exit, theirs.at_exit
        distance = largest_distance(ours, theirs, differing if whole is None else differing[whole[differing]])
        if distance is not None:
            tally.largest = max(distance, tally.largest or 0)
    # A later batch can still have an earlier difference: an outer call is entered first, but returns last.
    if tally.first is None or 2 * int(a.seqs[0]) < tally.first.a.time:
        first = _first_difference(hook, a, b, differing, at_exit)
        if tally.first is None or first.a.time <= tally.first.a.time:
            tally.first = first


def _compare_columns(a: ComparableColumn, b: ComparableColumn) -> tuple[Flags, Flags | None]:
    """Return in which calls the two differ, and in which both values are whole, or None if all are."""
    unequal = a.values != b.values
    if a.status is None and b.status is None:
        return unequal, None
    ours = np.zeros_like(a.values) if a.status is None else a.status
    theirs = np.zeros_like(b.values) if b.status is None else b.status
    return unequal | (ours != theirs), (ours | theirs) == 0


def _first_difference(
    hook: str, a: Batch, b: Batch, differing: Indices, at_exit: tuple[bool, bool]
) -> SpotPair:
    """Return the differing call whose value was read first in a. Of calls that return together, it is the innermost."""
    our_times = _times(a, differing, at_exit=at_exit[0])
    their_times = _times(b, differing, at_exit=at_exit[1])
    earliest = int(np.flatnonzero(our_times == our_times.min())[-1])
    call = differing[earliest]

    def spot(batch: Batch, times: Rows) -> Spot:
        return Spot(
            hook, int(batch.rows[call]), int(batch.seqs[call]), int(batch.threads[call]), int(times[earliest])
        )

    return SpotPair(spot(a, our_times), spot(b, their_times))


def _times(batch: Batch, calls: Indices, *, at_exit: bool) -> Rows:
    """Return the `Spot.time` of these calls' entries or exits."""
    if not at_exit:
        return 2 * batch.seqs[calls] + 1
    return np.where(batch.exit_rows[calls] < 0, np.uint64(_NEVER), 2 * batch.exits[calls, SEQ])
