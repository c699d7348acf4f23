"""Checks a pin against its hook's fields while the probe is planned.

A mistake then costs a moment, and not all the runs before the first pinned one.
"""

from collections.abc import Mapping
from typing import NamedTuple

from twinrun.errors import suggest
from twinrun.probe.hooks.fields import can_be_pinned
from twinrun.probe.pins import ranges as pin_ranges
from twinrun.probe.pins import values as pin_values
from twinrun.probe.pins.schema import PinSpec
from twinrun.runner.job import Field


class TimedField(NamedTuple):
    when: str
    """When the field is read, which is "entry" or "exit"."""
    field: Field


def check_pin(pin: PinSpec, pinned_name: str, phases: Mapping[str, list[Field]]) -> TimedField:
    """Return the field that a pin replaces, or raise `ValueError`. `pinned_name` is that of the hook's first pin."""
    fields: dict[str, TimedField] = {}
    for when, in_phase in phases.items():
        fields |= {field["name"]: TimedField(when, field) for field in in_phase}
    for wanted in (pin.field, pin.by or None):
        if wanted is not None and wanted not in fields:
            raise ValueError(f"there is no field {wanted!r}. {suggest(wanted, list(fields))}")
    pinned = fields[pin.field]
    if pin.field != pinned_name:
        raise ValueError("a hook pins one field: add another hook at the same place")
    if not can_be_pinned(pinned.field, pinned.when):
        raise ValueError("pin an argument at entry, a register, `ret`, a number in memory, or `bytes`")
    key_field = None
    if pin.by:
        key = fields[pin.by]
        is_read_too_late = key.when == "exit" and pinned.when == "entry"
        if key is pinned or key.field["kind"] != "value" or is_read_too_late:
            raise ValueError(f"{pin.by} cannot be the key: use another number that is known by then")
        key_field = key.field
    _check_values(pin, pinned.field, key_field)
    return pinned


def _check_values(pin: PinSpec, field: Field, key_field: Field | None) -> None:
    """Encode the values that the pin states, only for the errors that this raises."""
    if pin.value:
        pin_values.constant(pin.value, field)
    if pin.values:
        pin_values.queues(pin.values, field, key_field)
    if pin.range:
        pin_ranges.stated_range(pin.range, field)
