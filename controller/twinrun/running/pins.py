"""Gives each pin its values: the probe's, the command line's, an earlier capture's or a sweep's."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from twinrun.captures.capture import Capture
from twinrun.captures.opening import opened
from twinrun.captures.request import PinOrigin
from twinrun.errors import UsageError, suggest
from twinrun.probe import pin_ranges, pin_values
from twinrun.probe.pin_schema import PinSpec
from twinrun.probe.plan import Plan
from twinrun.runner.job import Field, Hook, Instrument
from twinrun.runner.rules import Clock, Rule

if TYPE_CHECKING:
    from twinrun.captures.log import EventLog

_CLOCK_STARTS = 1 << 20
"""How many seconds a swept clock may start in. As milliseconds they still fit in 31 bits."""


@dataclass(frozen=True)
class Pins:
    """The instrument of the pin arm, and what its captures say about where the values came from."""

    instrument: Instrument
    origin: PinOrigin


def _label(hook: str, number: int) -> str:
    return f"{hook}[{number}]" if number else hook


def _labelled(plan: Plan) -> dict[str, PinSpec]:
    if not plan.has_pins:
        raise UsageError(
            f"{plan.probe.path} has no pin.", "Add `pin: FIELD` to a hook, or run `twinrun hunt`."
        )
    hooks = plan.probe.spec.hooks.items()
    return {_label(name, number): pin for name, hook in hooks for number, pin in enumerate(hook.pin)}


def _fixed_calls(plan: Plan) -> list[str]:
    """Return the hooks whose `call` takes no value from its pin, since its last argument is no number."""
    hooks = plan.probe.spec.hooks.items()
    return [name for name, hook in hooks if hook.call and not hook.call.pinned_argument]


def parse_seeds(plan: Plan, texts: Sequence[str]) -> dict[str, str]:
    """`[HOOK:]VALUES` by pin. The hook may be left out if only one has pins, and its second is `HOOK[1]`."""
    texts = [texts] if isinstance(texts, str) else texts
    known = list(_labelled(plan)) if texts else []
    hooks = [name for name, hook in plan.probe.spec.hooks.items() if hook.pin]
    given: dict[str, str] = {}
    for text in texts:
        name, _, values = text.rpartition(":")
        if not name and len(hooks) > 1:
            raise UsageError(
                f"--seeds {text}: the probe pins {len(hooks)} hooks.",
                f"Write HOOK:VALUES. {suggest('', known)}",
            )
        name = name or hooks[0]
        if name not in known or name in given:
            raise UsageError(f"--seeds {text}: {name!r} has no pin, or is given twice.", suggest(name, known))
        if name in _fixed_calls(plan):
            raise UsageError(
                f"--seeds {text}: the `call` of {name} has no number to replace.",
                "Make its last argument a number.",
            )
        given[name] = values
    return given


def needs_logged_run(plan: Plan, seeds: dict[str, str]) -> bool:
    """Whether some pin has no values of its own."""
    return any(not pin.has_values and label not in seeds for label, pin in _labelled(plan).items())


def bind_pins(
    plan: Plan,
    *,
    seeds: dict[str, str] | None = None,
    pin_from: Capture | None = None,
    logged: Capture | None = None,
    sweep_seed: int | None = None,
) -> Pins:
    """In order of precedence: `seeds`, a sweep's seed, `pin_from`, the probe's values, the `logged` run."""
    swept = _swept(plan, sweep_seed)
    instrument = copy.deepcopy(plan.instrument)
    specs = [
        (hook, number, pin)
        for hook in instrument["hooks"]
        for number, pin in enumerate(plan.probe.spec.hooks[hook["name"]].pin)
    ]
    sources: dict[str, str] = {}
    replays = _Replays()
    for hook, number, pin in specs:
        assert hook["pin"]
        key = ("hooks", hook["name"], "pin", number)
        caller = plan.places.index(pin.caller, key) if pin.caller else None
        rule: Rule = {"caller": caller, "by": pin.by, "any_key": False, "salt": None, "queues": []}
        if pin.optional:
            rule["optional"] = True
        field, by = _field(hook, pin.field), _field(hook, pin.by) if pin.by else None
        typed = (seeds or {}).get(_label(hook["name"], number))
        source = "the probe"
        try:
            if typed is not None:
                rule["queues"], source = pin_values.queues(typed, field, by), "the command line"
            elif any(pin is each for each in swept):
                text = f"{sweep_seed}/{hook['name']}/{number}"
                rule["salt"], source = int(hashlib.sha256(text.encode()).hexdigest()[:8], 16), "the sweep"
                if pin.tick and not pin.range:
                    _start_clock_later(rule, pin, field)
            elif pin.value is not None and not pin_from:
                rule["queues"], rule["by"] = pin_values.constant(pin.value, field), None
                if pin.tick:
                    rule["clock"] = _clock(pin.tick, pin.hold, field)
            elif pin.seed is not None and not pin_from:
                rule["salt"] = pin.seed
            elif pin.values is not None and not pin_from:
                rule["queues"] = pin_values.queues(pin.values, field, by)
            else:
                capture = pin_from or (
                    replays.open(plan.probe.file(key, pin.source)) if pin.source else logged
                )
                if capture is None:
                    fix = "Give them there, with --seeds, or with --pin-from CAPTURE."
                    raise plan.probe.error(key, f"the pin of {hook['name']} has no values.", fix)
                replays.fill(capture, instrument, hook, rule)
                source = capture.folder.name
            if rule["salt"] is not None:
                pin_ranges.confine(rule, pin.range, field, instrument["places"][hook["at"]])
        except ValueError as error:
            if typed is not None:
                raise UsageError(f"--seeds {typed}: {error}.", "Correct it and run again.") from None
            raise plan.probe.error(key, f"the pin of {hook['name']}: {error}") from None
        hook["pin"]["rules"].append(rule)
        sources[_label(hook["name"], number)] = source
    twin = logged.folder.name if logged and set(sources.values()) == {logged.folder.name} else None
    return Pins(instrument, PinOrigin(sources, replays=twin, sweep_seed=sweep_seed))


class _Replays:
    """Opens each capture and its event log once, however many pins take their values from it."""

    def __init__(self) -> None:
        self.open = cache(opened)
        self._logs: dict[Path, EventLog] = {}

    def fill(self, capture: Capture, instrument: Instrument, hook: Hook, rule: Rule) -> None:
        from twinrun.captures.log import EventLog  # NumPy is slow to import.
        from twinrun.captures.replay import replay

        if capture.folder not in self._logs:
            self._logs[capture.folder] = EventLog(capture)
        replay(self._logs[capture.folder], instrument, hook, rule)


def _swept(plan: Plan, sweep_seed: int | None) -> list[PinSpec]:
    """Those marked `sweep`; failing that, those without values; then those with a `seed`; then all."""
    fixed = _fixed_calls(plan)
    pins = [pin for label, pin in _labelled(plan).items() if label not in fixed]
    if sweep_seed is None:
        return []
    if not pins:
        raise UsageError(
            f"{plan.probe.path} has nothing for a sweep to vary.",
            "Add a pin, or make the last argument of a `call` a number.",
        )
    return (
        [pin for pin in pins if pin.sweep]
        or [pin for pin in pins if not pin.has_values]
        or [pin for pin in pins if pin.seed is not None]
        or pins
    )


def _start_clock_later(rule: Rule, pin: PinSpec, field: Field) -> None:
    """Make a sweep vary when a clock starts. Derived bits would be no time at all, or would run backwards."""
    assert pin.tick
    assert pin.value is not None
    assert rule["salt"] is not None
    seconds = rule["salt"] % _CLOCK_STARTS
    rule["queues"] = pin_values.later_clock(pin.value, field, seconds * pin.tick)
    rule["clock"] = _clock(pin.tick, pin.hold, field)
    rule["salt"] = rule["by"] = None


def _clock(tick: int, hold: int, field: Field) -> Clock:
    if field["type"].startswith("f"):
        raise ValueError(f"`tick` counts in whole numbers, and {field['name']} is an {field['type']}")
    return {"hold": hold, "tick": tick}


def _field(hook: Hook, name: str) -> Field:
    fields = [*hook["entry"]["fields"], *(hook["exit"]["fields"] if hook["exit"] else [])]
    return next(field for field in fields if field["name"] == name)
