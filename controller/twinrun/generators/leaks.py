"""Words that went between two readings of an object while no hooked draw was open on it."""

import numpy as np

from twinrun.captures.log import Indices
from twinrun.generators.calls import LAST_SEQ, Call
from twinrun.generators.grouping import Groups, Runs
from twinrun.generators.position import Moves
from twinrun.generators.spending import Spending
from twinrun.generators.tallies import SEEDING, Book, Leak
from twinrun.generators.timeline import Flags, Stretch, Timeline


class Leaks:
    def __init__(self, timeline: Timeline, books: list[Book]) -> None:
        self._timeline, self._books = timeline, books
        self._last = np.full((3, len(books)), SEEDING)
        """The spot, `seq` and thread of each object's last reading."""

    def start(self, owner: int, seeding: Call) -> None:
        spot = 2 * self._timeline.site(seeding.function, seeding.caller) + 1
        self._last[:, owner] = spot, min(seeding.seq, LAST_SEQ), seeding.thread

    def add(self, stretch: Stretch, moments: Indices, runs: Runs, moves: Moves, drawing: Flags) -> Spending:
        """`moments` are the readings, and `runs` their objects."""
        calls, returns = stretch.calls, moments >= len(stretch)
        call = moments - returns * len(stretch)
        now = 2 * calls.site[call] + returns, calls.seq[call], calls.thread[call]
        at = np.flatnonzero(~drawing & (moves.words > 0))
        spot, seq, thread = (each[at] for each in now)
        last_spot, last_seq, last_thread = (
            runs.previous(values, held)[at] for values, held in zip(now, self._last, strict=True)
        )
        last_spot[moves.from_seeding[at]] = SEEDING
        since = np.where((last_thread == thread) & (last_spot != SEEDING), np.minimum(last_seq, seq), -1)
        found = Spending(
            moments[at], calls.owner.ravel()[moments[at]], moves.words[at], moves.exact[at], since
        )
        spots = 2 * len(self._timeline.sites) + 1
        groups = Groups((found.owner * spots + last_spot + 1) * spots + spot)
        heads = (each[groups.first].tolist() for each in (found.owner, last_spot, spot, seq))
        totals = groups.sums(1, found.words, ~found.exact)
        for owner, after, before, first, times, words, inexact in zip(*heads, *totals, strict=True):
            leak = self._books[owner].leaks.setdefault((after, before), Leak(first))
            leak.times += times
            leak.words += words
            leak.exact &= not inexact
        return found
