"""Goes through one generator's calls in time, and books each word to a call site or to a leak.

Every entry and exit of a hooked call gives a reading of its object. The words between two readings of an object belong
to the oldest draw that is open on it. If no draw is open, they are a leak. When a draw returns, its words go to its
call site, and to the regions around it.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Flags, Groups, Indices, Streaks
from twinrun.captures.log import EventLog
from twinrun.generators.calls import Generator, GeneratorCall
from twinrun.generators.leaks import Leaks
from twinrun.generators.names import ObjectNames
from twinrun.generators.open_draws import OpenDraws
from twinrun.generators.position import Moves, Positions
from twinrun.generators.regions import Regions
from twinrun.generators.spending import Spending, add_to_sites
from twinrun.generators.tallies import AccountTally, Checkpoint, Doubts, checkpoint
from twinrun.generators.timeline import ENTRY, EXIT, NEVER, Stretch, Timeline, exit_time

_SMALLEST_TELLING_SEED = 1 << 16
"""A smaller seed is too likely to equal the result of some draw by chance."""
_END_OF_TIME = np.iinfo(np.int64).max
_NO_OBJECT = "the object of {hook} could not be read"
_NO_STATE = "the state could not be read in {hook}"


class Booked(NamedTuple):
    """What the bookkeeper found in one stretch."""

    stretch: Stretch
    moves: Moves
    draws: Indices
    """The draws that are open in the stretch, nested ones too. Those with which a seeding warms up are left out."""
    finished: Indices
    """The draws that ended in the stretch, and that no other draw called. Their costs are final."""


class Bookkeeper:
    """Keeps the accounts of one generator. Call `read_log` once, and then read the totals."""

    def __init__(self, log: EventLog, generator: Generator, seeds: set[int]) -> None:
        """`seeds` are the values to look out for among the results of draws."""
        self.log = log
        self.generator = generator
        self._names = ObjectNames(log, generator)
        self.accounts = [AccountTally(name) for name in self._names.listed]
        self.timeline = Timeline(log, generator, self._names)
        self.positions = Positions(generator, self.timeline, self.accounts)
        self.regions = Regions(log, generator, self.timeline, self._names.listed)
        self.doubts = Doubts()
        self.seed_sources: dict[int, tuple[str, Checkpoint]] = {}
        """For each of the `seeds` that a draw returned: the name of its object, and the draw's exit."""

        self._leaks = Leaks(self.timeline, self.accounts)
        self._seeds = np.array([seed for seed in seeds if seed >= _SMALLEST_TELLING_SEED], np.uint64)
        hooks = self.timeline.hooks
        self._has_object = np.array(["object" in hook.fields for hook in hooks])
        self._has_fixed_cost = np.array(
            [
                function.words is not None and "bound" not in hook.fields
                for function, hook in zip(self.timeline.functions, hooks, strict=True)
            ]
        )
        # These two have an element for each account, and a last one for the objects that could not be read.
        self._seeding_ended = np.append(np.zeros(len(self.accounts), np.int64), _END_OF_TIME)
        self._first_draw_began = np.full(len(self.accounts) + 1, _END_OF_TIME)

    def read_log(self) -> None:
        """Book all of the generator's calls, and total them by call site, leak and region."""
        for booked in self.booked_stretches():
            self._add_to_totals(booked)

    def booked_stretches(self) -> Iterator[Booked]:
        """Book all of the generator's calls, and yield each stretch with the detail that totals lose."""
        seedings = self._names.seedings
        for seeding, number in zip(seedings, self._names.of(seedings), strict=True):
            self._open_account(number, seeding)
        for stretch in self.timeline.stretches():
            yield self._book(stretch)
        self.doubts.update(self.positions.remarks().doubts)
        for account in self.accounts:
            # Nothing is claimed of an object that was only seeded, so it casts no doubt.
            if account.seeding and account.unreadable_at_seeding and account.was_read:
                self.doubts[_NO_STATE.format(hook=account.seeding.function.hook)] += 1

    def _open_account(self, number: int, seeding: GeneratorCall) -> None:
        """Start the account of an object that a hooked call seeded."""
        if number == self._names.unreadable:
            self.doubts[_NO_OBJECT.format(hook=seeding.function.hook)] += 1
            return
        account = self.accounts[number]
        account.seeding = seeding
        account.seed = seeding.values.get("seed")
        end = NEVER if seeding.end is None else min(seeding.end, NEVER)
        self._seeding_ended[number] = exit_time(np.array(end))
        exits = self.log.hook(seeding.function.hook).exits
        if seeding.end is None or not exits:
            return
        column = exits.column("state")
        state = b"" if column is None else exits.blob(column, seeding.exit_row)
        self.positions.start(number, seeding, state)
        self._leaks.start(number, seeding)

    def _book(self, stretch: Stretch) -> Booked:
        """Book the words that were drawn during one stretch."""
        calls = stretch.calls
        self._doubt_unreadable_objects(stretch)
        is_draw = self.timeline.is_draw[calls.function]
        after_seeding = self._after_seeding(stretch, is_draw)
        open_draws = OpenDraws(stretch, is_counted=is_draw & after_seeding[: len(stretch)])
        draws = open_draws.draws
        np.minimum.at(self._first_draw_began, stretch.accounts[draws], stretch.times[draws])

        moves = self._take_readings(stretch, open_draws, stretch.present & after_seeding)
        if self.generator.is_counted:
            explained = np.flatnonzero(moves.drawing & (moves.words > 0))
            np.add.at(calls.words, open_draws.oldest(moves.moment[explained]), moves.words[explained])

        return Booked(stretch, moves, draws, self._finish_draws(stretch, open_draws))

    def _add_to_totals(self, booked: Booked) -> None:
        stretch, moves, _, finished = booked
        calls, leaked = stretch.calls, self._leaks.find(stretch, moves)
        is_draw = self.timeline.is_draw[calls.function]
        accounts = stretch.accounts[finished]
        add_to_sites(self.accounts, accounts, calls, finished, self.timeline.words_per_try)
        if not is_draw.all():
            drawn = Spending(
                moment=stretch.exits_of(finished),
                account=accounts,
                words=calls.words[finished],
                exact=calls.exact[finished],
                since=calls.seq[finished],
            )
            self.regions.charge(stretch, np.flatnonzero(~is_draw), drawn, leaked)

    def _doubt(self, message: str, stretch: Stretch, calls: Indices) -> None:
        self.doubts.add_calls(message, self.timeline.functions, stretch.calls.function[calls])

    def _doubt_unreadable_objects(self, stretch: Stretch) -> None:
        calls = stretch.calls
        is_new = stretch.present[: len(stretch)]
        unreadable = (calls.account[ENTRY] == self._names.unreadable) & self._has_object[calls.function]
        self._doubt(_NO_OBJECT, stretch, np.flatnonzero(is_new & unreadable))

    def _after_seeding(self, stretch: Stretch, is_draw: Flags) -> Flags:
        """Return whether each moment comes after the seeding of its object.

        The draws with which a seed function warms its generator up belong to the seeding, and are not counted.
        """
        seeding_ended = self._seeding_ended[stretch.accounts]
        after: Flags = stretch.times > seeding_ended
        # A region that seeds its object may return at the same time as the seed function, but does so after it.
        exits = slice(len(stretch), None)
        after[exits] |= (stretch.times[exits] == seeding_ended[exits]) & ~is_draw
        return after

    def _take_readings(self, stretch: Stretch, open_draws: OpenDraws, wanted: Flags) -> Moves:
        """Follow the objects through the wanted moments, and take note of whatever made the ledger lose track."""
        readable = stretch.calls.readable.ravel()
        unreadable = np.flatnonzero(wanted & ~readable)
        self._doubt(_NO_STATE, stretch, stretch.calls_of(unreadable))

        moments = open_draws.order[(wanted & readable)[open_draws.order]]
        moves = self.positions.follow(stretch, moments, open_draws.any_before(moments))
        for number in moves.objects.keys.tolist():
            self.accounts[number].was_read = True
        self._doubt_impossible_counters(stretch, moments)

        replacements = moments[moves.replaced]
        self._count_replacements(stretch, replacements)
        _make_open_calls_inexact(stretch, np.concatenate([unreadable, replacements]))
        return moves

    def _doubt_impossible_counters(self, stretch: Stretch, moments: Indices) -> None:
        highest = self.generator.algorithm.highest_counter
        if highest is None:
            return
        counters = stretch.calls.counter.ravel()[moments]
        # An object whose state is all zeros has not been set up yet, so its counter may be anything.
        is_set_up = (stretch.calls.state[0].ravel()[moments] > 0) | (self.generator.state is None)
        if times := int(np.count_nonzero(is_set_up & ((counters < 0) | (counters > highest)))):
            self.doubts[f"the counter was outside 0 to {highest}, so its offset is probably wrong"] += times

    def _count_replacements(self, stretch: Stretch, moments: Indices) -> None:
        """Take note that at each of these moments an object was found with a state that drawing does not lead to."""
        numbers = stretch.accounts[moments]
        for number, times in Counter(numbers.tolist()).items():
            self.accounts[number].replaced += times
        after_a_draw = self._first_draw_began[numbers] < stretch.times[moments]
        for number in set(numbers[after_a_draw].tolist()):
            self.accounts[number].replaced_after_a_draw = True

    def _finish_draws(self, stretch: Stretch, open_draws: OpenDraws) -> Indices:
        """Settle the cost of the draws that end in this stretch, and return those that no other draw called.

        They come by object, and then in the order in which they ended.
        """
        returning = open_draws.draws[stretch.returns[open_draws.draws]]
        # A draw that returns while another is open on its object was called by that one, or ran in another thread.
        overlaps = open_draws.any_after(stretch.exits_of(returning))
        outermost = returning.copy()
        if overlaps.any():
            outermost[overlaps] = open_draws.outermost(returning[overlaps])
        is_nested = outermost != returning
        for number, times in Counter(stretch.accounts[returning[overlaps & ~is_nested]].tolist()).items():
            name = self.accounts[number].name
            self.doubts[f"two threads drew on {name} at once, so their words cannot be told apart"] += times

        if self.generator.is_counted:
            self._check_fixed_costs(stretch, returning[~overlaps])
        else:
            self._assume_costs(stretch, returning, outermost)
        self._look_for_seeds(stretch, returning)

        finished: Indices = returning[~is_nested]
        if stretch.is_last:
            finished = np.concatenate([finished, self._abandon(stretch, open_draws.draws)])
        return finished[np.argsort(open_draws.rank[stretch.exits_of(finished)], kind="stable")]

    def _check_fixed_costs(self, stretch: Stretch, draws: Indices) -> None:
        """Doubt the count if it disagrees with the `words` that the probe gives for a function."""
        calls = stretch.calls
        functions = calls.function[draws]
        is_comparable = self._has_fixed_cost[functions] & calls.exact[draws] & ~calls.was_left[draws]
        disagrees = calls.words[draws] != self.timeline.words_per_try[functions]
        message = f"by the {self.generator.algorithm.counts_by}, {{hook}} did not take its `words: {{words}}`"
        self._doubt(message, stretch, draws[is_comparable & disagrees])

    def _assume_costs(self, stretch: Stretch, draws: Indices, outermost: Indices) -> None:
        """Cost draws without a counter: a function's fixed `words`, or else at least one try or its nested draws."""
        calls = stretch.calls
        one_try = self.timeline.words_per_try[calls.function[draws]]
        is_fixed = self._has_fixed_cost[calls.function[draws]]
        is_nested = outermost != draws
        np.add.at(calls.words, outermost[is_nested], one_try[is_nested])
        calls.words[draws] = np.where(is_fixed | (calls.words[draws] == 0), one_try, calls.words[draws])
        calls.exact[draws] = is_fixed & ~calls.was_left[draws]

    def _look_for_seeds(self, stretch: Stretch, draws: Indices) -> None:
        """Remember the first draw that returned each value with which some object was seeded."""
        calls = stretch.calls
        found = draws[np.isin(calls.result[draws], self._seeds)]
        found = found[np.argsort(stretch.rank[stretch.exits_of(found)])]
        for draw in found[Groups(calls.result[found]).first].tolist():
            source = self.accounts[stretch.accounts[draw]].name, checkpoint(int(calls.site[draw]), EXIT)
            self.seed_sources.setdefault(int(calls.result[draw]), source)

    def _abandon(self, stretch: Stretch, draws: Indices) -> Indices:
        """At the end of the run, return each object's oldest draw that never returned. Its cost is a lower bound."""
        unfinished = draws[~stretch.returns[draws]]
        oldest = unfinished[Streaks(stretch.accounts[unfinished]).first]
        stretch.calls.exact[oldest] = False
        self._doubt("{hook} never returned", stretch, oldest)
        return oldest


def _make_open_calls_inexact(stretch: Stretch, moments: Indices) -> None:
    """At these moments the ledger lost track of an object, so no call that was open on it has an exact cost."""
    if len(moments) == 0:
        return
    lost = np.sort(stretch.lane_times(stretch.accounts[moments], moments))
    calls = np.arange(len(stretch))
    accounts = stretch.calls.account[ENTRY]
    lost_by_entry = np.searchsorted(lost, stretch.lane_times(accounts, calls), "right")
    lost_by_exit = np.searchsorted(lost, stretch.lane_times(accounts, stretch.exits_of(calls)), "right")
    stretch.calls.exact[lost_by_exit > lost_by_entry] = False
