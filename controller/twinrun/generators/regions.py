"""What each call of a region cost: the words that were taken while it was open, in its thread."""

from itertools import islice

import numpy as np

from twinrun.captures.log import EventLog, Indices
from twinrun.generators.calls import Generator, read_calls
from twinrun.generators.grouping import Groups, all_open
from twinrun.generators.spending import Spending, add_to_sites
from twinrun.generators.tallies import RegionTally, Visit
from twinrun.generators.timeline import Stretch, Timeline

LISTED_VISITS = 200


class Regions:
    def __init__(self, log: EventLog, generator: Generator, timeline: Timeline, names: list[str]) -> None:
        self._timeline, self._names, self._counted = timeline, names, bool(generator.direction)
        self.tallies = {
            each.name: RegionTally(list(map(Visit, islice(read_calls(log, [each]), LISTED_VISITS))))
            for each in generator.having("region")
        }
        listed = (visit for tally in self.tallies.values() for visit in tally.first)
        self._listed = sorted(listed, key=lambda visit: visit.call.seq)
        self._seqs = np.array([visit.call.seq for visit in self._listed], np.uint64).view(np.int64)

    def add(
        self, stretch: Stretch, visits: Indices, drawn: Spending, leaked: Spending, tries: Indices
    ) -> None:
        """`visits` are the stretch's calls of regions."""
        calls, count = stretch.calls, len(stretch)
        entries = stretch.in_lane(calls.thread[visits], visits)
        visits, entries = visits[order := np.argsort(entries, kind="stable")], entries[order]
        exits = stretch.in_lane(calls.thread[visits], count + visits)
        listed = np.full(count, -1)
        known = visits[np.isin(calls.seq[visits], self._seqs)]
        listed[known] = np.searchsorted(self._seqs, calls.seq[known]).clip(max=len(self._seqs) - 1)
        spent = drawn.joined(leaked)
        spender, unseen = spent.moment % count, np.arange(len(spent.moment)) >= len(drawn.moment)
        for found, at in all_open(entries, exits, stretch.in_lane(calls.thread[spender], spent.moment)):
            # Only words that went between two readings inside a region are surely its own.
            inside = calls.seq[visits[found]] <= spent.since[at]
            visit, at = visits[found[inside]], at[inside]
            np.add.at(calls.words, visit, spent.words[at])
            np.add.at(calls.unexplained, visit, spent.words[at] * unseen[at])
            calls.exact[visit[~spent.exact[at]]] = False
            shown = np.flatnonzero(listed[visit] >= 0)
            shown = shown[np.argsort(stretch.rank[spent.moment[at[shown]]], kind="stable")]
            holder, at = listed[visit[shown]], at[shown]
            add_to_sites(self._listed, holder[~unseen[at]], calls, spender[at[~unseen[at]]], tries)
            groups = Groups(holder << 32 | spent.owner[at])
            for first, words in zip(groups.first.tolist(), *groups.sums(spent.words[at]), strict=True):
                self._listed[holder[first]].objects[self._names[spent.owner[at[first]]]] += words
        self._leave(stretch, visits[stretch.present[count + visits] | stretch.is_last], listed)

    def _leave(self, stretch: Stretch, visits: Indices, listed: Indices) -> None:
        calls = stretch.calls
        owned = calls.owner[0] < len(self._names)
        exact = calls.exact & owned & stretch.present[len(stretch) :] & self._counted
        for number in np.unique(calls.function[visits]).tolist():
            tally, own = (
                self.tallies[self._timeline.functions[number].name],
                visits[calls.function[visits] == number],
            )
            tally.costs.update(calls.words[own].tolist())
            tally.exact &= bool(exact[own].all())
        for at in visits[listed[visits] >= 0].tolist():
            visit = self._listed[listed[at]]
            visit.owner = self._names[calls.owner[0, at]] if owned[at] else None
            visit.exact, visit.unexplained = bool(exact[at]), int(calls.unexplained[at])
