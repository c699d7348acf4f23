"""The search for the inputs that matter. It knows a program only by the results of its runs.

A disagreement is proof and an agreement may be luck, so nothing here rests on one agreement.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

C = TypeVar("C", bound=Hashable)
C_contra = TypeVar("C_contra", bound=Hashable, contravariant=True)

_ROUNDS = 4
_TWINS = 2


class Experiment(Protocol[C_contra]):
    def __call__(
        self, pinned: Collection[C_contra], *, shaken: bool = False, later: bool = False
    ) -> str | None:
        """The result of a fresh process, or None if it broke.

        If `shaken`, the clocks that are not pinned show another date and race. If `later`, it starts in
        a later second than the last run with the same pins.
        """


@dataclass(frozen=True)
class Needed(Generic[C]):
    candidate: C
    results: tuple[str, str] | None
    """Two that differ with everything else pinned. None if the other pins break the program without this one."""
    latent: bool = False
    """Whether it is a clock that runs agreed on today, and would not on another day or a slower machine."""


@dataclass(frozen=True)
class SearchResult(Generic[C]):
    needed: tuple[Needed[C], ...] = ()
    harmful: tuple[C, ...] = ()
    """Those whose pin breaks the program."""
    covered: tuple[C, ...] = ()
    """Roots that matter, but only by way of a needed seed."""
    disagreement: tuple[str, str] | None = None
    """Two results with all the rest pinned, if no pins suffice."""


class BrokenError(Exception):
    """The program breaks, and no pin is to blame."""


def narrow(candidates: Sequence[C], suffices: Callable[[list[C]], bool], base: Sequence[C] = ()) -> list[C]:
    """A part of `candidates` that suffices with `base` and has none to spare, given that all do and none do not.

    Junker's QuickXplain: for k of n, at most 2k log2(n/k) + 2k questions. Earlier candidates are preferred.
    """
    if len(candidates) <= 1:
        return list(candidates)
    first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
    if suffices([*base, *first]):
        return narrow(first, suffices, base)
    late = narrow(second, suffices, [*base, *first])
    return late if suffices([*base, *late]) else narrow(first, suffices, [*base, *late]) + late


def search(
    run: Experiment[C], roots: Sequence[C], derived: Sequence[C], clocks: Mapping[C, str], sure: int
) -> SearchResult[C]:
    """`derived` are seeds that the program works out, and hide the roots that they come from.

    So they are pinned only where the roots do not suffice, or where fewer pins then do. `sure` is how
    many runs must agree before an input is held to be idle. `clocks` says which clock each such candidate reads.
    """
    hunt = _Search(run, clocks, sure)
    outcome = hunt.among(roots)
    if not derived:
        return outcome
    if outcome.disagreement:
        return hunt.among([*derived, *roots])
    found = [each.candidate for each in outcome.needed]
    if len(found) > 1:
        other = hunt.among([*derived, *found], fewer_than=len(found))
        if kept := [each.candidate for each in other.needed]:
            return replace(other, covered=tuple(each for each in found if each not in kept))
    return replace(outcome, harmful=tuple(hunt.harmful))


def _but(candidates: list[C], one: C) -> list[C]:
    return [each for each in candidates if each != one]


class _Search(Generic[C]):
    def __init__(self, run: Experiment[C], clocks: Mapping[C, str], sure: int) -> None:
        self.run, self.clocks, self.sure = run, clocks, sure
        self.harmful: list[C] = []
        self.reference = ""

    def among(self, candidates: Sequence[C], fewer_than: int | None = None) -> SearchResult[C]:
        everything = self._harmless([each for each in candidates if each not in self.harmful])
        found: list[C] = []
        other = self._dissent(everything, _TWINS)
        for patience in (4**number for number in range(_ROUNDS)):
            if other:
                return SearchResult(harmful=tuple(self.harmful), disagreement=(self.reference, other))
            found += self._narrow([each for each in everything if each not in found], found, patience)
            if fewer_than is not None and len(found) >= fewer_than:
                return SearchResult()
            if self._suffices(found, max(self.sure, 2 * patience), shake=False):
                break
            # Some agreement on the way was luck: either of a part, or of the whole.
            other = self._dissent(everything, max(self.sure, 4 * patience))
        else:
            found = everything
        needed = list(self._needed(found))
        return SearchResult(tuple(self._with_stopwatches(needed)), tuple(self.harmful))

    def _harmless(self, candidates: list[C]) -> list[C]:
        """Drops pins until the program runs with the rest, and takes that run as the reference."""
        while (result := self._twice(candidates)) is None:
            if not candidates or self._twice([]) is None:
                raise BrokenError
            culprit = narrow(candidates, lambda some: self.run(some) is None)[-1]
            self.harmful.append(culprit)
            candidates = _but(candidates, culprit)
        self.reference = result
        return candidates

    def _twice(self, pinned: list[C]) -> str | None:
        """One run may break by accident."""
        return self.run(pinned) or self.run(pinned)

    def _dissent(self, pinned: list[C], runs: int) -> str | None:
        results = (self.run(pinned, later=number == 1) for number in range(runs))
        return next((each for each in results if each not in (self.reference, None)), None)

    def _narrow(self, rest: list[C], found: list[C], patience: int) -> list[C]:
        def suffices(some: list[C]) -> bool:
            return self._suffices(some, patience, shake=True)

        # After the first round, `found` is known not to suffice.
        return [] if patience == 1 and suffices(found) else narrow(rest, suffices, found)

    def _suffices(self, pinned: list[C], runs: int, *, shake: bool) -> bool:
        """A shaken clock shows at once what a real one might show one time in a hundred."""
        for number in range(runs):
            result = self.run(pinned, shaken=True) if shake and number == 0 else None
            if (result or self.run(pinned)) != self.reference:
                return False
        return True

    def _needed(self, found: list[C]) -> Iterator[Needed[C]]:
        """Leaves each out in turn, which shows what it moves, or that it was blamed for another's doing."""
        # All the first runs go first, so that their twins need not each wait for a new second.
        firsts = {each: self._twice(_but(found, each)) for each in found}
        for candidate in list(found):
            rest = _but(found, candidate)
            if needed := self._without(candidate, rest, firsts.get(candidate) or self._twice(rest)):
                yield needed
            else:
                found, firsts = rest, {}

    def _without(self, candidate: C, rest: list[C], first: str | None) -> Needed[C] | None:
        if first is None:
            return Needed(candidate, None)
        for number in range(max(self.sure, _TWINS)):
            result = self.run(rest, later=number == 1)
            if result and result != first:
                return Needed(candidate, (first, result))
            if number == 1 and candidate in self.clocks:
                moved = first if first != self.reference else self.run(rest, shaken=True)
                if moved not in (self.reference, None):
                    return Needed(candidate, (self.reference, str(moved)), latent=True)
        self.reference = first
        return None

    def _with_stopwatches(self, needed: list[Needed[C]]) -> list[Needed[C]]:
        """Two reads that time something differ when only one is pinned, even if the time never shows."""
        clocks = [self.clocks.get(each.candidate) for each in needed]
        steady = set()
        for clock in filter(None, dict.fromkeys(clocks)):
            if clocks.count(clock) > 1:
                rest = [each.candidate for each in needed if self.clocks.get(each.candidate) != clock]
                first = self.run(rest)
                if first and all(self.run(rest, later=number == 0) == first for number in range(_TWINS)):
                    steady.add(clock)
        return [
            replace(each, latent=True) if self.clocks.get(each.candidate) in steady else each
            for each in needed
        ]
