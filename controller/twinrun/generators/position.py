"""Follows a generator's objects from reading to reading, across twists."""

from typing import NamedTuple

import numpy as np

from twinrun.captures.log import Indices, Rows
from twinrun.generators import mt19937
from twinrun.generators.calls import Call, Generator
from twinrun.generators.grouping import Runs
from twinrun.generators.tallies import Book
from twinrun.generators.timeline import Flags
from twinrun.probe.generator_fields import AFTER, WORDS

UNKNOWN = -1


class Readings(NamedTuple):
    """Object after object, and each one's in order. What the probe does not record is 0."""

    owner: Indices
    counter: Indices
    mark: Rows
    far: Rows
    drawing: Flags
    """Whether a draw on the object was open."""


class Moves(NamedTuple):
    """How far each reading is from the one before."""

    words: Indices
    exact: Flags
    """Otherwise it is at least that many."""
    replaced: Flags
    """The state is not one that drawing leads to: it was loaded, rewound, or seeded where no hook saw."""
    from_seeding: Flags
    """The words count from a seeding that no hook saw."""


class Follower:
    def __init__(self, generator: Generator, books: list[Book]) -> None:
        self._generator, self._books = generator, books
        self._counter, self._mark = np.zeros(len(books), np.int64), np.zeros(len(books), np.uint64)
        self._was_read = np.zeros(len(books), bool)
        self._states: dict[int, mt19937.State] = {}
        """The whole state that goes with an object's last reading, while it is known."""
        self._origin = WORDS if generator.direction > 0 else 0
        """What twists and counter add up to right after a seeding."""
        self.positions = np.full(len(books), UNKNOWN)
        """Words since the seeding, at the last reading."""

    def start(self, owner: int, seeding: Call, state: mt19937.State | None) -> bool:
        """Checks the state against the seed. False if the object could not be read."""
        book = self._books[owner]
        counter, mark, far = (seeding.values.get(name + AFTER, 0) for name in ("counter", "mark", "far"))
        self.positions[owner] = 0
        if state is not None:
            self._states[owner] = state
        if counter is None or mark is None or far is None:
            return False
        self._was_read[owner], self._counter[owner], self._mark[owner] = True, counter, mark
        if state is not None and book.seed is not None:
            book.state_check = "differs"
            for twists in (0, 1):
                if np.array_equal(state, mt19937.seeded(book.seed, twists)):
                    book.state_check = "twisted" if twists else "untwisted"
                    self._origin = WORDS * twists + self._generator.direction * counter
        return state is not None or not self._generator.is_mt19937

    def moves(self, now: Readings, runs: Runs) -> Moves:
        direction, count = self._generator.direction, len(now.owner)
        first = ~runs.previous(np.ones(count, bool), self._was_read)
        changed = now.mark != runs.previous(now.mark, self._mark)
        steps = direction * (now.counter - runs.previous(now.counter, self._counter))
        exact, from_seeding = np.full(count, bool(direction)), np.zeros(count, bool)
        restarts = np.full(count, UNKNOWN)
        if self._generator.is_mt19937:
            twists = np.zeros(count, np.int64)
            for at in np.flatnonzero(first | changed).tolist():
                twists[at], sure, restarts[at], from_seeding[at] = self._leap(now, at, first=first[at])
                exact[at] &= sure
            words = WORDS * twists + steps if direction else np.maximum(WORDS * (twists - 1) + 1, 0)
            replaced = (twists < 0) | (words < 0)
        else:
            words = (steps + (1 << 31)) % (1 << 32) - (1 << 31) if direction else changed.astype(np.int64)
            replaced = (words < 0) | (changed & (words == 0))
        anew = first | replaced
        words[anew], exact[anew] = 0, True
        self._place(runs, words, np.flatnonzero(anew | ~exact), restarts)
        return Moves(np.where(from_seeding, restarts, words), exact, replaced & ~first, from_seeding)

    def _leap(self, now: Readings, at: int, *, first: bool) -> tuple[int, bool, int, bool]:
        """At a new state: how many twists led to it or `UNKNOWN`, and whether exactly so.

        If no twists did: the position, where the state gives its seed away, and whether that seed is news.
        """
        owner, mark = int(now.owner[at]), int(now.mark[at])
        state = self._states.pop(owner, None)
        if not first and state is not None and (reached := mt19937.advance(state, mark)):
            self._states[owner], twists = reached
            return twists, True, UNKNOWN, False
        followed = not first and state is None
        if followed and now.drawing[at]:
            return 1, True, UNKNOWN, False  # No one call takes a whole twist's words.
        if not (recovered := mt19937.recover(mark, int(now.far[at]))):
            return 1 if followed else UNKNOWN, False, UNKNOWN, False
        seed, self._states[owner], twists = recovered
        book, direction = self._books[owner], self._generator.direction
        position = max(WORDS * twists + direction * int(now.counter[at]) - self._origin, 0) * abs(direction)
        # After another seeding it is probably a loaded state, whose words an earlier process drew.
        if news := book.seed is None:
            book.seed = seed
        return UNKNOWN, True, position, news

    def _place(self, runs: Runs, words: Indices, breaks: Indices, restarts: Indices) -> None:
        """Each position is where the object's last break left it, and the words since."""
        latest = np.append(-1, breaks)[np.searchsorted(breaks, runs.last, "right")]
        broke, total = latest >= runs.first, np.append(0, np.cumsum(words))
        start = np.where(broke, restarts[latest], self.positions[runs.keys])
        since = total[runs.last + 1] - total[np.where(broke, latest + 1, runs.first)]
        self.positions[runs.keys] = np.where(start == UNKNOWN, UNKNOWN, start + since)
