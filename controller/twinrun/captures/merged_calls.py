"""The calls of several hooks, a stretch of `seq` at a time, so that NumPy can work across hooks in constant memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twinrun.captures.log import SEQ, Calls, HookLog, Indices, Rows

_MOST_CALLS = 1 << 17
_MOST_BYTES = 16 << 20
_FEWEST_CALLS = 256


@dataclass(frozen=True)
class Window:
    parts: list[tuple[int, Calls]]
    """Each hook's place among those asked for, and its calls. None is empty."""

    def __len__(self) -> int:
        return sum(len(calls.entries) for _, calls in self.parts)

    @cached_property
    def order(self) -> Indices:
        """Sorts by `seq` whatever lists the calls part after part."""
        return np.argsort(np.concatenate([calls.entries[:, SEQ] for _, calls in self.parts]), kind="stable")

    def merged(self, columns: Sequence[Rows]) -> Rows:
        """One column for each part, as one in the order of `seq`."""
        return columns[0] if len(columns) == 1 else np.concatenate(columns)[self.order]


class _Cursor:
    """Looks ahead in one hook, as far as its share of a window goes."""

    def __init__(self, hook: HookLog, start: int, most_calls: int, most_bytes: int) -> None:
        self._hook, self._start, self._most_calls, self._most_bytes = hook, start, most_calls, most_bytes
        self._look()

    def _look(self) -> None:
        size = self._most_calls
        while size > 1 and self._hook.buffered(self._start, self._start + size) > self._most_bytes:
            size //= 2
        self._seqs = self._hook.entries.read(self._start, self._start + size)[:, SEQ].copy()
        self.ends = (int(self._seqs[0]), int(self._seqs[-1])) if len(self._seqs) else None
        self.goes_on = self._start + size < self._hook.entries.count

    def take(self, last: int) -> Calls:
        """The calls up to that `seq`. At least one, so that a log which is out of order still ends."""
        count = max(int(np.count_nonzero(self._seqs <= np.uint64(last))), 1)
        calls = self._hook.span(self._start, self._start + count)
        self._start += count
        self._look()
        return calls


def windows(hooks: Sequence[HookLog], size: int, seq: int = 0) -> Iterator[Window]:
    """From `seq` on. A hook has about `size` calls in each, or fewer where there are many hooks or large buffers."""
    total = sum(hook.entries.count for hook in hooks) or 1
    cursors = [
        _Cursor(
            hook,
            hook.entries.first_row(seq),
            min(size, max(_MOST_CALLS * hook.entries.count // total, _FEWEST_CALLS)),
            _MOST_BYTES // len(hooks),
        )
        for hook in hooks
    ]
    while ahead := [(number, each, each.ends) for number, each in enumerate(cursors) if each.ends]:
        last = min((ends[1] for _, each, ends in ahead if each.goes_on), default=(1 << 64) - 1)
        last = max(last, min(ends[0] for _, _, ends in ahead))
        yield Window([(number, each.take(last)) for number, each, ends in ahead if ends[0] <= last])
