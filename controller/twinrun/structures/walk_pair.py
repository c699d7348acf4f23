"""Pairs each walk of one capture with its counterpart in another, and compares the two."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from twinrun.arrays import Indices, Streaks
from twinrun.captures.capture import Capture
from twinrun.captures.events import readers
from twinrun.captures.log import CHUNK, EventLog, threads_of
from twinrun.compare.shared import shared
from twinrun.compare.threads import pair_threads, survey
from twinrun.structures.elements import Comparer, WalkFinding, WalkPath
from twinrun.structures.walk_settings import WalkName, walk_fields


class WalkPair:
    """The walks of two captures."""

    def __init__(self, a: Capture, b: Capture) -> None:
        self._a, self._b = EventLog(a), EventLog(b)
        self.comparer = Comparer(self._a.notes, self._b.notes)
        ours, theirs = walk_fields(a), walk_fields(b)
        same_width = self._a.notes.pointer_size == self._b.notes.pointer_size
        in_both = [name for name in ours if name in theirs]
        self.alike = [name for name in in_both if same_width and ours[name]["walk"] == theirs[name]["walk"]]
        """The walks that can be compared."""
        self.unlike = [name for name in in_both if name not in self.alike]
        """The walks that both have, but with other settings or another size of pointer."""
        self.alone = sorted(ours.keys() ^ theirs.keys())
        """The walks that only one has."""
        self.compared = 0
        """How many pairs of calls `findings` has gone through."""

    def findings(self) -> Iterator[WalkFinding]:
        """Compare call by call, as far as both captures go.

        Calls are paired within each pair of threads. If the threads do not pair up, they are paired in call order.
        """
        hooks = {name.hook for name in self.alike}
        threads_a = {hook: _threads(self._a, hook) for hook in hooks}
        threads_b = {hook: _threads(self._b, hook) for hook in hooks}
        numbers = {
            number for threads in (*threads_a.values(), *threads_b.values()) for number in threads.tolist()
        }
        partners = self._partner_threads() if len(numbers) > 1 else None
        for name in self.alike:
            ours, theirs = threads_a[name.hook], threads_b[name.hook]
            walks_a = _walked_values(self._a, name, np.arange(len(ours)))
            walks_b = _walked_values(self._b, name, _counterpart_rows(ours, theirs, partners))
            for number, (a, b) in enumerate(zip(walks_a, walks_b, strict=False)):
                self.compared += 1
                place = WalkPath(name.hook, name.hook).element(number).field(name.field)
                yield from self.comparer.values(a, b, place)

    def _partner_threads(self) -> dict[int, int] | None:
        """Return, for each thread of a, the one of b that made the same calls. Return None unless all have one."""
        fields = shared(self._a, self._b).fields
        pairing = pair_threads(survey(self._a, fields), survey(self._b, fields))
        return None if pairing.differing else pairing.equal


def _threads(log: EventLog, hook: str) -> Indices:
    """Return the thread of each call of a hook."""
    table = log.hooks[hook].entries
    return threads_of(table.read(0, table.count)).view(np.int64)


def _counterpart_rows(ours: Indices, theirs: Indices, partners: dict[int, int] | None) -> Indices:
    """Given the threads of a hook's calls in a and in b, return the row in b that goes with each row in a."""
    rows = np.arange(len(theirs))
    if partners and len(ours) == len(theirs):
        wanted = np.array([partners[thread] for thread in ours.tolist()], np.int64)
        # Sorted by thread, and within it in call order, the calls of the two line up.
        rows[np.argsort(wanted, kind="stable")] = np.argsort(theirs, kind="stable")
    return rows


def _walked_values(log: EventLog, name: WalkName, rows: Indices) -> Iterator[Any]:
    """Yield the value of a walk in each of these calls. Rows that follow each other are read together."""
    (reader,) = readers(log, [name.hook])
    streaks = Streaks(rows - np.arange(len(rows)))
    for first, last in zip(rows[streaks.first].tolist(), rows[streaks.last].tolist(), strict=True):
        for start in range(first, last + 1, CHUNK):
            calls = reader.hook.span(start, min(start + CHUNK, last + 1))
            for walk in reader.column(calls, name.field):
                yield walk["value"] if isinstance(walk, dict) else walk
