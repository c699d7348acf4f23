"""Finds where the events of two runs differ, thread by thread."""

from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from twinrun.captures.log import EventLog
from twinrun.compare.fields import FieldTally, HookTally, Lane, SeveralThreadsError, SpotPair, compare_hook
from twinrun.compare.order import Divergence, first_out_of_order
from twinrun.compare.shared import Shared, shared
from twinrun.compare.sides import Side
from twinrun.compare.threads import end_of_agreement, pair_threads, survey
from twinrun.generators.calls import hooks_of
from twinrun.probe.generators.field_names import is_reading


@dataclass(frozen=True)
class EventDiff:
    """All that a comparison of two runs' events found."""

    shared: Shared
    first: Divergence | None
    """The first place where anything differs."""
    out_of_order: Divergence | None
    """The first place where the threads call different hooks, or one goes on alone."""
    fields: dict[tuple[str, str], FieldTally]
    """How each field compared, by its hook and name."""
    unpaired: Counter[str]
    """For each hook, the calls in a or in b that have no counterpart."""
    calls: dict[str, int]
    """For each hook, the pairs of calls that were compared."""
    unexamined_threads: int = 0
    """How many threads differ, but were not looked into."""


@dataclass(frozen=True)
class _LaneDiff:
    """How one thread compared with its partner."""

    hooks: dict[str, HookTally]
    first: Divergence | None
    out_of_order: Divergence | None


@dataclass(frozen=True)
class _ThreadDiffs:
    """How all threads compared. Those that have an equal in the other run were not gone through call by call."""

    examined: list[_LaneDiff]
    gaps_in_equal: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For each hook and field, the calls of the equal threads that lack the value."""
    unexamined: int = 0


def diff_events(a: EventLog, b: EventLog, hooks: Collection[str] | None = None) -> EventDiff:
    """Compare the hooks and fields that two runs share, except their walks. `hooks` narrows that down."""
    common = shared(a, b, hooks)
    threads = _compare_threads(a, b, common)
    fields, calls, unpaired = {}, {}, Counter[str]()
    for hook, names in common.fields.items():
        tallies = [lane.hooks[hook] for lane in threads.examined]
        # The calls that were not examined are those of the equal threads, unless some threads were passed over.
        equal = 0 if threads.unexamined else a.calls[hook] - sum(tally.calls_in_a for tally in tallies)
        calls[hook] = equal + sum(tally.paired for tally in tallies)
        unpaired[hook] = sum(tally.unpaired for tally in tallies)
        for name in names:
            gaps = threads.gaps_in_equal[hook, name]
            of_equal = FieldTally(exact=max(equal - gaps, 0), gaps=gaps)
            fields[hook, name] = _sum([of_equal, *(tally.fields[name] for tally in tallies)])
    first = _earliest([lane.first for lane in threads.examined])
    out_of_order = _earliest([lane.out_of_order for lane in threads.examined])
    return EventDiff(common, first, out_of_order, fields, unpaired, calls, threads.unexamined)


def _compare_threads(a: EventLog, b: EventLog, common: Shared) -> _ThreadDiffs:
    """Compare each thread with its partner. Most runs have one thread, and are read only once."""
    left, right = Side(a), Side(b)
    try:
        return _ThreadDiffs([_compare_lanes((Lane(left), Lane(right)), common)])
    except SeveralThreadsError:
        pass
    with ThreadPoolExecutor(2) as pool:
        ours, theirs = pool.map(lambda log: survey(log, common.fields), (a, b))
    pairing = pair_threads(ours, theirs)
    examined = []
    for our_thread, their_thread in pairing.differing:
        our_start, their_start = end_of_agreement(ours.get(our_thread), theirs.get(their_thread))
        lanes = Lane(left, our_thread, our_start), Lane(right, their_thread, their_start)
        examined.append(_compare_lanes(lanes, common))
    gaps: Counter[tuple[str, str]] = Counter()
    for thread in pairing.equal:
        gaps += ours[thread].gaps
    return _ThreadDiffs(examined, gaps, pairing.beyond)


def _compare_lanes(lanes: tuple[Lane, Lane], common: Shared) -> _LaneDiff:
    """Compare two threads hook by hook, and then work out which of their differences came first."""
    hooks = {hook: compare_hook(lanes, hook, names) for hook, names in common.fields.items()}
    apart = min((tally.apart for tally in hooks.values() if tally.apart is not None), default=None)
    out_of_order = None if apart is None else first_out_of_order(lanes, list(hooks), apart)
    # Once the order differs, the calls that were paired by their count are no longer counterparts.
    candidates = [
        (tally.first, name)
        for hook in hooks.values()
        for name, tally in hook.fields.items()
        if tally.first and _precedes(tally.first, out_of_order)
    ]
    if not candidates:
        return _LaneDiff(hooks, out_of_order, out_of_order)
    # Of calls that return together, the one that was entered last returned first.
    first = min((pair for pair, _ in candidates), key=lambda pair: (pair.a.time, -pair.a.seq))
    names = tuple(name for pair, name in candidates if pair.a.seq == first.a.seq)
    return _LaneDiff(hooks, Divergence(first.a, first.b, names), out_of_order)


def _precedes(pair: SpotPair, limit: Divergence | None) -> bool:
    """Return whether a pair of calls comes before the limit in both runs, if there is a limit."""
    if limit is None:
        return True
    return (limit.a is None or pair.a.time < limit.a.time) and (limit.b is None or pair.b.time < limit.b.time)


def _earliest(divergences: list[Divergence | None]) -> Divergence | None:
    return min(filter(None, divergences), key=lambda divergence: divergence.time, default=None)


def _sum(tallies: list[FieldTally]) -> FieldTally:
    return FieldTally(
        exact=sum(tally.exact for tally in tallies),
        gaps=sum(tally.gaps for tally in tallies),
        differing=sum(tally.differing for tally in tallies),
        pinned=sum(tally.pinned for tally in tallies),
        largest=max((tally.largest for tally in tallies if tally.largest is not None), default=None),
        first=min(
            (tally.first for tally in tallies if tally.first), key=lambda pair: pair.a.time, default=None
        ),
    )


@dataclass(frozen=True)
class FieldDifference:
    """A field whose values differ between two runs."""

    hook: str
    field: str
    first: int
    """The first call of the hook in which it differs, counting from 0."""
    calls: int
    """In how many calls it differs."""
    pinned_calls: int
    """How many of `calls` were pinned."""


def differing_fields(a: EventLog, b: EventLog) -> list[FieldDifference]:
    """Return the shared fields that differ. The same calls in another order count as the field `order` of `calls`."""
    found = diff_events(a, b)
    generator_hooks = hooks_of(a.source)
    differing = []
    for (hook, name), tally in found.fields.items():
        if tally.first:
            label = "state" if hook in generator_hooks and is_reading(name) else name
            differing.append(FieldDifference(hook, label, tally.first.a.row, tally.differing, tally.pinned))
    if found.out_of_order and all(a.calls[hook] == b.calls[hook] for hook in found.calls):
        differing.append(FieldDifference("calls", "order", first=0, calls=1, pinned_calls=0))
    return differing
