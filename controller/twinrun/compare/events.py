"""Where the events of two captures differ, thread by thread."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from twinrun.captures.log import EventLog
from twinrun.compare.fields import HookTally, Lane, SeveralThreadsError, Spot, Tally, compare_hook
from twinrun.compare.order import first_out_of_order
from twinrun.compare.sides import Shared, Side, shared
from twinrun.compare.threads import end_of_agreement, pair_threads, survey
from twinrun.generators.calls import hooks_of
from twinrun.probe.generators.field_names import is_reading


@dataclass(frozen=True)
class Divergence:
    """A side is None if its thread makes no further call."""

    a: Spot | None
    b: Spot | None
    fields: tuple[str, ...] = ()
    """Those that differ. Empty if the two are not calls of one hook."""


@dataclass(frozen=True)
class EventDiff:
    shared: Shared
    first: Divergence | None
    out_of_order: Divergence | None
    """The first place where the threads call different hooks, or one goes on alone."""
    fields: dict[tuple[str, str], Tally]
    unpaired: Counter[str]
    """For each hook, the calls in a or in b that have no counterpart."""
    calls: dict[str, int]
    """For each hook, the pairs of calls that were compared."""
    unexamined_threads: int = 0
    """Threads that differ, but were not looked into."""


def diff_events(a: EventLog, b: EventLog) -> EventDiff:
    common, left, right = shared(a, b), Side(a), Side(b)
    gaps: Counter[tuple[str, str]] = Counter()
    beyond = 0
    try:
        found = [_compare_lanes((Lane(left), Lane(right)), common)]
    except SeveralThreadsError:
        with ThreadPoolExecutor(2) as pool:
            ours, theirs = pool.map(survey, (a, b), [common.fields] * 2)
        pairing, found = pair_threads(ours, theirs), []
        for x, y in pairing.differing:
            starts = end_of_agreement(ours.get(x), theirs.get(y))
            found.append(_compare_lanes((Lane(left, x, starts[0]), Lane(right, y, starts[1])), common))
        beyond = pairing.beyond
        for thread in pairing.equal:
            gaps += ours[thread].gaps
    fields, calls, unpaired = {}, {}, Counter[str]()
    for hook, names in common.fields.items():
        tallies = [hooks[hook] for hooks, _, _ in found]
        equal = 0 if beyond else a.capture.calls[hook] - sum(each.calls[0] for each in tallies)
        calls[hook] = equal + sum(min(each.calls) for each in tallies)
        unpaired[hook] = sum(max(each.calls) - min(each.calls) for each in tallies)
        for name in names:
            alike = Tally(exact=max(equal - gaps[hook, name], 0), gaps=gaps[hook, name])
            fields[hook, name] = _sum([alike, *(each.fields[name] for each in tallies)])
    first, out_of_order = _earliest([each[1] for each in found]), _earliest([each[2] for each in found])
    return EventDiff(common, first, out_of_order, fields, unpaired, calls, beyond)


def _earliest(found: list[Divergence | None]) -> Divergence | None:
    return min(
        filter(None, found),
        key=lambda each: min(spot.time for spot in (each.a, each.b) if spot),
        default=None,
    )


def _sum(tallies: list[Tally]) -> Tally:
    return Tally(
        exact=sum(each.exact for each in tallies),
        gaps=sum(each.gaps for each in tallies),
        differing=sum(each.differing for each in tallies),
        pinned=sum(each.pinned for each in tallies),
        largest=max((each.largest for each in tallies if each.largest is not None), default=None),
        first=min(
            (each.first for each in tallies if each.first), key=lambda pair: pair[0].time, default=None
        ),
    )


def _compare_lanes(
    lanes: tuple[Lane, Lane], common: Shared
) -> tuple[dict[str, HookTally], Divergence | None, Divergence | None]:
    """Each hook's tallies, the first divergence, and the first in the order of calls."""
    seen: tuple[set[int], set[int]] = set(), set()
    hooks = {hook: compare_hook(lanes, hook, names, seen) for hook, names in common.fields.items()}
    apart = min((each.apart for each in hooks.values() if each.apart is not None), default=None)
    spots = None if apart is None else first_out_of_order(lanes, list(hooks), apart)
    out_of_order = Divergence(*spots) if spots else None
    # Once the order differs, the calls that were paired by their count are no longer counterparts.
    candidates = [
        (tally.first, name)
        for each in hooks.values()
        for name, tally in each.fields.items()
        if tally.first
        and all(
            not limit or spot.time < limit.time for spot, limit in zip(tally.first, spots or (), strict=False)
        )
    ]
    if not candidates:
        return hooks, out_of_order, out_of_order
    a, b = min((pair for pair, _ in candidates), key=lambda pair: (pair[0].time, -pair[0].seq))
    names = tuple(name for (spot, _), name in candidates if spot.seq == a.seq)
    return hooks, Divergence(a, b, names), out_of_order


@dataclass(frozen=True)
class FieldDifference:
    hook: str
    field: str
    first: int
    """The first call of the hook in which it differs, counting from 0."""
    calls: int
    pinned_calls: int
    """How many of `calls` were pinned."""


def differing_fields(a: EventLog, b: EventLog) -> list[FieldDifference]:
    """Among the hooks and fields that both have. Calls in another order count as the field `order` of `calls`."""
    found = diff_events(a, b)
    generated = hooks_of(a.capture)
    listed = [
        FieldDifference(
            hook,
            "state" if hook in generated and is_reading(name) else name,
            tally.first[0].row,
            tally.differing,
            tally.pinned,
        )
        for (hook, name), tally in found.fields.items()
        if tally.first
    ]
    counts_agree = all(a.capture.calls[hook] == b.capture.calls[hook] for hook in found.calls)
    return listed + [FieldDifference("calls", "order", 0, 1, 0)] * bool(found.out_of_order and counts_agree)
