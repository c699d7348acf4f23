"""Words that were taken from a generator's objects, and their totals by call site."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Flags, Groups, Indices, Rows, paired
from twinrun.generators.tallies import MAX_BOUNDS, AccountTally, SiteTally, Visit
from twinrun.generators.timeline import CallColumns

NOT_ONE_THREAD = -1


class Spending(NamedTuple):
    """Amounts of words, as columns. Each is a draw that has returned, or a leak that a reading has brought to light."""

    moment: Indices
    """The moment at which the amount became known."""
    account: Indices
    words: Indices
    exact: Flags
    since: Indices
    """The words were drawn after the entry of the call with this `seq`, in the moment's thread, or `NOT_ONE_THREAD`."""

    def joined(self, other: "Spending") -> "Spending":
        """Return these amounts, followed by the other's."""
        return Spending._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


def add_to_sites(
    payers: Sequence[AccountTally | Visit],
    payer: Indices,
    calls: CallColumns,
    draws: Indices,
    words_per_try: Indices,
) -> None:
    """Add each of the `draws` to the tally of its call site. `payer` says which of the `payers` has that tally."""
    site, words, has_bound = calls.site[draws], calls.words[draws], calls.has_bound[draws]
    tries = words // words_per_try[calls.function[draws]]
    groups = Groups(paired(payer, site))
    tallies = [payers[payer[first]].sites[int(site[first])] for first in groups.first.tolist()]
    for tally, count, taken, inexact, with_bound, redraws in zip(
        tallies,
        groups.sizes(),
        groups.sums(words),
        groups.sums(~calls.exact[draws]),
        groups.sums(has_bound),
        groups.sums(np.where(has_bound, np.maximum(tries - 1, 0), 0)),
        strict=True,
    ):
        tally.calls += count
        tally.words += taken
        if inexact:
            tally.exact = False
        if with_bound:
            tally.redraws = (tally.redraws or 0) + redraws
    _count_bounds(tallies, groups.codes[has_bound], calls.bound[draws[has_bound]])


def _count_bounds(tallies: list[SiteTally], tally_numbers: Indices, bounds: Rows) -> None:
    """Count each bound in the tally with the corresponding number. A tally keeps only its first `MAX_BOUNDS`."""
    pairs = Groups(paired(tally_numbers, Groups(bounds).codes))
    for number, bound, count in zip(
        tally_numbers[pairs.first].tolist(), bounds[pairs.first].tolist(), pairs.sizes(), strict=True
    ):
        seen = tallies[number].bounds
        if bound in seen or len(seen) < MAX_BOUNDS:
            seen[bound] += count
