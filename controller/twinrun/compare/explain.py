"""The difference between two event logs, in sentences and as JSON."""

import json
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

from twinrun.captures.events import Event
from twinrun.captures.familiar import familiar_names
from twinrun.captures.log import EventLog
from twinrun.captures.nearby import event_at, events_before
from twinrun.captures.upper_halves import is_upper_name
from twinrun.captures.values import jsonable
from twinrun.compare.events import Divergence, EventDiff
from twinrun.compare.fields import NUMBERS, Spot
from twinrun.compare.out_of_step import WINDOW, out_of_step
from twinrun.compare.sides import CALLER, PROCESS, fields_of, is_own
from twinrun.errors import UsageError
from twinrun.formats.base import Difference, shorten
from twinrun.generators.calls import hooks_of
from twinrun.probe.generators.field_names import is_reading
from twinrun.wording import count, short

Logs = tuple[EventLog, EventLog]
_BEFORE = 5
_LISTED_OBJECTS = 8


@dataclass(frozen=True)
class Samples:
    hook: str
    field: str
    exact: int
    samples: int
    """With those that only one capture has, and those that neither could read."""
    largest_difference: float | None

    def __str__(self) -> str:
        largest = self.largest_difference
        distance = (
            ""
            if largest is None
            else f", largest difference {largest:{',' if isinstance(largest, int) else '.9g'}}"
        )
        return f"{self.hook}.{self.field}: {self.exact:,} of {count(self.samples, 'sample')} exact{distance}."


def samples(log: EventLog, found: EventDiff) -> list[Samples]:
    """For the numbers that the probe's own hooks record."""
    generated = hooks_of(log.capture)
    listed = []
    for (hook, name), tally in found.fields.items() if not found.unexamined_threads else ():
        total = found.calls[hook] + found.unpaired[hook]
        if (
            total
            and not is_own(log.hooks[hook], name)
            and not is_upper_name(name)
            and hook not in generated
            and fields_of(log.hooks[hook])[name]["type"] in NUMBERS
        ):
            listed.append(
                Samples(hook, name, tally.exact, total, 0 if tally.exact == total else tally.largest)
            )
    return listed


def _event(log: EventLog, spot: Spot | None) -> Event | None:
    return event_at(log, spot.hook, spot.row) if spot else None


def _value(log: EventLog, event: Event, name: str) -> Any:
    """An upper half that is zero in all of a capture is no field of its events."""
    if is_upper_name(name):
        return event.fields.get(name, 0)
    if name == PROCESS and name not in event.fields:
        return log.notes.process_of(event.thread)
    return event.caller if name == CALLER else event.fields[name]


def _telling(first: Divergence, generated: set[str]) -> tuple[str, ...]:
    """The fields that differ, with a generator's readings only if nothing else does."""
    if not first.a or first.a.hook not in generated:
        return first.fields
    return tuple(name for name in first.fields if not is_reading(name)) or first.fields[:1]


def differences(logs: Logs, found: EventDiff) -> list[Difference]:
    """The first divergence, and then the first call in which each other field differs."""
    listed: list[tuple[tuple[bool, int], Difference]] = []
    first, generated = found.first, hooks_of(logs[0].capture)
    leading = _telling(first, generated) if first else ()
    for (hook, name), tally in found.fields.items():
        if not tally.first:
            continue
        leads = bool(first and first.a and name in leading and first.a.seq == tally.first[0].seq)
        # A generator's readings only echo its seed, and its calls pair up only while their order holds.
        if leads or hook not in generated or not (is_reading(name) or found.out_of_order):
            events = [event_at(log, hook, spot.row) for log, spot in zip(logs, tally.first, strict=True)]
            values = (
                json.dumps(jsonable(_value(log, each, name))) for log, each in zip(logs, events, strict=True)
            )
            difference = Difference(f"events/{hook}[{tally.first[0].row}]/{name}", *shorten(*values))
            listed.append(((not leads, tally.first[0].time), difference))
    if order := found.out_of_order:
        ours, theirs = _event(logs[0], order.a), _event(logs[1], order.b)
        spot = order.a or order.b
        assert spot
        calls = (f"{each.hook} from {each.caller}" if each else None for each in (ours, theirs))
        listed.append(((order != first, spot.time), Difference(f"events/order[{spot.seq}]", *calls)))
    counts = {hook: [log.capture.calls[hook] for log in logs] for hook in found.calls}
    return [each for _, each in sorted(listed, key=lambda pair: pair[0])] + [
        Difference(f"events/{hook}", count(a, "call"), count(b, "call"))
        for hook, (a, b) in counts.items()
        if a != b
    ]


def _line(log: EventLog, event: Event | None, names: list[str]) -> str:
    if event is None:
        return "no further call"
    caller = familiar_names(log)(event.caller)
    recorded = [name for name in names if not is_own(log.hooks[event.hook], name)]
    fields = "".join(f"  {name}={short(_value(log, event, name))}" for name in recorded)
    process = f" of {log.notes.process_of(event.thread)}" if log.notes.has_later_processes else ""
    return f"seq {event.seq}, thread {event.thread}{process}: {event.hook} from {caller}{fields}"


def divergence(logs: Logs, found: EventDiff, first: Divergence) -> tuple[list[str], dict[str, Any]]:
    a, b = _event(logs[0], first.a), _event(logs[1], first.b)
    log, spot = (logs[0], first.a) if first.a else (logs[1], first.b)
    assert spot
    before = list(islice(events_before(log, found.shared.fields, spot.seq, spot.thread), _BEFORE))[::-1]
    generated = hooks_of(log.capture)

    differing = _telling(first, generated)

    def line(side: EventLog, event: Event | None, also: tuple[str, ...] = ()) -> str:
        names = found.shared.fields[event.hook] if event else []
        if event and event.hook in generated:
            names = [name for name in names if name in ("seed", "bound", "result", "id", *also)]
        return _line(side, event, names)

    what = f"in {', '.join(differing)} of {spot.hook}" if differing else "in which call comes next"
    lines = [f"First divergence, {what}:", *(f"  both  {line(log, each)}" for each in before)]
    lines += [f"  a     {line(logs[0], a, differing)}", f"  b     {line(logs[1], b, differing)}"]
    try:
        objects = out_of_step(logs, found.shared, first) if generated else None
    except UsageError as error:
        objects = None
        lines.append(error.cause)
    lines += [f"Out of step: {each.name}: {each.reason}." for each in (objects or [])[:_LISTED_OBJECTS]]
    if objects and len(objects) > _LISTED_OBJECTS:
        lines.append(f"Out of step: {len(objects) - _LISTED_OBJECTS:,} more, which --json lists.")
    if objects == []:
        lines.append(f"No generator goes out of step in that thread within its next {WINDOW:,} calls.")
    return lines, {
        "a": a and a.as_json(),
        "b": b and b.as_json(),
        "fields": first.fields,
        "before": [each.as_json() for each in before],
        "out_of_step": None if objects is None else list(map(asdict, objects)),
    }
