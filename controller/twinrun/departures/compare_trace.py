"""Compares an engine's trace with a capture. `diff`, `match` and the pytest assertions all start here."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from twinrun.captures.capture import Capture
from twinrun.captures.log import SEQ, EventLog
from twinrun.captures.upper_halves import is_upper_name
from twinrun.compare.explain import GENERATOR_FIELDS_SHOWN
from twinrun.departures.explain import Explainer
from twinrun.departures.inlined import draw_lanes, with_inlined_lines, without_inlined_lines
from twinrun.departures.lanes import Pairing
from twinrun.departures.original import Original, comparable_fields
from twinrun.departures.parts import part_lanes
from twinrun.departures.result import TraceComparison, TracePart, Uncompared
from twinrun.departures.sites import GivenSites, Sites
from twinrun.departures.trace import NOT_GIVEN, Trace, read_trace
from twinrun.errors import UsageError
from twinrun.formats.base import Difference
from twinrun.generators.calls import hooks_of
from twinrun.generators.position import UNKNOWN_POSITION
from twinrun.wording import count


def compare_trace(
    capture: Capture, trace: Path, sites: GivenSites | None = None, hooks: Sequence[str] = ()
) -> TraceComparison:
    """Compare the trace in a file with a capture's events.

    `sites` gives the original's callers for some of the engine's site names; the others are learned. `hooks` are
    those to compare, by default the ones that the trace has.
    """
    log = hooked_log(capture)
    try:
        return compare_lines(log, read_trace(trace, comparable_fields(log)), sites or {}, hooks)
    except RecursionError:
        raise UsageError(
            f"A value in {trace} is nested too deeply.", "Give it the shape of its field."
        ) from None


def hooked_log(capture: Capture) -> EventLog:
    if not capture.calls:
        raise UsageError(f"{capture.folder} was run without hooks.", "Use a logged or a pinned run.")
    return EventLog(capture)


def compare_lines(log: EventLog, trace: Trace, sites: GivenSites, hooks: Sequence[str]) -> TraceComparison:
    """Compare a trace that has been read. Of the ways to read its draws, the one that agrees longest counts."""
    original = Original(log, _compared_hooks(log, trace, hooks))
    pairings = []
    for pairing in _pairings(original, trace, Sites(original, trace, sites)):
        pairings.append(pairing)
        if not pairing.parting and not pairing.inlined.faults:
            return _result(pairing)
    return _result(max(pairings, key=Pairing.agrees_until))


def _compared_hooks(log: EventLog, trace: Trace, chosen: Sequence[str]) -> list[int]:
    """Return the hooks to compare.

    The engine is taken not to trace a hook that it has no line of. But a trace that was cut short also lacks the hooks
    that are first called after its end, so those are compared.
    """
    if chosen:
        return sorted({trace.hook_names.index(log.hook(name).name) for name in chosen})
    traced = trace.traced_hooks()
    tables = {number: hook.entries for number, hook in enumerate(log.hooks.values()) if hook.entries.count}
    ends = (
        table.read(table.count - 1, table.count)[0, SEQ] for hook, table in tables.items() if hook in traced
    )
    last = max(map(int, ends), default=-1)
    return sorted(
        {*traced, *(hook for hook, table in tables.items() if int(table.read(0, 1)[0, SEQ]) > last)}
    )


def _pairings(original: Original, trace: Trace, sites: Sites) -> Iterator[Pairing]:
    """Yield the ways to read the trace that this capture allows, the fullest first."""
    everything = np.arange(len(original.seq))
    is_nested = np.zeros(len(everything), bool)
    for draws in original.draws:
        # The draws that a seed function makes are in no stream, and count as nested too.
        is_outermost = np.isin(original.seq, draws.seq[draws.nested == 0])
        is_nested |= np.isin(original.hooks, draws.hooks) & ~is_outermost
    for events in (everything, everything[~is_nested]) if is_nested.any() else (everything,):
        lanes = list(draw_lanes(original, trace, events, inlined_only=True))
        if any(lane.unseen.any() for lane in lanes):
            yield Pairing(original, trace, sites, events, lanes, with_inlined_lines(original, trace, lanes))
        yield Pairing(original, trace, sites, events, lanes, without_inlined_lines(trace, lanes))
        # An engine that traces only its innermost draw function has lines for the words of the others too.
        if all(hook in original.readers for draws in original.draws for hook in draws.hooks):
            continue
        wider = list(draw_lanes(original, trace, events, inlined_only=False))
        if any((lane.unseen != other.unseen).any() for lane, other in zip(lanes, wider, strict=True)):
            yield Pairing(original, trace, sites, events, wider, with_inlined_lines(original, trace, wider))


def _result(pairing: Pairing) -> TraceComparison:
    explainer, parting = Explainer(pairing), pairing.parting
    first = explainer.departure(parting) if parting else None
    parts = []
    for kind, name, lane in part_lanes(pairing):
        own = pairing.first_parting(lane, equal_until=parting.time) if parting else None
        parts.append(TracePart(kind, name, len(lane.events), explainer.departure(own) if own else None))

    differences = list(first.differences) if first else []
    differences += [
        part.first.differences[0]
        for part in parts
        if part.kind == "hook" and part.first and part.first.fields
    ]
    differences += _unequal_counts(pairing)
    if pairing.trace.is_cut:
        differences.append(Difference("events/end", None, "half a line: the trace is cut short"))
    agreed = first.agreed if first else len(pairing.whole.events)
    sites: dict[str, list[str]] = {}
    for pair in pairing.site_pairs(pairing.whole, min(agreed, len(pairing.hooked(pairing.whole.lines)))):
        sites.setdefault(pair.site, []).append(pair.caller)
    left_out, faults = _left_out(pairing), _faults(pairing)
    names, traced = pairing.trace.hook_names, pairing.trace.traced_hooks()
    return TraceComparison(
        equal=not differences and not faults,
        differences=tuple(dict.fromkeys(differences)),
        first=first,
        parts=tuple(parts),
        sites=sites,
        events_compared=agreed,
        not_compared=tuple(each.counted for each in left_out),
        uncompared_subjects=tuple(each.subject for each in left_out),
        untraced_hooks=tuple(_untraced_hooks(pairing)),
        traced_hooks=tuple(names[hook] for hook in traced),
        valueless_hooks=tuple(
            names[hook]
            for hook in traced
            if not pairing.trace.columns[hook] and _missing_fields(pairing, hook)
        ),
        notes=tuple(_notes(pairing, sites, [each.counted for each in left_out])),
        faults=tuple(faults),
    )


def _unequal_counts(pairing: Pairing) -> Iterator[Difference]:
    original, (events, lines, _) = pairing.original, pairing.whole
    ours, theirs = (
        np.bincount(hooks, minlength=len(original.hook_names)).tolist()
        for hooks in (original.hooks[events], pairing.trace.hooks[pairing.hooked(lines)])
    )
    for name, our_calls, their_calls in zip(original.hook_names, ours, theirs, strict=True):
        if our_calls != their_calls:
            yield Difference(f"events/{name}", count(our_calls, "call"), count(their_calls, "call"))


def _untraced_hooks(pairing: Pairing) -> list[str]:
    hooks = enumerate(pairing.original.log.hooks.items())
    return [
        name
        for number, (name, hook) in hooks
        if hook.entries.count and number not in pairing.original.readers
    ]


def _missing_fields(pairing: Pairing, number: int) -> list[str]:
    """Return the fields of a hook that no line gives. A generator's own readings are no engine's business."""
    log, name = pairing.original.log, pairing.original.hook_names[number]
    hook, given = log.hooks[name], set(pairing.trace.columns[number])
    if hook.hook["pin"] and "used" in given:
        given.add(hook.hook["pin"]["field"])
    is_generators = name in hooks_of(log.source)
    return [
        field
        for field in hook.fields
        if field not in given
        and field != "observed"
        and (not is_generators or field in GENERATOR_FIELDS_SHOWN)
    ]


def _left_out(pairing: Pairing) -> list[Uncompared]:
    """Return what the original recorded and the trace does not give, so that agreement is not taken for more."""
    original, left_out = pairing.original, []
    for number, (name, hook) in enumerate(original.log.hooks.items()):
        if not hook.entries.count:
            continue
        if number not in original.readers:
            calls = count(hook.entries.count, "call")
            left_out.append(Uncompared(f"the hook {name}", f"the hook {name} ({calls})"))
            continue
        missing = [f"{name}.{field}" for field in _missing_fields(pairing, number)]
        left_out += [Uncompared(field, field) for field in missing]
        for field, column in pairing.trace.columns[number].items():
            if field in hook.fields and not is_upper_name(field) and (lacking := column.count(NOT_GIVEN)):
                counted = f"{name}.{field} in {lacking:,} of {count(len(column), 'line')}"
                left_out.append(Uncompared(f"{name}.{field} in some lines", counted))
    if nested := len(original.seq) - len(pairing.whole.events):
        which = "that other draws or a seeding made"
        left_out.append(Uncompared(f"the draws {which}", f"{count(nested, 'draw')} {which}"))
    left_out += [Uncompared(field, field) for field in pairing.fields.values.left_out]
    return [*left_out, *pairing.inlined.left_out]


def _faults(pairing: Pairing) -> list[str]:
    faults = [
        f"The capture lacks the value of {place} that the trace gives, so that is not proven equal."
        for place in pairing.fields.values.unproven
    ]
    if not len(pairing.whole.events) and not len(pairing.whole.lines):
        faults.append(
            "Neither the capture nor the trace has an event of these hooks, so nothing was compared."
        )
    return [*faults, *pairing.inlined.faults]


def _notes(pairing: Pairing, sites: dict[str, list[str]], left_out: list[str]) -> Iterator[str]:
    original = pairing.original
    if not pairing.parting:
        yield f"Compared {count(len(pairing.whole.events), 'event')} of {count(len(original.readers), 'hook')}."
        if inlined := int(pairing.inlined.is_inlined.sum()):
            yield f"The trace has {count(inlined, 'draw')} more, for those that the original inlines."
        if sites:
            yield f"Paired {count(len(sites), 'site name')} with the original's callers."
    else:
        yield from _doubts(original)
    for site in pairing.sites.written:
        if site not in pairing.trace.site_names:
            yield f"No line of the trace has the site {site!r}."
    if left_out:
        yield f"Not compared: {', '.join(left_out)}."


def _doubts(original: Original) -> Iterator[str]:
    """Yield the reasons why a correct engine could depart from this capture."""
    for draws in original.draws:
        if any(UNKNOWN_POSITION in stream.unseen for stream in draws.streams):
            yield (
                f"The ledger cannot count all inlined draws of {draws.generator.name}, so a trace that has them "
                "departs. `twinrun ledger` says why."
            )
    if original.has_several_threads:
        yield "The original made these calls in several threads, whose order may differ from run to run."
