"""Puts what a comparison of events found into a list of differences, into sentences and into JSON."""

import json
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from twinrun.captures.events import Event
from twinrun.captures.familiar import familiar_names, function_of
from twinrun.captures.log import EventLog
from twinrun.captures.nearby import event_at, events_before
from twinrun.captures.upper_halves import is_upper_name
from twinrun.captures.values import jsonable
from twinrun.compare.events import EventDiff
from twinrun.compare.fields import Spot, SpotPair
from twinrun.compare.order import Divergence
from twinrun.compare.out_of_step import WINDOW, Logs, OutOfStep, out_of_step
from twinrun.compare.shared import CALLER, PROCESS, Shared, is_own
from twinrun.errors import UsageError
from twinrun.formats.base import Difference, shorten
from twinrun.generators.calls import hooks_of
from twinrun.probe.generators.field_names import is_reading
from twinrun.wording import FieldSpeller, at_tick, count, in_function

EVENTS_BEFORE = 5
_LISTED_OBJECTS = 8
GENERATOR_FIELDS_SHOWN = ("seed", "bound", "result", "id")


class _Ranked(NamedTuple):
    """A difference, with what decides its place in the list."""

    is_first_divergence: bool
    time: int
    difference: Difference


@dataclass(frozen=True)
class Explanation:
    """The first divergence, with the events that led up to it."""

    lines: list[str]
    details: dict[str, Any]
    """The same as JSON."""


def differences(logs: Logs, found: EventDiff) -> list[Difference]:
    """Return the first divergence, then the first call in which each other field differs, then unequal counts."""
    ranked = _field_differences(logs, found)
    if order := found.out_of_order:
        spot = order.a or order.b
        assert spot
        calls = _call_at(logs[0], order.a), _call_at(logs[1], order.b)
        ranked.append(
            _Ranked(order == found.first, spot.time, Difference(f"events/order[{spot.seq}]", *calls))
        )
    ranked.sort(key=lambda entry: (not entry.is_first_divergence, entry.time))
    listed = [entry.difference for entry in ranked]
    for hook in found.calls:
        ours, theirs = logs[0].calls[hook], logs[1].calls[hook]
        if ours != theirs:
            listed.append(Difference(f"events/{hook}", count(ours, "call"), count(theirs, "call")))
    return listed


def _field_differences(logs: Logs, found: EventDiff) -> list[_Ranked]:
    """Return, for each field that differs, the first call in which it does."""
    first, generator_hooks = found.first, hooks_of(logs[0].source)
    first_seq = first.a.seq if first and first.a else None
    first_fields = _telling_fields(first, generator_hooks) if first else ()
    ranked = []
    for (hook, name), tally in found.fields.items():
        if not tally.first:
            continue
        is_first = name in first_fields and tally.first.a.seq == first_seq
        # A generator's readings only echo its seed, and its calls pair up only while their order holds.
        is_echo = hook in generator_hooks and (is_reading(name) or found.out_of_order)
        if is_first or not is_echo:
            ranked.append(_Ranked(is_first, tally.first.a.time, _difference_at(logs, tally.first, name)))
    return ranked


def _difference_at(logs: Logs, spots: SpotPair, name: str) -> Difference:
    values = []
    for log, spot in zip(logs, spots, strict=True):
        event = event_at(log, spot.hook, spot.row)
        values.append(
            in_function(json.dumps(jsonable(_value(log, event, name))), function_of(log, event, name))
        )
    return Difference(f"events/{spots.a.hook}[{spots.a.row}]/{name}", *shorten(*values))


def _event(log: EventLog, spot: Spot | None) -> Event | None:
    return event_at(log, spot.hook, spot.row) if spot else None


def _call_at(log: EventLog, spot: Spot | None) -> str | None:
    event = _event(log, spot)
    return f"{event.hook} from {in_function(event.caller, event.caller_function)}" if event else None


def _value(log: EventLog, event: Event, name: str) -> Any:
    """Return an event's value for anything that is compared: a field, an upper half, its caller or its process."""
    if is_upper_name(name):
        return event.fields.get(name, 0)  # One that is zero throughout a run is no field of its events.
    if name == PROCESS and name not in event.fields:
        return log.notes.process_of(event.thread)
    return event.caller if name == CALLER else event.fields[name]


def _telling_fields(first: Divergence, generator_hooks: set[str]) -> tuple[str, ...]:
    """Return the fields that differ, with one of a generator's readings only if nothing else does."""
    if not first.a or first.a.hook not in generator_hooks:
        return first.fields
    return tuple(name for name in first.fields if not is_reading(name)) or first.fields[:1]


def divergence(logs: Logs, found: EventDiff, first: Divergence) -> Explanation:
    """Describe the first divergence, the events before it, and the generator objects that go out of step there."""
    a, b = _event(logs[0], first.a), _event(logs[1], first.b)
    log, spot = (logs[0], first.a) if first.a else (logs[1], first.b)
    assert spot
    before = list(islice(events_before(log, found.shared.fields, spot.seq, spot.thread), EVENTS_BEFORE))
    before.reverse()
    generator_hooks = hooks_of(log.source)
    differing = _telling_fields(first, generator_hooks)
    tick = _tick_of(logs, first)
    if differing:
        lines = [f"First divergence{at_tick(tick)}, in {', '.join(differing)} of {spot.hook}:"]
    else:
        lines = [f"First divergence{at_tick(tick)}, in which call comes next:"]
    speller = FieldSpeller((event.hook, event.fields) for event in (*before, a, b) if event)
    lines += [f"  both  {event_line(log, event, found.shared, generator_hooks, speller)}" for event in before]
    lines.append(f"  a     {event_line(logs[0], a, found.shared, generator_hooks, speller, differing)}")
    lines.append(f"  b     {event_line(logs[1], b, found.shared, generator_hooks, speller, differing)}")
    objects = None
    if generator_hooks:
        try:
            objects = out_of_step(logs, found.shared, first)
            lines += _out_of_step_lines(objects)
        except UsageError as error:
            lines.append(error.cause)
    details = {
        "a": a.as_json() if a else None,
        "b": b.as_json() if b else None,
        "fields": first.fields,
        "before": [event.as_json() for event in before],
        "out_of_step": msgspec.to_builtins(objects),
    }
    if tick is not None:
        details["tick"] = tick
    return Explanation(lines, details)


def _tick_of(logs: Logs, first: Divergence) -> int | None:
    """Return the tick in which the runs part. If one has gone on to the next tick, that is the earlier of the two."""
    spots = zip(logs, (first.a, first.b), strict=True)
    ticks = [log.tick_at(spot.seq) for log, spot in spots if spot]
    return min((tick for tick in ticks if tick is not None), default=None)


def event_line(
    log: EventLog,
    event: Event | None,
    common: Shared,
    generator_hooks: set[str],
    speller: FieldSpeller,
    differing: tuple[str, ...] = (),
) -> str:
    """Return an event as one line. Of a generator's many fields it shows the main ones, and those that differ."""
    if event is None:
        return "no further call"
    names = [name for name in common.fields[event.hook] if not is_own(log.hooks[event.hook], name)]
    if event.hook in generator_hooks:
        names = [name for name in names if name in GENERATOR_FIELDS_SHOWN or name in differing]
    fields = ""
    for name in names:
        text = speller.spell(event.hook, name, _value(log, event, name))
        fields += f"  {name}={in_function(text, function_of(log, event, name))}"
    thread = f"thread {event.thread}"
    if log.notes.has_later_processes:
        thread += f" of {log.notes.process_of(event.thread)}"
    caller = familiar_names(log)(event.caller, is_caller=True)
    return f"seq {event.seq}{at_tick(event.tick)}, {thread}: {event.hook} from {caller}{fields}"


def _out_of_step_lines(objects: list[OutOfStep]) -> list[str]:
    if not objects:
        return [f"No generator goes out of step in that thread within its next {WINDOW:,} calls."]
    lines = [f"Out of step: {entry.name}: {entry.reason}." for entry in objects[:_LISTED_OBJECTS]]
    if len(objects) > _LISTED_OBJECTS:
        lines.append(f"Out of step: {len(objects) - _LISTED_OBJECTS:,} more, which --json lists.")
    return lines
