"""Finds where two threads first call different hooks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from twinrun.arrays import Rows
from twinrun.captures.log import CHUNK, SEQ, Calls, threads_of
from twinrun.captures.merged_calls import windows
from twinrun.compare.fields import Lane, Spot
from twinrun.compare.sides import NO_THREAD

_THREAD, _HOOK = 1, 2
"""A call is summed up in three words: its `seq`, its thread, and its hook's position among those compared."""


@dataclass(frozen=True)
class Divergence:
    """A place where two runs part. A side is None if its thread makes no further call."""

    a: Spot | None
    b: Spot | None
    fields: tuple[str, ...] = ()
    """The fields that differ. There are none if the two are not calls of one hook."""

    @property
    def time(self) -> int:
        """When the earlier of the two calls was made."""
        return min(spot.time for spot in (self.a, self.b) if spot)


def first_out_of_order(lanes: tuple[Lane, Lane], hooks: list[str], start: int) -> Divergence | None:
    """Return where one lane calls another hook than the other does, or goes on alone. They agree before `start`."""
    left, right = (_summaries(lane, hooks, start) for lane in lanes)
    a, b = next(left, None), next(right, None)
    while a is not None and b is not None:
        count = min(len(a), len(b))
        unequal = np.flatnonzero(a[:count, _HOOK] != b[:count, _HOOK])
        if len(unequal):
            a, b = a[unequal[0] :], b[unequal[0] :]
            break
        a = a[count:] if len(a) > count else next(left, None)
        b = b[count:] if len(b) > count else next(right, None)
    if a is None and b is None:
        return None
    return Divergence(_first_spot(lanes[0], hooks, a), _first_spot(lanes[1], hooks, b))


def _summaries(lane: Lane, hooks: list[str], start: int) -> Iterator[Rows]:
    """Yield the summaries of the lane's calls from `start` on, in the order of `seq`. No array is empty."""
    if lane.thread == NO_THREAD:
        return
    logs = [lane.side.log.hooks[hook] for hook in hooks]
    for window in windows(logs, CHUNK, max(start, lane.start)):
        rows = window.merged([_summed_up(calls, number) for number, calls in window.parts])
        if lane.thread is not None:
            rows = rows[rows[:, _THREAD] == lane.thread]
        if len(rows):
            yield rows


def _summed_up(calls: Calls, hook_number: int) -> Rows:
    hook_numbers = np.full(len(calls.entries), hook_number, np.uint64)
    return np.column_stack([calls.entries[:, SEQ], threads_of(calls.entries), hook_numbers])


def _first_spot(lane: Lane, hooks: list[str], summaries: Rows | None) -> Spot | None:
    if summaries is None:
        return None
    seq, thread, hook_number = summaries[0].tolist()
    hook = hooks[hook_number]
    return Spot(hook, lane.side.log.hooks[hook].entries.first_row(seq), seq, thread, 2 * seq + 1)
