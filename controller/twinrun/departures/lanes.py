"""Lays some of the original's events beside some of a trace's lines, and finds where the two first part."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Indices
from twinrun.departures.fields import FieldComparer
from twinrun.departures.inlined import DrawLane, InlinedLines, Miscount
from twinrun.departures.inlined_results import WrongResult
from twinrun.departures.original import Original
from twinrun.departures.sites import SitePair, Sites, WrongSite
from twinrun.departures.trace import Trace
from twinrun.formats.base import Difference

END_OF_RUN = 1 << 62
_LISTED_IN_A_FIELD = 20


class Lane(NamedTuple):
    """Some events, and the lines that should stand for them. Those of inlined draws lie among the lines."""

    events: Indices
    lines: Indices
    miscounts: list[Miscount]


@dataclass(frozen=True)
class Parting:
    """Where a lane's two sides part. If none of the last four says how, they go on with different calls."""

    time: int
    """When it shows in the original. An exit has twice its `seq`, and an entry one more."""
    before: Indices
    """The lane's earlier events."""
    event: int | None
    line: int | None
    fields: dict[str, list[Difference]] = field(default_factory=dict)
    wrong_site: WrongSite | None = None
    miscount: Miscount | None = None
    wrong_result: WrongResult | None = None


class Pairing:
    """One way to read a trace: with or without lines for the original's nested draws, and for its inlined ones."""

    def __init__(
        self,
        original: Original,
        trace: Trace,
        sites: Sites,
        events: Indices,
        draw_lanes: list[DrawLane],
        inlined: InlinedLines,
    ) -> None:
        self.original, self.trace, self.sites = original, trace, sites
        self.draw_lanes, self.inlined = draw_lanes, inlined
        self.fields = FieldComparer(original, trace)
        lines = np.flatnonzero(np.isin(trace.hooks, list(original.readers)))
        self.whole = Lane(events, lines, inlined.miscounts)
        self.parting = self.first_parting(self.whole)
        """Where all hooks, in their one order, part."""

    def agrees_until(self) -> int:
        """Return the `seq` of the call at which this reading of the trace is first contradicted."""
        if not self.parting:
            return END_OF_RUN + 1
        event, wrong = self.parting.event, self.parting.wrong_site
        if wrong and wrong.rival and wrong.rival.line > wrong.pair.line:
            pair = int(np.searchsorted(self.hooked(self.whole.lines), wrong.rival.line))
            event = _item(self.whole.events, pair)
        return END_OF_RUN if event is None else int(self.original.seq[event])

    def hooked(self, lines: Indices) -> Indices:
        """Return those of these lines that have a counterpart among the events."""
        return lines[~self.inlined.is_inlined[lines]]

    def first_parting(self, lane: Lane, equal_until: int = 0) -> Parting | None:
        """Return where a lane's sides part. The fields of calls that ended before `equal_until` are known to agree."""
        events, lines = lane.events, self.hooked(lane.lines)
        shared = min(len(events), len(lines))
        unlike = np.flatnonzero(self.original.hooks[events[:shared]] != self.trace.hooks[lines[:shared]])
        in_order = int(unlike[0]) if len(unlike) else shared

        # Of partings at one time, the first in this list counts.
        found = []
        for wrong in sorted(self.inlined.wrong_results, key=lambda wrong: wrong.line):
            if wrong.line in lane.lines:
                pair = int(np.searchsorted(lines, wrong.line))
                found.append(replace(self._at(events, pair, wrong.line), wrong_result=wrong))
        for miscount in lane.miscounts:
            pair = len(events) if miscount.event is None else int(np.searchsorted(events, miscount.event))
            found.append(replace(self._at(events, pair, miscount.line), miscount=miscount))
        found += self._in_fields(events[:in_order], lines, equal_until)
        if in_order < max(len(events), len(lines)):
            found.append(self._at(events, in_order, _item(lines, in_order)))
        first = min(found, key=lambda parting: (parting.time, -len(parting.before)), default=None)
        if first:
            inside = (other for other in found if self._is_draw_within(first, other, lane))
            first = min(inside, key=lambda parting: parting.time, default=first)

        # Sites are paired only as far as all else agrees, and in the call where it stops doing so.
        learned_from = in_order
        if first and first.event is not None:
            last_seq = max(first.time // 2 - 1, int(self.original.seq[first.event]))
            learned_from = min(in_order, int(np.searchsorted(self.original.seq[events], last_seq, "right")))
        return self._with_sites(lane, lines, learned_from, first)

    def site_pairs(self, lane: Lane, pairs: int) -> list[SitePair]:
        """Return the names and callers of the lane's first pairs, and of the inlined draws among and after them."""
        hooked = self.hooked(lane.lines)
        lines = lane.lines if pairs >= len(hooked) else lane.lines[lane.lines < hooked[pairs]]
        callers = np.full(len(lines), self.sites.inlined)
        callers[~self.inlined.is_inlined[lines]] = self.original.callers[lane.events[:pairs]]
        return self.sites.pairs(lines, callers)

    def _with_sites(self, lane: Lane, lines: Indices, pairs: int, first: Parting | None) -> Parting | None:
        """Return `first`, or the call by a wrong site if there is one that is not later."""
        wrong = self.sites.first_wrong(self.site_pairs(lane, pairs))
        if not wrong or (first and first.wrong_result and first.wrong_result.line < wrong.pair.line):
            return first
        at = self._at(lane.events, int(np.searchsorted(lines, wrong.pair.line)), wrong.pair.line)
        if first and first.time < at.time and not self._is_draw_within(first, at, lane):
            return first
        if at.event is None or self.inlined.is_inlined[wrong.pair.line]:
            return replace(at, wrong_site=wrong)
        return replace(at, fields=self._all_fields(at.event, wrong.pair.line), wrong_site=wrong)

    def _is_draw_within(self, outer: Parting, other: Parting, lane: Lane) -> bool:
        """Return whether `outer` is in what a region returns, and `other` in a draw at the end of that call.

        Such a draw has no event of its own, so it shows only at the next one, but it came before the return.
        """
        original = self.original
        if outer.event is None or outer.time % 2 or original.hooks[outer.event] not in original.regions:
            return False
        if other.fields or not (other.miscount or self._is_draw(other.line)):
            return False
        pair = (
            len(other.before) if other.line is None else np.searchsorted(self.hooked(lane.lines), other.line)
        )
        return bool(
            len(outer.before) < pair <= np.searchsorted(original.seq[lane.events], original.end[outer.event])
        )

    def _is_draw(self, line: int | None) -> bool:
        return line is not None and self.original.draws_of(int(self.trace.hooks[line])) is not None

    def _at(self, events: Indices, pair: int, line: int | None) -> Parting:
        event = _item(events, pair)
        time = END_OF_RUN if event is None else 2 * int(self.original.seq[event]) + 1
        return Parting(time, events[:pair], event, line)

    def _in_fields(self, events: Indices, lines: Indices, equal_until: int) -> Iterator[Parting]:
        """Yield the first call in which each field differs. A field that is read at exit differs at that time."""
        original = self.original
        hooks, is_open = original.hooks[events], 2 * original.end[events] >= equal_until
        for hook in original.readers:
            # A draw at the end of a region is put before the region's return, which may then differ too.
            pairs = np.flatnonzero((hooks == hook) & (is_open | (hook in original.regions)))
            for found in self.fields.unequal(hook, events[pairs], lines[pairs]):
                pair = int(pairs[found.pair])
                event, line = int(events[pair]), int(lines[pair])
                time = 2 * original.end[event] if found.at_exit else 2 * original.seq[event] + 1
                yield Parting(int(time), events[:pair], event, line, self._all_fields(event, line))

    def _all_fields(self, event: int, line: int) -> dict[str, list[Difference]]:
        """Return how each field of one pair differs, with those that are read at entry first."""
        found = self.fields.unequal(int(self.original.hooks[event]), np.array([event]), np.array([line]))
        return {
            each.name: list(islice(each.differences, _LISTED_IN_A_FIELD))
            for each in sorted(found, key=lambda each: each.at_exit)
        }


def _item(indices: Indices, at: int) -> int | None:
    return int(indices[at]) if at < len(indices) else None
