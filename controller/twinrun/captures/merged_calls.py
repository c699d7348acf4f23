"""The calls of several hooks, a stretch of `seq` at a time, so that NumPy can work across hooks in constant memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twinrun.arrays import Indices, Rows
from twinrun.captures.log import SEQ, Calls, HookLog

_MOST_CALLS = 1 << 17
_MOST_BYTES = 16 << 20
_FEWEST_CALLS = 256


@dataclass(frozen=True)
class CallWindow:
    """All the calls that several hooks had in one stretch of `seq`."""

    parts: list[tuple[int, Calls]]
    """For each hook that has any, its position among those that were asked for, and its calls."""

    def __len__(self) -> int:
        return sum(len(calls.entries) for _, calls in self.parts)

    @cached_property
    def order(self) -> Indices:
        """The indices that sort the calls by `seq`, when they are listed part after part."""
        return np.argsort(np.concatenate([calls.entries[:, SEQ] for _, calls in self.parts]), kind="stable")

    def merged(self, columns: Sequence[Rows]) -> Rows:
        """Merge columns, one for each part, into one that is in the order of `seq`."""
        return columns[0] if len(columns) == 1 else np.concatenate(columns)[self.order]


class _Cursor:
    """Goes through one hook's calls, and looks ahead as far as the hook's share of a window goes."""

    def __init__(self, hook: HookLog, start: int, most_calls: int, most_bytes: int) -> None:
        self._hook, self._start, self._most_calls, self._most_bytes = hook, start, most_calls, most_bytes
        self._look_ahead()

    def _look_ahead(self) -> None:
        size = self._most_calls
        while size > 1 and self._hook.buffered(self._start, self._start + size) > self._most_bytes:
            size //= 2
        self.seqs = self._hook.entries.read(self._start, self._start + size)[:, SEQ].copy()
        """The `seq` of each call that is in view. There are none once the hook's calls are used up."""
        self.goes_on = self._start + size < self._hook.entries.count
        """Whether the hook has more calls beyond those."""

    def take(self, last: int) -> Calls:
        """Return the calls up to the `seq` `last`. It takes at least one, so that a log which is out of order ends."""
        count = max(int(np.count_nonzero(self.seqs <= np.uint64(last))), 1)
        calls = self._hook.span(self._start, self._start + count)
        self._start += count
        self._look_ahead()
        return calls


def windows(hooks: Sequence[HookLog], size: int, seq: int = 0) -> Iterator[CallWindow]:
    """Yield the calls of these hooks from `seq` on, window after window.

    A hook has about `size` calls in each, or fewer where there are many hooks or large buffers.
    """
    total = sum(hook.entries.count for hook in hooks) or 1
    cursors = {}
    for number, hook in enumerate(hooks):
        share = max(_MOST_CALLS * hook.entries.count // total, _FEWEST_CALLS)
        cursors[number] = _Cursor(
            hook, hook.entries.first_row(seq), min(size, share), _MOST_BYTES // len(hooks)
        )
    while cursors := {number: cursor for number, cursor in cursors.items() if len(cursor.seqs)}:
        firsts = {number: int(cursor.seqs[0]) for number, cursor in cursors.items()}
        # The window ends where the first hook's view does, since that hook may have unseen calls right after.
        last = min(
            (int(cursor.seqs[-1]) for cursor in cursors.values() if cursor.goes_on), default=(1 << 64) - 1
        )
        last = max(last, min(firsts.values()))
        yield CallWindow(
            [(number, cursors[number].take(last)) for number, first in firsts.items() if first <= last]
        )
