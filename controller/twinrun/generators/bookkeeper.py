"""Goes through one generator's calls in time, and books each word to a call site or to the remainder."""

from collections import Counter

import numpy as np

from twinrun.captures.log import EventLog
from twinrun.generators import mt19937
from twinrun.generators.calls import Call, Generator, read_calls, timeline
from twinrun.generators.names import Names
from twinrun.generators.position import Follower, Move, Reading, reading
from twinrun.generators.tallies import Book, Drawing, Leak, RegionTally, Visit
from twinrun.probe.generator_fields import STATE_BYTES, WORDS

LISTED_VISITS = 200
_SEED_LIKE = 1 << 16
"""A smaller number is too likely to equal some result by chance."""


class Bookkeeper:
    def __init__(self, log: EventLog, generator: Generator, seeds: set[int]) -> None:
        """`seeds` are those to look out for among the results of draws."""
        self.log, self.generator, self._seeds = log, generator, seeds
        self.books: dict[str, Book] = {}
        self.regions = {each.name: RegionTally() for each in generator.having("region")}
        self.sources: dict[int, tuple[str, Call]] = {}
        """The draw that returned each of `seeds`."""
        self.doubts: Counter[str] = Counter()
        """What was odd, and in how many calls."""
        self._visits: list[Visit] = []
        self._origin = WORDS if generator.direction > 0 else 0
        """What twists and counter add up to right after a seeding."""
        names = Names(log, generator)
        for call, returns in timeline(read_calls(log, generator.having("seed", "draw", "region"))):
            self._step(call, names.of(call, returns=returns), returns=returns)
        for name, book in self.books.items():
            for unfinished in book.drawing[:1]:
                self._book(name, unfinished.call, Move(unfinished.words, exact=False))
                self.doubts[f"{unfinished.call.function.hook} never returned"] += 1
        for visit in list(self._visits):
            visit.exact = False
            self._leave(visit.call)

    def _step(self, call: Call, name: str | None, *, returns: bool) -> None:
        role = call.function.role
        if name is None:
            if not returns and (role != "region" or "object" in call.values):
                self.doubts[f"the object of {call.function.hook} could not be read"] += 1
        else:
            book = self.books.get(name) or self.books.setdefault(name, Book(Follower(self.generator)))
            if role == "seed":
                self._seed(book, call, returns=returns)
            elif not book.is_seeding:  # Draws that warm a generator up belong to its seeding.
                self._read(name, call, returns=returns)
                if role == "draw" and returns:
                    self._drawn(name, call)
                elif role == "draw":
                    book.drawing.append(Drawing(call))
        if role == "region" and returns:
            self._leave(call)
        elif role == "region":
            self._visits.append(Visit(call, name, exact=bool(name and self.generator.direction)))

    def _seed(self, book: Book, call: Call, *, returns: bool) -> None:
        book.seeding, book.seed, book.is_seeding = call, call.values["seed"], not returns
        if not returns:
            return
        now, state = reading(call, after=True), None
        exits = self.log.hook(call.function.hook).exits
        if exits and (column := exits.column("state")) is not None:
            content = exits.blob(column, call.exit_row)
            state = np.frombuffer(content, "<u4") if len(content) == STATE_BYTES else None
        if now is None or (self.generator.is_mt19937 and state is None):
            self.doubts[f"the state could not be read in {call.function.hook}"] += 1
        elif state is not None and book.seed is not None:
            reference = mt19937.seeded(book.seed)
            twists = int(np.array_equal(state, mt19937.twisted(reference)))
            book.state_check = (
                "twisted" if twists else "untwisted" if np.array_equal(state, reference) else "differs"
            )
            if book.state_check != "differs":
                self._origin = self._offset(twists, now)
        book.follower.start(now, state)
        book.position, book.last = 0, (call, True)

    def _offset(self, twists: int, now: Reading) -> int:
        return WORDS * twists + self.generator.direction * (now.counter or 0)

    def _read(self, name: str, call: Call, *, returns: bool) -> None:
        book, generator = self.books[name], self.generator
        now = reading(call, after=returns)
        if now is None:
            self.doubts[f"the state could not be read in {call.function.hook}"] += 1
            self._blur(name, book)
            return
        move = book.follower.move(now, drawing=bool(book.drawing))
        if generator.is_mt19937 and now.mark and not 0 <= (now.counter or 0) <= WORDS + 1:
            self.doubts[f"the counter was outside 0 to {WORDS + 1}, so its offset is probably wrong"] += 1
        if move is None or move.replaced:
            book.position = None
            if move:
                book.replaced += 1
                book.broken |= book.drawn or bool(book.drawing)
                self._blur(name, book)
            if (seed := book.follower.recovered_seed) is not None:
                words = max(self._offset(book.follower.twists, now) - self._origin, 0) * abs(
                    generator.direction
                )
                # After another seeding it is probably a loaded state, whose words an earlier process drew.
                book.position = words
                if book.seed is None:
                    book.seed, book.position, book.last, move = seed, 0, None, Move(words)
        if move and (move.words or not move.exact):
            self._moved(name, move, call, returns=returns)
        book.last = call, returns

    def _blur(self, name: str, book: Book) -> None:
        for drawing in book.drawing:
            drawing.exact = False
        for visit in self._visits:
            visit.exact &= visit.owner != name

    def _moved(self, name: str, move: Move, call: Call, *, returns: bool) -> None:
        book = self.books[name]
        book.position = book.position + move.words if book.position is not None and move.exact else None
        if book.drawing:
            if self.generator.direction:
                book.drawing[0].words += move.words
        elif move.words:
            last = book.last
            key = last and (last[0].function, last[0].caller, last[1]), call.function, call.caller, returns
            leak = book.leaks.get(key) or book.leaks.setdefault(key, Leak(last, (call, returns)))
            leak.words += move.words
            leak.exact &= move.exact
            leak.times += 1
            for visit in self._visits:
                # Only words that went between two readings inside a region are surely its own.
                starts_inside = last and (last[0] is visit.call or visit.call.contains(last[0]))
                if starts_inside and (call is visit.call or visit.call.contains(call)):
                    visit.unexplained += move.words
                    visit.objects[name] += move.words
                    visit.exact &= move.exact

    def _drawn(self, name: str, call: Call) -> None:
        book = self.books[name]
        at = next((at for at, each in enumerate(book.drawing) if each.call is call), None)
        if at is None:
            return
        drawing, function = book.drawing.pop(at), call.function
        outer = next((each for each in book.drawing if each.call.contains(call)), None)
        if book.drawing and not outer:
            self.doubts[f"two threads drew on {name} at once, so their words cannot be told apart"] += 1
        fixed = function.words is not None and "bound" not in call.values
        if self.generator.direction:
            cost = Move(drawing.words, drawing.exact)
            if fixed and not book.drawing and cost.exact and cost.words != function.words:
                self.doubts[
                    f"by the counter, {function.hook} did not take its `words: {function.words}`"
                ] += 1
        else:
            cost = Move(function.words or 0) if fixed else Move(drawing.words or function.words or 1, False)
            if outer:
                outer.words += cost.words
        if not outer:
            self._book(name, call, cost)
        if (result := call.values.get("result")) in self._seeds and result >= _SEED_LIKE:
            self.sources.setdefault(result, (name, call))

    def _book(self, name: str, call: Call, cost: Move) -> None:
        self.books[name].sites.add(call, cost)
        self.books[name].drawn = True
        for visit in self._visits:
            if visit.call.contains(call):
                visit.sites.add(call, cost)
                visit.objects[name] += cost.words
                visit.exact &= cost.exact

    def _leave(self, call: Call) -> None:
        visit = self._visits.pop(next(at for at, each in enumerate(self._visits) if each.call is call))
        region = self.regions[call.function.name]
        region.costs[visit.objects.total()] += 1
        region.exact &= visit.exact
        if len(region.first) < LISTED_VISITS:
            region.first.append(visit)
