"""The calls of several hooks in the order in which they were entered."""

from collections.abc import Iterator

import numpy as np

from twinrun.captures.log import CHUNK, SEQ, Rows, threads_of
from twinrun.captures.merged_calls import windows
from twinrun.compare.fields import Lane, Spot
from twinrun.compare.sides import NO_THREAD, Side


def _calls(lane: Lane, hooks: list[str], start: int) -> Iterator[Rows]:
    """One row for each call of the lane: its `seq`, its thread, and its hook's place in `hooks`."""
    logs = [lane.side.log.hooks[hook] for hook in hooks] if lane.thread != NO_THREAD else []
    for window in windows(logs, CHUNK, max(start, lane.start)):
        rows = window.merged(
            [
                np.column_stack(
                    [
                        calls.entries[:, SEQ],
                        threads_of(calls.entries),
                        np.full(len(calls.entries), code, np.uint64),
                    ]
                )
                for code, calls in window.parts
            ]
        )
        if len(mine := rows if lane.thread is None else rows[rows[:, 1] == lane.thread]):
            yield mine


def first_out_of_order(
    lanes: tuple[Lane, Lane], hooks: list[str], start: int
) -> tuple[Spot | None, Spot | None] | None:
    """Where one lane calls another hook than the other does, or goes on alone. They agree before `start`."""
    left, right = (_calls(lane, hooks, start) for lane in lanes)
    a, b = next(left, None), next(right, None)
    while a is not None and b is not None:
        count = min(len(a), len(b))
        odd = np.flatnonzero(a[:count, 2] != b[:count, 2])
        if len(odd):
            a, b = a[odd[0] :], b[odd[0] :]
            break
        a = a[count:] if len(a) > count else next(left, None)
        b = b[count:] if len(b) > count else next(right, None)
    if a is None and b is None:
        return None
    return _spot(lanes[0].side, hooks, a), _spot(lanes[1].side, hooks, b)


def _spot(side: Side, hooks: list[str], calls: Rows | None) -> Spot | None:
    if calls is None:
        return None
    seq, thread, code = calls[0].tolist()
    return Spot(hooks[code], side.log.hooks[hooks[code]].entries.first_row(seq), seq, thread, 2 * seq + 1)
