"""Gives each pin its values: the probe's, the command line's, an earlier capture's or a sweep's."""

import contextlib
import copy
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from twinrun.captures.capture import Capture
from twinrun.captures.opening import opened
from twinrun.captures.request import PinOrigin
from twinrun.errors import UsageError
from twinrun.probe.pins import ranges as pin_ranges
from twinrun.probe.pins import values as pin_values
from twinrun.probe.pins.schema import PinSpec
from twinrun.probe.plan import Plan
from twinrun.runner.job import Field, Hook, Instrument
from twinrun.runner.rules import Rule
from twinrun.running.given_seeds import fixed_calls, pin_label, pins_by_label

if TYPE_CHECKING:
    from twinrun.captures.log import EventLog

FROM_PROBE = "the probe"
"""What a capture gives as the source of a pin whose values the probe itself states."""
FROM_SWEEP = "the sweep"
"""What a capture gives as the source of a pin whose values were derived from a sweep's seed."""
_CLOCK_STARTS = 1 << 20
"""How many seconds a swept clock may start in. As milliseconds they still fit in 31 bits."""


@dataclass(frozen=True)
class Pins:
    """The instrument of the pin arm, and what its captures say about where the values came from."""

    instrument: Instrument
    origin: PinOrigin


def bind_pins(
    plan: Plan,
    *,
    seeds: dict[str, str] | None = None,
    pin_from: Capture | None = None,
    logged: Capture | None = None,
    sweep_seed: int | None = None,
) -> Pins:
    """Return the plan's instrument with values for every pin.

    A pin takes the first of these that has any for it: `seeds`, a sweep's seed, the capture `pin_from`, the
    probe's own values, the capture that the probe names, and the `logged` run.
    """
    swept = _swept_pins(plan, sweep_seed)
    instrument = copy.deepcopy(plan.instrument)
    replays = _Replays()
    sources: dict[str, str] = {}
    for hook in instrument["hooks"]:
        for number in range(len(plan.probe.spec.hooks[hook["name"]].pin)):
            pin = _PinBinding(plan, instrument, hook, number)
            if seeds and pin.label in seeds:
                pin.use_typed(seeds[pin.label])
                sources[pin.label] = "the command line"
            elif sweep_seed is not None and pin.label in swept:
                pin.use_sweep_seed(sweep_seed)
                sources[pin.label] = FROM_SWEEP
            elif pin.has_written_values and not pin_from:
                pin.use_written()
                sources[pin.label] = FROM_PROBE
            else:
                capture = pin_from or pin.capture_to_replay(replays, logged)
                pin.use_replay(replays.log_of(capture))
                sources[pin.label] = capture.folder.name
            assert hook["pin"]
            hook["pin"]["rules"].append(pin.rule)
    twin = logged.folder.name if logged and set(sources.values()) == {logged.folder.name} else None
    return Pins(instrument, PinOrigin(sources, replays=twin, sweep_seed=sweep_seed))


def _swept_pins(plan: Plan, sweep_seed: int | None) -> list[str]:
    """Return the labels of the pins that a sweep varies. Outside a sweep there are none.

    They are those marked `sweep`; failing that, those without values; then those with a `seed`; then all.
    """
    fixed = fixed_calls(plan)
    pins = {label: pin for label, pin in pins_by_label(plan).items() if label not in fixed}
    if sweep_seed is None:
        return []
    if not pins:
        raise UsageError(
            f"{plan.probe.path} has nothing for a sweep to vary.",
            "Add a pin, or make the last argument of a `call` a number.",
        )
    return (
        [label for label, pin in pins.items() if pin.sweep]
        or [label for label, pin in pins.items() if not pin.has_values]
        or [label for label, pin in pins.items() if pin.seed is not None]
        or list(pins)
    )


class _Replays:
    """Opens each capture and its event log once, however many pins take their values from it."""

    def __init__(self) -> None:
        self.open = cache(opened)
        self._logs: dict[Path, EventLog] = {}

    def log_of(self, capture: Capture) -> "EventLog":
        from twinrun.captures.log import EventLog  # NumPy is slow to import.

        if capture.folder not in self._logs:
            self._logs[capture.folder] = EventLog(capture)
        return self._logs[capture.folder]


class _PinBinding:
    """One pin of a hook, and the rule that the agent gets for it. One of the `use_` methods fills in the rule."""

    def __init__(self, plan: Plan, instrument: Instrument, hook: Hook, number: int) -> None:
        self._probe, self._instrument, self._hook, self._number = plan.probe, instrument, hook, number
        self._spec: PinSpec = plan.probe.spec.hooks[hook["name"]].pin[number]
        self._key = ("hooks", hook["name"], "pin", number)
        self._field = _field_named(self._spec.field, hook)
        self._key_field = _field_named(self._spec.by, hook) if self._spec.by else None
        self.label = pin_label(hook["name"], number)
        caller = plan.places.index(self._spec.caller, self._key) if self._spec.caller else None
        self.rule: Rule = {
            "caller": caller,
            "by": self._spec.by,
            "any_key": False,
            "salt": None,
            "queues": [],
        }
        if self._spec.optional:
            self.rule["optional"] = True

    @property
    def has_written_values(self) -> bool:
        """Whether the probe itself gives a `value`, a `seed` or `values`."""
        return any(given is not None for given in (self._spec.value, self._spec.seed, self._spec.values))

    def use_typed(self, text: str) -> None:
        """Use the values that were given with --seeds."""
        try:
            self.rule["queues"] = pin_values.queues(text, self._field, self._key_field)
        except ValueError as error:
            raise UsageError(f"--seeds {text}: {error}.", "Correct it and run again.") from None

    def use_sweep_seed(self, seed: int) -> None:
        """Derive the values from a sweep's seed, in a way that differs from pin to pin."""
        text = f"{seed}/{self._hook['name']}/{self._number}"
        salt = int(hashlib.sha256(text.encode()).hexdigest()[:8], 16)
        if self._spec.tick and not self._spec.range:
            # Derived bits would be no time at all, or would run backwards, so the seed moves the clock's start.
            assert self._spec.value is not None
            units = salt % _CLOCK_STARTS * self._spec.tick
            with self._reading_the_probe():
                self.rule["queues"] = pin_values.later_clock(self._spec.value, self._field, units)
            self._make_constant_or_clock()
        else:
            self._derive_from(salt)

    def use_written(self) -> None:
        """Use the values that the probe gives."""
        if self._spec.value is not None:
            with self._reading_the_probe():
                self.rule["queues"] = pin_values.constant(self._spec.value, self._field)
            self._make_constant_or_clock()
        elif self._spec.seed is not None:
            self._derive_from(self._spec.seed)
        elif self._spec.values is not None:
            with self._reading_the_probe():
                self.rule["queues"] = pin_values.queues(self._spec.values, self._field, self._key_field)

    def capture_to_replay(self, replays: _Replays, logged: Capture | None) -> Capture:
        """Return the capture that the pin names under `from`, or else the logged run."""
        if self._spec.source:
            return replays.open(self._probe.file(self._key, self._spec.source))
        if logged is None:
            fix = "Give them there, with --seeds, or with --pin-from CAPTURE."
            raise self._probe.error(self._key, f"the pin of {self._hook['name']} has no values.", fix)
        return logged

    def use_replay(self, log: "EventLog") -> None:
        """Use the values that the same calls had in an earlier run."""
        from twinrun.captures.replay import NotReplayableError, replay

        try:
            replay(log, self._instrument, self._hook, self.rule)
        except NotReplayableError as error:
            raise self._fault(error) from None

    def _derive_from(self, salt: int) -> None:
        """Have the agent work out each call's value from a salt, within the field's range."""
        self.rule["salt"] = salt
        place = self._instrument["places"][self._hook["at"]]
        with self._reading_the_probe():
            pin_ranges.confine(self.rule, self._spec.range, self._field, place)

    def _make_constant_or_clock(self) -> None:
        """Give the rule's one value to every call, whatever its key. With a `tick`, that is where a clock starts."""
        self.rule["by"] = None
        if not self._spec.tick:
            return
        name, kind = self._field["name"], self._field["type"]
        if kind.startswith("f"):
            raise self._fault(f"`tick` counts in whole numbers, and {name} is an {kind}")
        self.rule["clock"] = {"hold": self._spec.hold, "tick": self._spec.tick}

    @contextlib.contextmanager
    def _reading_the_probe(self) -> Iterator[None]:
        """Wrap one call of a parser of the probe's text, which refuses what is wrong by raising ValueError."""
        try:
            yield
        except ValueError as error:
            raise self._fault(error) from None

    def _fault(self, cause: object) -> UsageError:
        """Return an error that points at this pin's line in the probe."""
        return self._probe.error(self._key, f"the pin of {self._hook['name']}: {cause}")


def _field_named(name: str, hook: Hook) -> Field:
    at_exit = hook["exit"]["fields"] if hook["exit"] else []
    return next(field for field in [*hook["entry"]["fields"], *at_exit] if field["name"] == name)
