"""The search for the inputs that matter. It knows a program only by the results of its runs.

A disagreement is proof and an agreement may be luck, so nothing here rests on one agreement.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Generic, TypeVar

from twinrun.hunting.questions import Question, Questions

C = TypeVar("C", bound=Hashable)

_ROUNDS = 4
"""How often the search starts to narrow again, with four times the runs, after an agreement proves to be luck."""
_TWINS = 2

Disagreement = tuple[str, str]
"""Two results that differ."""


@dataclass(frozen=True)
class Needed(Generic[C]):
    """A candidate that must be pinned."""

    candidate: C
    results: Disagreement | None
    """The results with everything else pinned, or None if the other pins break the program without this one."""
    latent: bool = False
    """Whether it is a clock that runs agreed on today, and would not on another day or a slower machine."""


@dataclass(frozen=True)
class SearchResult(Generic[C]):
    """What a search found out about the candidates. Those that it does not name need no pin."""

    needed: tuple[Needed[C], ...] = ()
    harmful: tuple[C, ...] = ()
    """The candidates whose pin breaks the program."""
    covered: tuple[C, ...] = ()
    """The roots that matter, but only by way of a needed seed."""
    disagreement: Disagreement | None = None
    """Two results with all the rest pinned, if no pins suffice."""


class BrokenError(Exception):
    """The program breaks, and no pin is to blame."""


def narrow(candidates: Sequence[C], suffices: Callable[[list[C]], bool], base: Sequence[C] = ()) -> list[C]:
    """Return a part of `candidates` that suffices together with `base`, and has none to spare.

    All the candidates must suffice, and `base` alone must not. This is Junker's QuickXplain, which finds k of n
    in at most 2k log2(n/k) + 2k questions. Earlier candidates are preferred.
    """
    if len(candidates) <= 1:
        return list(candidates)
    first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
    if suffices([*base, *first]):
        return narrow(first, suffices, base)
    late = narrow(second, suffices, [*base, *first])
    if suffices([*base, *late]):
        return late
    return narrow(first, suffices, [*base, *late]) + late


def search(
    run: Questions[C], roots: Sequence[C], derived: Sequence[C], clocks: Mapping[C, str], sure: int
) -> SearchResult[C]:
    """Find the fewest candidates that must be pinned for runs to agree.

    `roots` are what the program gets from outside. `derived` are seeds that it works out, which hide the roots
    that they come from, so they are pinned only where the roots do not suffice, or where fewer pins then do.
    `clocks` says which clock each candidate reads, for those that read one. `sure` is how many runs must agree
    before an input is held to be idle.
    """
    run.forget()
    searcher = _Searcher(run, clocks, sure)
    among_roots = searcher.among(roots)
    if not derived:
        return among_roots
    if among_roots.disagreement:
        return searcher.among([*derived, *roots])
    needed_roots = [needed.candidate for needed in among_roots.needed]
    if len(needed_roots) > 1:
        with_seeds = searcher.among([*derived, *needed_roots], fewer_than=len(needed_roots))
        if kept := [needed.candidate for needed in with_seeds.needed]:
            return replace(with_seeds, covered=tuple(root for root in needed_roots if root not in kept))
    return replace(among_roots, harmful=tuple(searcher.harmful))


def _all_but(candidates: Sequence[C], *left_out: C) -> list[C]:
    return [candidate for candidate in candidates if candidate not in left_out]


def _split(candidates: Sequence[C], parts: int) -> list[list[C]]:
    """Cut the candidates into that many groups of neighbours, or into two at least. No group is empty."""
    total = len(candidates)
    parts = min(max(parts, 2), total)
    return [list(candidates[part * total // parts : (part + 1) * total // parts]) for part in range(parts)]


def _without_each(everything: Sequence[C], groups: Iterable[list[C]]) -> list[Question[C]]:
    return [Question(frozenset(_all_but(everything, *group)), shaken=True) for group in groups]


class _Searcher(Generic[C]):
    """Asks the program questions of the form: with these pinned, do runs give the reference result?"""

    def __init__(self, run: Questions[C], clocks: Mapping[C, str], sure: int) -> None:
        self._run, self._clocks, self._sure = run, clocks, sure
        self.harmful: list[C] = []
        self._reference = ""
        """The result of a run with everything pinned."""

    def among(self, candidates: Sequence[C], fewer_than: int | None = None) -> SearchResult[C]:
        """Find which of these candidates are needed. The result is empty if they are not `fewer_than` that."""
        everything = _all_but(candidates, *self.harmful)
        on_each_guest = [Question(frozenset(everything))] * max(self._run.guests_to_compare(), _TWINS)
        with self._run.expecting(
            [*on_each_guest, *_without_each(everything, self._first_groups(everything))]
        ):
            everything = self._drop_harmful(everything)
        on_the_guests = self._run.compare_guests(everything)
        if len(on_the_guests) > 1:
            return SearchResult(
                harmful=tuple(self.harmful), disagreement=(on_the_guests[0], on_the_guests[1])
            )
        if on_the_guests:
            self._reference = on_the_guests[0]
        with self._run.expecting([Question(frozenset(everything), later=True)]):
            found = self._indispensable(everything) if len(self._run.guests) > 1 else []
            with self._run.expecting(self._to_confirm(found, everything, doubtful=fewer_than is not None)):
                return self._complete(found, everything, fewer_than)

    def _first_groups(self, everything: list[C]) -> list[list[C]]:
        """Return a group of candidates for each guest but one, which takes the reference's later twin."""
        return _split(everything, len(self._run.guests) - 1)

    def _indispensable(self, everything: list[C]) -> list[C]:
        """Return the candidates without which all the others do not suffice.

        Each guest leaves out one group, and only the groups that are missed are split further. Where one candidate
        can stand in for another, this finds neither.
        """
        found: set[C] = set()
        groups = self._first_groups(everything)
        while groups:
            with self._run.expecting(_without_each(everything, groups)):
                missed = [
                    group
                    for group in groups
                    if not self._suffices(_all_but(everything, *group), 1, shake=True)
                ]
            found.update(group[0] for group in missed if len(group) == 1)
            larger = [group for group in missed if len(group) > 1]
            groups = [
                part for group in larger for part in _split(group, len(self._run.guests) // len(larger))
            ]
        return [candidate for candidate in everything if candidate in found]

    def _to_confirm(self, found: list[C], everything: list[C], *, doubtful: bool) -> list[Question[C]]:
        """Return what `_complete` will ask if these candidates are the answer. If that is `doubtful`, add others."""
        questions = [Question(frozenset(found), shaken=True)]
        if doubtful:
            questions += [
                Question(frozenset([*found, other]), shaken=True) for other in _all_but(everything, *found)
            ]
        others = {candidate: frozenset(_all_but(found, candidate)) for candidate in found}
        questions += [Question(rest) for rest in others.values() for _ in range(_TWINS)]
        questions += [Question(frozenset(found))] * self._sure
        questions += [Question(rest, later=True) for rest in others.values()]
        return questions + [
            Question(rest, shaken=True) for candidate, rest in others.items() if candidate in self._clocks
        ]

    def _complete(self, found: list[C], everything: list[C], fewer_than: int | None) -> SearchResult[C]:
        """Add to those `found` until they suffice, and then make sure that each of them is needed."""
        other_result = self._other_result(everything, _TWINS)
        for number in range(_ROUNDS):
            if other_result:
                return SearchResult(harmful=tuple(self.harmful), disagreement=(self._reference, other_result))
            patience = 4**number
            found = found + self._narrow(_all_but(everything, *found), found, patience)
            if fewer_than is not None and len(found) >= fewer_than:
                return SearchResult()
            if self._suffices(found, max(self._sure, 2 * patience), shake=False):
                break
            # Some agreement on the way was luck: either of a part, or of the whole.
            other_result = self._other_result(everything, max(self._sure, 4 * patience))
        else:
            found = everything  # No part could be trusted, so each is tried by leaving it out.
        needed = list(self._leave_each_out(found))
        while (fewer := self._without_partners(needed)) is not None:
            needed = list(self._leave_each_out(fewer))
        return SearchResult(tuple(self._mark_stopwatches(needed)), tuple(self.harmful))

    def _drop_harmful(self, candidates: list[C]) -> list[C]:
        """Drop pins until the program runs with the rest, and take that run's result as the reference."""
        while (result := self._run_with_retry(candidates)) is None:
            if not candidates or self._run_with_retry([]) is None:
                raise BrokenError
            culprit = narrow(candidates, lambda some: self._run(some) is None)[-1]
            self.harmful.append(culprit)
            candidates = _all_but(candidates, culprit)
        self._reference = result
        return candidates

    def _run_with_retry(self, pinned: list[C]) -> str | None:
        """Run the program, and once more if it breaks, since one run may break by accident."""
        return self._run(pinned) or self._run(pinned)

    def _other_result(self, pinned: list[C], runs: int) -> str | None:
        """Return the first result of these runs that is not the reference, or None if there is none."""
        with self._run.expecting([Question(frozenset(pinned))] * (runs - 1)):
            for number in range(runs):
                result = self._run(pinned, later=number == 1)
                if result not in (self._reference, None):
                    return result
        return None

    def _narrow(self, rest: list[C], found: list[C], patience: int) -> list[C]:
        """Return what must be added from `rest` to those `found`, believing an agreement of `patience` runs."""

        def suffices(some: list[C]) -> bool:
            return self._suffices(some, patience, shake=True)

        # After the first round, `found` is known not to suffice.
        if patience == 1 and suffices(found):
            return []
        return narrow(rest, suffices, found)

    def _suffices(self, pinned: list[C], runs: int, *, shake: bool) -> bool:
        """Return whether that many runs with these pins all give the reference.

        If `shake`, the first has its other clocks shaken, which shows at once what a real clock might show one
        time in a hundred. Should that break the program, a plain run takes its place.
        """
        with self._run.expecting([Question(frozenset(pinned))] * (runs - 1 if shake else runs)):
            for number in range(runs):
                result = self._run(pinned, shaken=True) if shake and number == 0 else None
                if (result or self._run(pinned)) != self._reference:
                    return False
        return True

    def _leave_each_out(self, found: list[C]) -> Iterator[Needed[C]]:
        """Leave each candidate out in turn, which shows what it moves, or that it was blamed for another's doing."""
        # All the first runs go first, so that their twins need not each wait for a new second.
        twins = [Question(frozenset(_all_but(found, candidate))) for candidate in found] * _TWINS
        with self._run.expecting(twins):
            firsts = {candidate: self._run_with_retry(_all_but(found, candidate)) for candidate in found}
        for candidate in list(found):
            rest = _all_but(found, candidate)
            first = firsts.get(candidate) or self._run_with_retry(rest)
            if needed := self._try_without(candidate, rest, first):
                yield needed
            else:
                found, firsts = rest, {}

    def _try_without(self, candidate: C, rest: list[C], first: str | None) -> Needed[C] | None:
        """Return why a candidate is needed, or None if runs with only the `rest` pinned all give the result `first`."""
        if first is None:
            return Needed(candidate, None)
        runs = max(self._sure, _TWINS)
        for number in range(runs):
            # Once twins have agreed, the remaining runs will probably all be needed.
            with self._run.expecting([Question(frozenset(rest))] * (runs - number if number > 1 else 0)):
                result = self._run(rest, later=number == 1)
            if result and result != first:
                return Needed(candidate, (first, result))
            if number == 1 and candidate in self._clocks:
                # Runs agree today, but the clock may still show on another day.
                moved = first if first != self._reference else self._run(rest, shaken=True)
                if moved is not None and moved != self._reference:
                    return Needed(candidate, (self._reference, moved), latent=True)
        self._reference = first
        return None

    def _without_partners(self, needed: list[Needed[C]]) -> list[C] | None:
        """Return the candidates without some that only each other need, or None if there are no such ones.

        Two reads of a thread's id may have to be equal, so that a pin on either alone breaks the program. Leaving
        out one at a time then keeps both, although neither changes the result.
        """
        partners = [one.candidate for one in needed if one.results is None]
        groups: list[tuple[C, ...]] = list(combinations(partners, 2))
        if len(partners) > 2:
            groups.insert(0, tuple(partners))
        for group in groups:
            rest = _all_but([one.candidate for one in needed], *group)
            if self._suffices(rest, max(self._sure, _TWINS), shake=True):
                return rest
        return None

    def _mark_stopwatches(self, needed: list[Needed[C]]) -> list[Needed[C]]:
        """Mark as latent the callers of a clock that are needed only by each other.

        Two reads that time something differ when only one is pinned, even if the time never shows.
        """
        clock_of = {one.candidate: self._clocks.get(one.candidate) for one in needed}
        stopwatches = set()
        for clock, callers in Counter(clock_of.values()).items():
            if clock and callers > 1:
                rest = [candidate for candidate, read in clock_of.items() if read != clock]
                if self._runs_agree(rest):
                    stopwatches.add(clock)
        return [
            replace(one, latent=True) if clock_of[one.candidate] in stopwatches else one for one in needed
        ]

    def _runs_agree(self, pinned: list[C]) -> bool:
        """Return whether a run with these pins is sound, and twins in a later second give its result too."""
        first = self._run(pinned)
        return bool(first) and all(self._run(pinned, later=number == 0) == first for number in range(_TWINS))
