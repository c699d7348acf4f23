"""Words that were taken from a generator's objects, and their totals by call site."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twinrun.captures.log import Indices
from twinrun.generators.grouping import Groups
from twinrun.generators.tallies import MAX_BOUNDS, Book, Visit
from twinrun.generators.timeline import CallColumns, Flags


class Spending(NamedTuple):
    """Draws as they return, or words that went unseen as they are found."""

    moment: Indices
    owner: Indices
    words: Indices
    exact: Flags
    since: Indices
    """The `seq` of the earliest call concerned, or -1 if they are not all in the moment's thread."""

    def joined(self, other: "Spending") -> "Spending":
        return Spending._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


def add_to_sites(
    holders: Sequence[Book | Visit], holder: Indices, calls: CallColumns, draws: Indices, tries: Indices
) -> None:
    """Each of `draws` goes to one of `holders`. `tries` is how many words one try of each function takes."""
    site, words, bounded = calls.site[draws], calls.words[draws], calls.bounded[draws]
    groups = Groups(holder << 32 | site)
    redraws = np.maximum(words // tries[calls.function[draws]] - 1, 0) * bounded
    tallies = [
        holders[at].sites[number]
        for at, number in zip(holder[groups.first].tolist(), site[groups.first].tolist(), strict=True)
    ]
    totals = groups.sums(1, words, ~calls.exact[draws], bounded, redraws)
    for tally, count, taken, inexact, with_bound, again in zip(tallies, *totals, strict=True):
        tally.calls += count
        tally.words += taken
        tally.exact &= not inexact
        tally.redraws = (tally.redraws or 0) + again if with_bound else tally.redraws
    bounds, codes = calls.bound[draws[bounded]], groups.codes[bounded]
    pairs = Groups(codes << 32 | Groups(bounds).codes)
    for code, bound, count in zip(
        codes[pairs.first].tolist(), bounds[pairs.first].tolist(), *pairs.sums(1), strict=True
    ):
        if bound in (seen := tallies[code].bounds) or len(seen) < MAX_BOUNDS:
            seen[bound] += count
