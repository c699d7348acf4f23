"""Goes through one generator's calls in time, and books each word to a call site or to the remainder."""

from collections import Counter

import numpy as np

from twinrun.captures.log import EventLog, Indices
from twinrun.generators import mt19937
from twinrun.generators.calls import Call, Generator
from twinrun.generators.grouping import Groups, Runs, oldest_open
from twinrun.generators.leaks import Leaks
from twinrun.generators.names import Names
from twinrun.generators.position import Follower, Moves, Readings
from twinrun.generators.regions import Regions
from twinrun.generators.spending import Spending, add_to_sites
from twinrun.generators.tallies import Book, Spot
from twinrun.generators.timeline import NEVER, Flags, Stretch, Timeline, ranks
from twinrun.probe.generator_fields import WORDS

_SEED_LIKE = 1 << 16
"""A smaller number is too likely to equal some result by chance."""
_NO_OBJECT = "the object of {hook} could not be read"
_NO_STATE = "the state could not be read in {hook}"


class Bookkeeper:
    def __init__(self, log: EventLog, generator: Generator, seeds: set[int]) -> None:
        """`seeds` are those to look out for among the results of draws."""
        self.log, self.generator = log, generator
        self._seeds = np.array([seed for seed in seeds if seed >= _SEED_LIKE], np.uint64)
        names = Names(log, generator)
        self.books = list(map(Book, names.listed))
        self.timeline, self.follower = Timeline(log, generator, names), Follower(generator, self.books)
        self.regions = Regions(log, generator, self.timeline, names.listed)
        self.sources: dict[int, tuple[str, Spot]] = {}
        """The object and the draw that returned each of `seeds`."""
        self.doubts: Counter[str] = Counter()
        """What was odd, and in how many calls."""
        functions = list(zip(self.timeline.functions, self.timeline.hooks, strict=True))
        self._is_draw = np.array([each.role == "draw" for each, _ in functions])
        self._has_object = np.array(["object" in hook.fields for _, hook in functions])
        self._tries = np.array([each.words or 1 for each, _ in functions])
        self._is_fixed = np.array(
            [bool(each.words) and "bound" not in hook.fields for each, hook in functions]
        )
        # For each object, and for `names.nobody`: when its seeding ended, and when its first draw began.
        self._ready = np.append(np.zeros(len(self.books), np.int64), 2 * NEVER + 1)
        self._first_draw = np.full(len(self.books) + 1, 2 * NEVER + 1)
        self._leaks = Leaks(self.timeline, self.books)
        for call, owner in zip(names.seedings, names.of(names.seedings), strict=True):
            self._seed(call, owner)
        for stretch in self.timeline.stretches():
            self._add(stretch)
        # Nothing is claimed of an object that was only seeded, so it casts no doubt.
        for book in self.books:
            if book.seeding and book.unreadable and book.was_read:
                self.doubts[_NO_STATE.format(hook=book.seeding.function.hook)] += 1

    def _seed(self, call: Call, owner: int) -> None:
        if owner == len(self.books):
            self.doubts[_NO_OBJECT.format(hook=call.function.hook)] += 1
            return
        book = self.books[owner]
        book.seeding, book.seed = call, call.values["seed"]
        # Draws that warm a generator up belong to its seeding.
        self._ready[owner] = 2 * min(NEVER if call.end is None else call.end, NEVER)
        exits = self.log.hook(call.function.hook).exits
        if call.end is None or not exits:
            return
        column = exits.column("state")
        state = None if column is None else mt19937.from_bytes(exits.blob(column, call.exit_row))
        book.unreadable = not self.follower.start(owner, call, state)
        self._leaks.start(owner, call)

    def _doubt(self, text: str, functions: Indices) -> None:
        for number, times in enumerate(np.bincount(functions).tolist()):
            if times:
                self.doubts[text.format(**vars(self.timeline.functions[number]))] += times

    def _add(self, stretch: Stretch) -> None:
        calls, count = stretch.calls, len(stretch)
        owners, is_draw = calls.owner.ravel(), self._is_draw[calls.function]
        nameless = calls.function[stretch.present[:count] & (calls.owner[0] == len(self.books))]
        self._doubt(_NO_OBJECT, nameless[self._has_object[nameless]])
        # From here on the moments go object after object. NumPy sorts 16-bit keys by radix.
        order = stretch.order[np.argsort(owners[stretch.order].astype(np.uint16), kind="stable")]
        place = ranks(order)
        ready = stretch.times > self._ready[owners]
        # A region that seeds its object may return at the very time that the seeding does.
        ready[count:] |= (stretch.times == self._ready[owners])[count:] & ~is_draw
        opens = is_draw & ready[:count]
        steps = np.concatenate([opens, -opens.astype(np.int64)])[order]
        still_open = np.cumsum(steps)
        draws = order[steps > 0]
        np.minimum.at(self._first_draw, owners[draws], stretch.times[draws])

        looked = stretch.present & ready
        unreadable = np.flatnonzero(looked & ~calls.readable.ravel())
        self._doubt(_NO_STATE, calls.function[unreadable % count])
        at = np.flatnonzero((looked & calls.readable.ravel())[order])
        moments, drawing = order[at], (still_open - steps)[at] > 0
        moves, leaked = self._read(stretch, moments, drawing)
        if self.generator.direction:
            taking = np.flatnonzero(drawing & (moves.words > 0))
            oldest = oldest_open(place[draws], place[count + draws], at[taking])
            np.add.at(calls.words, draws[oldest], moves.words[taking])
        self._blur(stretch, np.concatenate([unreadable, moments[moves.replaced]]))

        booked = self._close(stretch, draws, still_open[place[count + draws]] > 0)
        booked = booked[np.argsort(place[count + booked], kind="stable")]
        add_to_sites(self.books, owners[booked], calls, booked, self._tries)
        if not is_draw.all():
            drawn = Spending(
                count + booked, owners[booked], calls.words[booked], calls.exact[booked], calls.seq[booked]
            )
            self.regions.add(stretch, np.flatnonzero(~is_draw), drawn, leaked, self._tries)

    def _read(self, stretch: Stretch, moments: Indices, drawing: Flags) -> tuple[Moves, Spending]:
        """The moves from reading to reading, and among them those that no draw explains."""
        calls = stretch.calls
        now = Readings._make(
            [
                *(each.ravel()[moments] for each in (calls.owner, calls.counter, calls.mark, calls.far)),
                drawing,
            ]
        )
        runs = Runs(now.owner)
        moves = self.follower.moves(now, runs)
        for number in runs.keys.tolist():
            self.books[number].was_read = True
        if self.generator.is_mt19937 and (
            odd := np.count_nonzero((now.counter.view(np.uint64) > WORDS + 1) & (now.mark > 0))
        ):
            self.doubts[f"the counter was outside 0 to {WORDS + 1}, so its offset is probably wrong"] += int(
                odd
            )
        replaced = now.owner[moves.replaced]
        for number, times in Counter(replaced.tolist()).items():
            self.books[number].replaced += times
        for number in set(
            replaced[self._first_draw[replaced] < stretch.times[moments[moves.replaced]]].tolist()
        ):
            self.books[number].broken = True

        return moves, self._leaks.add(stretch, moments, runs, moves, drawing)

    def _blur(self, stretch: Stretch, moments: Indices) -> None:
        """At these moments an object was lost track of, so the calls that were open on it have no exact cost."""
        if len(moments):
            calls, each = stretch.calls, np.arange(len(stretch))
            lost = np.sort(stretch.in_lane(calls.owner.ravel()[moments], moments))
            entered, left = (
                np.searchsorted(lost, stretch.in_lane(calls.owner[0], each + side), "right")
                for side in (0, len(stretch))
            )
            calls.exact[left > entered] = False

    def _close(self, stretch: Stretch, draws: Indices, others_open: Flags) -> Indices:
        """Prices the draws that return, and gives those that no other draw called."""
        calls, count = stretch.calls, len(stretch)
        owner, returning = calls.owner[0], stretch.present[count + draws]
        done, crowded = draws[returning], others_open[returning]
        function, outer = calls.function[done], done.copy()
        if crowded.any():
            lanes = Groups(owner << 32 | calls.thread).codes
            entries = stretch.in_lane(lanes[draws], draws)
            by_lane, entries = draws[order := np.argsort(entries, kind="stable")], entries[order]
            exits, moments = (stretch.in_lane(lanes[each], count + each) for each in (by_lane, done[crowded]))
            outer[crowded] = by_lane[oldest_open(entries, exits, moments)]
        nested: Flags = outer != done
        fixed, tries = self._is_fixed[function], self._tries[function]
        for number, times in Counter(owner[done[crowded & ~nested]].tolist()).items():
            name = self.books[number].name
            self.doubts[f"two threads drew on {name} at once, so their words cannot be told apart"] += times
        if self.generator.direction:
            odd = fixed & ~crowded & calls.exact[done] & (calls.words[done] != tries)
            self._doubt("by the counter, {hook} did not take its `words: {words}`", function[odd])
        else:
            np.add.at(calls.words, outer[nested], tries[nested])
            calls.words[done] = np.where(fixed | (calls.words[done] == 0), tries, calls.words[done])
            calls.exact[done] = fixed
        telling = done[np.isin(calls.result[done], self._seeds)]
        telling = telling[np.argsort(stretch.rank[count + telling])]
        for at in telling[Groups(calls.result[telling]).first].tolist():
            source = self.books[owner[at]].name, 2 * int(calls.site[at]) + 1
            self.sources.setdefault(int(calls.result[at]), source)
        if not stretch.is_last:
            return done[~nested]
        unfinished = draws[~returning][Runs(owner[draws[~returning]]).first]
        calls.exact[unfinished] = False
        self._doubt("{hook} never returned", calls.function[unfinished])
        return np.concatenate([done[~nested], unfinished])
