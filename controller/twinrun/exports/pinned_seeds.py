"""Follows a seed through the pins of other hooks, from where the program got it to the generator.

A program hands a seed down a chain of calls. A pin further down replaces it after a hook has recorded it. That
pin's `observed` is then the value that was recorded, which is what ties the two calls together. A pin further
up is tied to it in the same way by its `used`.
"""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from typing import Any

from twinrun.captures.events import Event, HookReader, read_events, readers
from twinrun.captures.log import EventLog
from twinrun.captures.upper_halves import is_cut
from twinrun.errors import UsageError

_WHOLE_NUMBERS = ("u32", "i32", "u64", "i64")


@dataclass(frozen=True)
class FinalSeed:
    """A seed after every pin that it passed through."""

    value: Any
    """What the generator got."""
    observed: Any
    """What the program had before any of these pins."""
    pinned: bool
    size: int
    """The bytes of the field that `value` was read from."""

    @property
    def unsigned(self) -> int:
        """The seed's bits as a number that is not negative."""
        return _unsigned(self.value, max(self.size, 4))


@dataclass(frozen=True)
class _SeedSpan:
    """The events of one thread from a call that recorded a seed up to its next such call."""

    thread: int
    start: int
    stop: float

    def has(self, event: Event) -> bool:
        return event.thread == self.thread and self.start < event.seq < self.stop


class _LaterPin:
    """The calls of another hook with a pin, by the value that they were handed."""

    def __init__(self, reader: HookReader) -> None:
        field = reader.field("used")
        self.hook, self.field, self.size = reader.hook.name, field["name"], field["size"]
        self.is_action = "call" in reader.hook.hook
        self.sets_a_seed = self.field == "seed" or self.is_action
        self.by_thread: dict[int, list[Event]] = defaultdict(list)
        self._waiting: dict[int, deque[Event]] = defaultdict(deque)
        """The calls that have not been tied to a seed yet, by the value that they were handed."""
        self.met: set[_SeedSpan] = set()
        """The spans whose seed one of these calls was handed."""
        self.tied: set[int] = set()
        """The `seq` of each call that was handed one."""
        for event in read_events(reader.log, [self.hook]):
            self.by_thread[event.thread].append(event)
            if isinstance(observed := event.fields["observed"], int) and not self.is_action:
                self._waiting[_unsigned(observed, self.size)].append(event)

    def next_call(self, seed: FinalSeed, after: int, span: _SeedSpan) -> Event | None:
        """Return the first call that was handed this seed. Only a field named `seed` may get it out of turn."""
        waiting = self._waiting[seed.unsigned]
        while waiting and waiting[0].seq <= span.start:
            waiting.popleft()
        first = None
        for event in waiting:
            if event.seq > after and span.has(event):
                return event
            if event.seq > after and first is None:
                first = event
            if event.seq > span.stop:
                break
        return first if self.sets_a_seed else None

    def take(self, event: Event, span: _SeedSpan) -> None:
        """Note that this call has been tied to the span's seed, so that it is tied to no other."""
        self._waiting[_unsigned(event.fields["observed"], self.size)].remove(event)
        self.met.add(span)
        self.tied.add(event.seq)

    def calls_in(self, span: _SeedSpan) -> list[Event]:
        calls = self.by_thread[span.thread]
        start = bisect_right(calls, span.start, key=lambda call: call.seq)
        stop = bisect_right(calls, span.stop, key=lambda call: call.seq)
        return calls[start:stop]

    def runs_on_its_own(self, spans: list[_SeedSpan]) -> bool:
        """Return whether it seems to seed something else: it met no seed, and is a `call` or ran before them all."""
        if self.met:
            return False
        return self.is_action or any(
            calls[0].seq < spans[0].start for calls in self.by_thread.values() if calls
        )


class _EarlierPins:
    """The pinned calls of other hooks that gave the program one of the wanted seeds."""

    def __init__(self, others: list[HookReader], wanted: set[int], size: int) -> None:
        self._size = size
        self._calls: dict[int, list[Event]] = defaultdict(list)
        for reader in others:
            pin = reader.hook.hook["pin"]
            if not pin or not pin["rules"]:
                continue
            for event in read_events(reader.log, [reader.hook.name]):
                used = self._as_seed(event.fields["used"]) if event.fields["pinned"] else None
                if used is not None and used in wanted:
                    self._calls[used].append(event)
        for calls in self._calls.values():
            calls.sort(key=lambda call: call.seq)

    def applied_to(self, seed: FinalSeed, event: Event) -> FinalSeed:
        """Mark the seed that an event recorded as pinned, if a pin before it gave the program that very value."""
        if seed.pinned or not isinstance(seed.value, int):
            return seed
        calls = self._calls[_unsigned(seed.value, self._size)]
        earlier = bisect_right(calls, event.seq, key=lambda call: call.seq)
        if not earlier:
            return seed
        return replace(seed, observed=self._as_seed(calls[earlier - 1].fields["observed"]), pinned=True)

    def _as_seed(self, value: Any) -> int | None:
        """Return the seed that a number, or a buffer of a seed's size, would make."""
        if isinstance(value, bytes) and len(value) == self._size:
            return int.from_bytes(value, "little")
        return _unsigned(value, self._size) if type(value) is int else None


def follow_seeds(log: EventLog, events: list[Event], field: str) -> list[FinalSeed]:
    """Return the seed that the generator got for each of one hook's calls, which recorded it as `field`."""
    if not events:
        return []
    reader = HookReader(log, log.hook(events[0].hook))
    pin = reader.hook.hook["pin"]
    if pin and field == "used":
        field = pin["field"]
    if field == "call" and "call" in reader.hook.hook and not all(map(passed_a_number, events)):
        raise UsageError(
            f"The `call` of {reader.hook.name} passed no number in this run, so it has no seeds.",
            "Make its last argument a number, and export a pinned run.",
        )
    others = [other for other in readers(log) if other.hook is not reader.hook]
    pins = [_LaterPin(other) for other in others if _may_pin(other)]
    spans, size = _spans(events), reader.field(field)["size"]
    recorded = {_unsigned(event.fields[field], size) for event in events if type(event.fields[field]) is int}
    earlier = _EarlierPins(others, recorded, size)
    seeds = []
    for event, span in zip(events, spans, strict=True):
        seed = FinalSeed(event.fields[field], event.fields[field], False, size)
        if pin and pin["field"] == field:
            seed = replace(seed, observed=event.fields["observed"], pinned=event.fields["pinned"])
        seeds.append(_followed(earlier.applied_to(seed, event), event, field, span, pins))
    if _is_read_at_entry(reader, field):
        for later in pins:
            _require_traceable(later, spans, reader.hook.name)
    return seeds


def passed_a_number(event: Event) -> bool:
    """Return whether a hook's `call` was made at this event, with its pin's value as the last argument."""
    return bool(event.fields["pinned"]) and not isinstance(event.fields["used"], bool)


def _may_pin(reader: HookReader) -> bool:
    """Return whether a hook replaces a whole number that the program hands on, or calls a function."""
    pin = reader.hook.hook["pin"]
    if not pin or not pin["rules"]:
        return False
    if "call" in reader.hook.hook:
        return True
    field = reader.field("used")
    if field["kind"] != "value" or field["type"] not in _WHOLE_NUMBERS:
        return False
    return _is_read_at_entry(reader, "used") or field["name"] == "seed"


def _is_read_at_entry(reader: HookReader, field: str) -> bool:
    table, _ = reader.sources[field]
    return table is reader.hook.entries


def _spans(events: list[Event]) -> list[_SeedSpan]:
    """Return the span that each of these calls begins."""
    following: dict[int, float] = {}
    spans = []
    for event in reversed(events):
        spans.append(_SeedSpan(event.thread, event.seq, following.get(event.thread, math.inf)))
        following[event.thread] = event.seq
    return spans[::-1]


def _followed(seed: FinalSeed, event: Event, field: str, span: _SeedSpan, pins: list[_LaterPin]) -> FinalSeed:
    """Pass the seed through each later hook that was handed it, in the order of their calls."""
    remaining, after = list(pins), event.seq
    while isinstance(seed.value, int):
        calls = [(call, pin) for pin in remaining if (call := pin.next_call(seed, after, span))]
        if not calls:
            break
        call, pin = min(calls, key=lambda pair: pair[0].seq)
        pin.take(call, span)
        remaining.remove(pin)
        after = call.seq
        if call.fields["pinned"]:
            seed = replace(seed, value=call.fields["used"], pinned=True, size=pin.size)
            event, field = call, pin.field
    if is_cut(event.fields, field):
        raise UsageError(
            f"{event.hook}.{field} has no type, and its register held more than 32 bits in event {event.seq}.",
            "Add `as u64` to the field, or `as u32` if the rest means nothing, and run again.",
        )
    return seed


def _require_traceable(later: _LaterPin, spans: list[_SeedSpan], hook: str) -> None:
    """Refuse a pin that seeded something after a call, yet was not handed that call's seed.

    The program then changes the seed on its way down, and no seed at `hook` would reproduce the run.
    """
    if not later.sets_a_seed:
        return
    if later.runs_on_its_own(spans) and not all(map(later.calls_in, spans)):
        return
    strays = (call for span in spans if span not in later.met for call in later.calls_in(span))
    if any(call.fields["pinned"] and call.seq not in later.tied for call in strays):
        raise UsageError(
            f"{later.hook} was pinned after a call of {hook}, but was not handed its seed, so the seeds that "
            "the generators got are not known.",
            f"Pin the seed at {hook}, or take the seeds from {later.hook}.",
        )


def _unsigned(value: int, size: int) -> int:
    return value % (1 << 8 * size)
