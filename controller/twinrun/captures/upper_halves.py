"""What a register held beyond the 32 bits of a field with no type.

That may be the rest of a 64-bit number, or garbage beside an `int`, and only the user can know which. So the
field stays 32 bits, and the rest is shown, compared and replayed beside it as `NAME (upper half)`.

An `int` on the stack usually has garbage beside it, while one in a register seldom has. So the upper half of
a stack slot is only replayed, and a comparison says that it left it out.
"""

from collections.abc import Mapping
from typing import Any

from twinrun.probe.hooks.expressions import parts
from twinrun.runner.job import Field

_SUFFIX = " (upper half)"
ALL_ONES = 0xFFFFFFFF


def upper_name(field: str) -> str:
    return field + _SUFFIX


def field_of(name: str) -> str:
    """Return the field whose upper half this names. Any other name is its own field."""
    return name.removesuffix(_SUFFIX)


def is_upper_name(name: str) -> bool:
    return name.endswith(_SUFFIX)


def is_on_the_stack(field: Field, convention: str, arch: str, system: str) -> bool:
    """Return whether a field reads an argument that is passed on the stack, as agent/recorder/conventions.js places it."""
    registers = {"arm64": 8, "x64": 4 if system.lower().startswith("win") else 6}.get(arch, 0)
    first = 1 if convention == "thiscall" else 0
    return any(part["op"] == "arg" and first + part["index"] >= registers for part in parts(field["expr"]))


def is_cut(fields: Mapping[str, Any], name: str) -> bool:
    """Return whether an event's field had more in its register than the sign of a negative `int`."""
    upper = fields.get(upper_name(name), 0)
    if not isinstance(upper, int) or upper == 0:
        return False
    return not (upper == ALL_ONES and fields[name] >> 31)


def made_whole(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return an event's fields with all 64 bits of each that was cut, so that none equals its lower half alone."""
    whole = dict(fields)
    for name in map(field_of, filter(is_upper_name, fields)):
        if is_cut(fields, name):
            whole[name] = fields[upper_name(name)] << 32 | fields[name]
    return whole
