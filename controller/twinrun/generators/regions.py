"""Works out what each call of a region cost: the words that its thread took while the call was open."""

from itertools import islice

import numpy as np

from twinrun.arrays import Flags, Groups, Indices, paired
from twinrun.captures.log import EventLog
from twinrun.generators.calls import Generator, read_calls
from twinrun.generators.intervals import all_open
from twinrun.generators.spending import Spending, add_to_sites
from twinrun.generators.tallies import RegionTally, Visit
from twinrun.generators.timeline import ENTRY, Stretch, Timeline

LISTED_VISITS = 200
_NOT_LISTED = -1


class Regions:
    """Totals the cost of all calls of each region, and itemises it for the first `LISTED_VISITS` of them."""

    def __init__(
        self, log: EventLog, generator: Generator, timeline: Timeline, object_names: list[str]
    ) -> None:
        self._timeline = timeline
        self._object_names = object_names
        self._is_counted = generator.is_counted
        self.tallies: dict[str, RegionTally] = {}
        for region in generator.having("region"):
            first_calls = islice(read_calls(log, [region]), LISTED_VISITS)
            self.tallies[region.name] = RegionTally([Visit(call) for call in first_calls])
        visits = (visit for tally in self.tallies.values() for visit in tally.first_visits)
        self._listed = sorted(visits, key=lambda visit: visit.call.seq)
        self._listed_seqs = np.array([visit.call.seq for visit in self._listed], np.uint64).view(np.int64)

    def charge(self, stretch: Stretch, region_calls: Indices, drawn: Spending, leaked: Spending) -> None:
        """Charge a stretch's draws and leaks to the calls of regions that were open around them."""
        calls = stretch.calls
        entries = stretch.lane_times(calls.thread[region_calls], region_calls)
        order = np.argsort(entries, kind="stable")
        region_calls, entries = region_calls[order], entries[order]
        exits = stretch.lane_times(calls.thread[region_calls], stretch.exits_of(region_calls))
        visit_numbers = self._visit_numbers(stretch, region_calls)

        spent = drawn.joined(leaked)
        is_leak = np.arange(len(spent.moment)) >= len(drawn.moment)
        times = stretch.lane_times(calls.thread[stretch.calls_of(spent.moment)], spent.moment)
        for open_calls, amounts in all_open(entries, exits, times):
            # Words are surely a region's own only if the reading before them was inside it too.
            is_inside = calls.seq[region_calls[open_calls]] <= spent.since[amounts]
            payers, amounts = region_calls[open_calls[is_inside]], amounts[is_inside]
            np.add.at(calls.words, payers, spent.words[amounts])
            np.add.at(calls.unexplained, payers, np.where(is_leak[amounts], spent.words[amounts], 0))
            calls.exact[payers[~spent.exact[amounts]]] = False

            is_listed = visit_numbers[payers] != _NOT_LISTED
            self._itemise(stretch, visit_numbers[payers[is_listed]], spent, amounts[is_listed], is_leak)

        if not stretch.is_last:
            region_calls = region_calls[stretch.returns[region_calls]]
        self._close(stretch, region_calls, visit_numbers)

    def _visit_numbers(self, stretch: Stretch, region_calls: Indices) -> Indices:
        """Return, for every call of the stretch, its index among the listed visits or `_NOT_LISTED`."""
        seq = stretch.calls.seq
        listed = region_calls[np.isin(seq[region_calls], self._listed_seqs)]
        numbers = np.full(len(stretch), _NOT_LISTED)
        numbers[listed] = np.searchsorted(self._listed_seqs, seq[listed]).clip(max=len(self._listed) - 1)
        return numbers

    def _itemise(
        self, stretch: Stretch, visits: Indices, spent: Spending, amounts: Indices, is_leak: Flags
    ) -> None:
        """Add each of these amounts to the corresponding listed visit, by call site and by object."""
        in_time = np.argsort(stretch.rank[spent.moment[amounts]], kind="stable")
        visits, amounts = visits[in_time], amounts[in_time]
        is_draw = ~is_leak[amounts]
        draws = stretch.calls_of(spent.moment[amounts[is_draw]])
        add_to_sites(self._listed, visits[is_draw], stretch.calls, draws, self._timeline.words_per_try)

        accounts = spent.account[amounts]
        groups = Groups(paired(visits, accounts))
        for first, words in zip(groups.first.tolist(), groups.sums(spent.words[amounts]), strict=True):
            self._listed[visits[first]].objects[self._object_names[accounts[first]]] += words

    def _close(self, stretch: Stretch, region_calls: Indices, visit_numbers: Indices) -> None:
        """Record the final cost of these calls, which have returned or never will."""
        calls = stretch.calls
        has_object = calls.account[ENTRY] < len(self._object_names)
        exact = calls.exact & has_object & stretch.returns & self._is_counted
        for number in np.unique(calls.function[region_calls]).tolist():
            tally = self.tallies[self._timeline.functions[number].name]
            own_calls = region_calls[calls.function[region_calls] == number]
            tally.costs.update(calls.words[own_calls].tolist())
            tally.exact &= bool(exact[own_calls].all())
        for call in region_calls[visit_numbers[region_calls] != _NOT_LISTED].tolist():
            visit = self._listed[visit_numbers[call]]
            if has_object[call]:
                visit.measured_object = self._object_names[calls.account[ENTRY, call]]
            visit.exact = bool(exact[call])
            visit.unexplained = int(calls.unexplained[call])
