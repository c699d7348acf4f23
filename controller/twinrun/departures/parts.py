"""Takes each generator, region and hook by itself, so that what an engine lacks does not hide what it has."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twinrun.departures.inlined import in_stretches
from twinrun.departures.lanes import Lane, Pairing
from twinrun.departures.result import PartKind


class PartLane(NamedTuple):
    kind: PartKind
    name: str
    lane: Lane


def part_lanes(pairing: Pairing) -> Iterator[PartLane]:
    """Yield the lane of each part that either side has a call of."""
    original, trace, whole = pairing.original, pairing.trace, pairing.whole
    parts = [
        PartLane(
            "generator",
            draws.name,
            Lane(draws.events, draws.lines, [each for each in whole.miscounts if each.lane == draws.name]),
        )
        for draws in pairing.draw_lanes
    ]
    parts += [
        PartLane("region", original.hook_names[hook], _inside(pairing, hook)) for hook in original.regions
    ]
    for hook in original.readers:
        events = whole.events[original.hooks[whole.events] == hook]
        parts.append(
            PartLane("hook", original.hook_names[hook], Lane(events, np.flatnonzero(trace.hooks == hook), []))
        )
    return (part for part in parts if len(part.lane.events) or len(part.lane.lines))


def _inside(pairing: Pairing, hook: int) -> Lane:
    """Return the calls of a region with the events inside them.

    A trace does not say when a call returns, so each of its calls gets as many lines as the original's has events,
    or those up to its next call.
    """
    original, (events, lines, _) = pairing.original, pairing.whole
    calls = np.flatnonzero(original.hooks[events] == hook)
    is_outermost = ~original.inside_another(events[calls])
    starts = calls[is_outermost]
    stops = np.searchsorted(original.seq[events], original.end[events[starts]])

    hooked = pairing.hooked(lines)
    their_calls = np.flatnonzero(pairing.trace.hooks[hooked] == hook)
    beyond = max(len(their_calls) - len(calls), 0)
    their_starts = their_calls[np.append(is_outermost, np.ones(beyond, bool))[: len(their_calls)]]
    sizes = np.append(stops - starts, np.ones(beyond, np.int64))[: len(their_starts)]
    their_stops = np.minimum(their_starts + sizes, np.append(their_starts[1:], len(hooked))[: len(sizes)])
    # The lines of inlined draws go with the line before them.
    among_all = np.append(np.searchsorted(lines, hooked), len(lines))
    inside = in_stretches(lines, among_all[their_starts], among_all[their_stops])
    return Lane(in_stretches(events, starts, stops), inside, [])
