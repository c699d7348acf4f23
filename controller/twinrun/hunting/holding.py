"""Holds still what no call gives, for as long as no pins suffice: fresh memory, addresses and the loader's bytes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from twinrun.compare.files import Difference
from twinrun.diffing.results import compare_results, result_of
from twinrun.errors import UsageError
from twinrun.hunting.causes.addresses import held_addresses
from twinrun.hunting.causes.loader import held_loader_bytes
from twinrun.hunting.finding import Cause
from twinrun.hunting.inspecting import look_for_uninitialised_memory
from twinrun.hunting.search import Disagreement, SearchResult
from twinrun.hunting.sites import Site
from twinrun.hunting.trials import Held, Trials
from twinrun.verdicts.luck import coincidence
from twinrun.verdicts.standard import FULL

_RELEASED_AT_ONCE, _MOST_RELEASED = 2, 12
_AGREED_IN_ANY_SEARCH = 3
"""A search that succeeds has seen a reference and its twins agree, besides the runs that make it sure."""


class Holding:
    """Searches with more and more held still. `search` takes the number of runs that must agree."""

    def __init__(self, trials: Trials, search: Callable[[int], SearchResult[Site]]) -> None:
        self._trials, self._search = trials, search
        self.notes: list[str] = []
        self._has_tried = False
        self._memory: list[Cause] = []
        self._known_by_agreement: list[Cause] = []

    def causes(self, *, runs_agree: bool) -> list[Cause]:
        """Return the causes that are held still. Those that only an agreement showed fall with that agreement."""
        found = self._memory + self._known_by_agreement if runs_agree else self._memory
        return [replace(cause, held=True) for cause in found]

    def search(self, sure: int) -> SearchResult[Site]:
        """Return what a search finds with the least held still that makes runs agree, or with all that was tried.

        Memory comes first, since it is full of old pointers. Holding those still would only hide it.
        """
        trials = self._trials
        found = self._search(sure)
        if not found.disagreement or self._has_tried:
            return found
        self._has_tried = True
        on_linux = trials.first.run.system.startswith("Linux")
        can_hold_addresses = self._look_at_memory(on_linux and not trials.probe.spec.fixed_addresses)
        if self._memory:
            found = self._search_holding(Held(fill=0), sure)
        if (without := found.disagreement) and can_hold_addresses:
            found = self._search_holding(replace(trials.held, addresses=True), sure)
            if not found.disagreement:
                self._name(held_addresses, without, replace(trials.held, addresses=False), sure)
        if found.disagreement and on_linux:
            return self._with_loader_bytes(found.disagreement, sure) or found
        return found

    def _with_loader_bytes(self, without: Disagreement, sure: int) -> SearchResult[Site] | None:
        """Search with the loader's bytes pinned too. If that helps, find out whether addresses matter at all."""
        trials, before = self._trials, self._trials.held
        found = self._search_holding(replace(before, loader_bytes=True), sure)
        if found.disagreement:
            trials.held = before
            return None
        self._name(held_loader_bytes, without, before, sure)
        if not before.addresses:
            return found
        released = replace(trials.held, addresses=False)
        with_random_addresses = self._search_holding(released, sure)
        if not with_random_addresses.disagreement:
            return with_random_addresses
        trials.held = replace(released, addresses=True)
        self._name(held_addresses, with_random_addresses.disagreement, released, sure)
        return found

    def _search_holding(self, held: Held, sure: int) -> SearchResult[Site]:
        self._trials.held = held
        return self._search(sure)

    def _look_at_memory(self, tries_addresses: bool) -> bool:
        """Look for uninitialised memory, if possible with addresses held still. Return whether they were."""
        try:
            cause = look_for_uninitialised_memory(self._trials, Held(addresses=tries_addresses))
        except UsageError as refusal:
            if not tries_addresses:
                raise
            self.notes.append(f"Addresses were not held still. {refusal.cause}")
            return self._look_at_memory(tries_addresses=False)
        self._memory = [cause] if cause else []
        return tries_addresses

    def _name(
        self,
        cause_of: Callable[[Sequence[Difference]], Cause],
        without: Disagreement,
        released: Held,
        sure: int,
    ) -> None:
        """Name a cause, since runs agree now and gave the results `without` when only `released` was held still."""
        cause = cause_of(compare_results(*(self._trials.by_result[result] for result in without)).differences)
        if not self._is_more_than_luck(without, released, sure):
            doubt = "But they differ so seldom that their agreement may be luck, and the cause another."
            cause = replace(cause, seen=f"{cause.seen} {doubt}")
        self._known_by_agreement.append(cause)

    def _is_more_than_luck(self, without: Disagreement, released: Held, sure: int) -> bool:
        """Take runs with less held still, until they differ too often for the agreement of the others to be luck."""
        trials, others = self._trials, list(without)
        at_once = max(_RELEASED_AT_ONCE, len(trials.questions.guests) - 1)
        held = trials.take_pinned([trials.held], {}, "with more held still")
        agreeing = [result_of(capture) for capture in held] * (sure + _AGREED_IN_ANY_SEARCH + 1)
        for _ in range(0, _MOST_RELEASED, at_once):
            others += map(result_of, trials.take_pinned([released] * at_once, {}, "with less held still"))
            if coincidence(agreeing, others) <= FULL.pinned_luck:
                return True
        return False
