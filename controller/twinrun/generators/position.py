"""Follows the position of a generator's objects from reading to reading. The algorithm measures each step."""

from typing import NamedTuple

import numpy as np

from twinrun.algorithms.protocol import Readings, Remarks, ResultForm, Results, Seeded
from twinrun.arrays import Flags, Indices, Streaks
from twinrun.generators.calls import Generator, GeneratorCall
from twinrun.generators.tallies import AccountTally
from twinrun.generators.timeline import Stretch, Timeline
from twinrun.probe.generators.field_names import AFTER

UNKNOWN_POSITION = -1


class Moves(NamedTuple):
    """What happened to an object between its previous reading and each of some readings, as columns."""

    moment: Indices
    """The moment of the reading. Those of one object lie together, in the order in which they happened."""
    objects: Streaks
    """Where each object's readings begin and end."""
    drawing: Flags
    """Whether a hooked draw was open on the object, which then explains the words."""
    words: Indices
    exact: Flags
    """Where this is false, at least that many words were drawn."""
    replaced: Flags
    """Whether the state was loaded, rewound, or seeded where no hook saw."""
    from_seeding: Flags
    """Whether the words are counted from a seeding that no hook saw, in place of the previous reading."""


class Positions:
    """Remembers each object's last reading, so that a stretch can continue where the one before it ended."""

    def __init__(self, generator: Generator, timeline: Timeline, accounts: list[AccountTally]) -> None:
        self._result_forms = timeline.result_forms
        self._generator = generator
        self._accounts = accounts
        self._follower = generator.algorithm.follower(generator.direction)
        self._was_read = np.zeros(len(accounts), bool)
        self._last_counter = np.zeros(len(accounts), np.int64)
        self._last_state = np.zeros((len(generator.part_names), len(accounts)), np.uint64)
        self.latest = np.full(len(accounts), UNKNOWN_POSITION)
        """How many words each object had given since its seeding, at its last reading."""

    def start(self, number: int, seeding: GeneratorCall, state: bytes) -> None:
        """Take an object's first reading from the exit of its seed function, and check its state against the seed."""
        account = self._accounts[number]
        counter = seeding.values.get("counter" + AFTER, 0)
        recorded = [seeding.values.get(name + AFTER, 0) for name in self._generator.part_names]
        parts = [part for part in recorded if part is not None]
        self.latest[number] = 0
        if counter is None or len(parts) < len(recorded):
            self._follower.start(number, Seeded(account.seed, state, counter=None, parts=None))
            account.unreadable_at_seeding = True
            return
        self._was_read[number] = True
        self._last_counter[number] = counter
        self._last_state[:, number] = parts
        account.state_check = self._follower.start(number, Seeded(account.seed, state, counter, parts))
        account.unreadable_at_seeding = len(state) != (self._generator.algorithm.state_size or 0)

    def follow(self, stretch: Stretch, moments: Indices, drawing: Flags) -> Moves:
        """Measure the readings at these moments, which must be sorted by object and then by time."""
        objects = Streaks(stretch.accounts[moments])
        readings = self._readings(stretch, moments, drawing, objects)
        distances = self._follower.distances(readings)

        # The count starts afresh at a first reading or a replaced state: from nowhere, unless its seed is recovered.
        afresh = readings.is_first | distances.replaced
        words = np.where(afresh, 0, distances.words)
        exact = distances.exact | afresh
        restart_at = np.full(len(moments), UNKNOWN_POSITION)
        from_seeding = np.zeros(len(moments), bool)
        for index, recovered in distances.recovered.items():
            restart_at[index] = recovered.position
            account = self._accounts[readings.account[index]]
            # If the object has a seed already, this is probably a loaded state, whose words an earlier process drew.
            if account.seed is None:
                account.seed = recovered.seed
                from_seeding[index] = True
        self._advance(objects, words, np.flatnonzero(afresh | ~exact), restart_at)
        return Moves(
            moment=moments,
            objects=objects,
            drawing=drawing,
            words=np.where(from_seeding, restart_at, words),
            exact=exact,
            replaced=distances.replaced & ~readings.is_first,
            from_seeding=from_seeding,
        )

    def remarks(self) -> Remarks:
        """Return what the algorithm has to say of the readings, once all have been followed."""
        return self._follower.remarks()

    def _readings(self, stretch: Stretch, moments: Indices, drawing: Flags, objects: Streaks) -> Readings:
        """Set each reading beside the previous one of its object, and remember the last of each object."""
        counter = stretch.calls.counter.ravel()[moments]
        state = stretch.calls.state.reshape(len(self._last_state), -1).take(moments, axis=1)
        return Readings(
            account=stretch.accounts[moments],
            site=stretch.calls.site[stretch.calls_of(moments)],
            counter=counter,
            state=state,
            drawing=drawing,
            is_first=~objects.previous(np.ones(len(moments), bool), self._was_read),
            previous_state=np.array(list(map(objects.previous, state, self._last_state))),
            counted=self._generator.direction * (counter - objects.previous(counter, self._last_counter)),
            results=self._results(stretch, moments)
            if self._generator.algorithm.counts_by == "results"
            else None,
        )

    def _results(self, stretch: Stretch, moments: Indices) -> Results:
        calls, at = stretch.calls, stretch.calls_of(moments)
        form = np.where(calls.has_result[at], self._result_forms[calls.function[at]], ResultForm.NONE)
        return Results(calls.result[at], form, stretch.is_exit(moments))

    def _advance(self, objects: Streaks, words: Indices, restarts: Indices, restart_at: Indices) -> None:
        """Bring each object's position up to date.

        `restarts` are the readings at which the count was broken off, and `restart_at` is the position at each reading
        if it is one of those. An object's position is that at its last restart, plus the words since.
        """
        last_restart = np.append(-1, restarts)[np.searchsorted(restarts, objects.last, "right")]
        restarted = last_restart >= objects.first
        start = np.where(restarted, restart_at[last_restart], self.latest[objects.keys])
        counted_from = np.where(restarted, last_restart + 1, objects.first)
        words_before = np.append(0, np.cumsum(words))
        words_since = words_before[objects.last + 1] - words_before[counted_from]
        self.latest[objects.keys] = np.where(start == UNKNOWN_POSITION, UNKNOWN_POSITION, start + words_since)
