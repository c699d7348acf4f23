"""Keeps the values that a sweep or a `seed` derives among those that the program could have had."""

import math
import struct
from typing import NamedTuple

from twinrun import numbers
from twinrun.probe.pins.values import number_bytes
from twinrun.runner.job import Field, Place
from twinrun.runner.rules import Bounds, Rule


class Range(NamedTuple):
    """Whole numbers from `low` to `high`, or floats from `low` up to but not including `high`."""

    low: float
    high: float


_NOT_NEGATIVE = Range(0, 2**31 - 1)
_RESULTS = {
    **dict.fromkeys(["rand", "rand_r", "random", "lrand48", "nrand48"], _NOT_NEGATIVE),
    **dict.fromkeys(["mrand48", "jrand48"], Range(-(2**31), 2**31 - 1)),
    **dict.fromkeys(["drand48", "erand48"], Range(0.0, 1.0)),
}
"""What the C library's generators return."""
_IDS = ("getpid", "getppid", "gettid")
_UNUSED_IDS = Range(5_000_000, 9_999_999)
"""Linux gives out no id above 4,194,304. A signal sent to a real or a negative one would reach other processes."""
_RAND_ON_WINDOWS = Range(0, 0x7FFF)
_CLOCKS = ("time", "time64")
"""These return 64 bits, of which most values are no date that the C library can convert."""
_BOUNDED_BY_AN_ARGUMENT = ("arc4random_uniform",)


def stated_range(written: tuple[str, str], field: Field) -> Range:
    """Return the range that a pin states. Raises ValueError if the field cannot hold it."""
    if field["kind"] != "value":
        raise ValueError(f"`range` is for a number, and {field['name']} is a buffer")
    stored = [number_bytes(text.strip(), field) for text in written]
    if _is_float(field):
        low, high = (struct.unpack("<f" if field["size"] == 4 else "<d", bits)[0] for bits in stored)
        ordered = low < high and math.isfinite(high - low)
    else:
        low, high = (numbers.integer(text) for text in written)
        ordered = low <= high
    if not ordered:
        raise ValueError(f"[{', '.join(written)}] is no range: write two finite numbers, the lower one first")
    return Range(low, high)


def confine(rule: Rule, written: tuple[str, str] | None, field: Field, place: Place) -> None:
    """Give a rule that derives its values the pin's own range, or else the one that is known."""
    if written:
        rule["range"] = _bounds(stated_range(written, field), field)
        return
    if field["kind"] != "value":
        return
    function = _function(place) if field["expr"]["op"] == "ret" else None
    known = _known_range(function, field)
    if known is None:
        if _is_float(field) or field["type"] == "ptr" or function in _BOUNDED_BY_AN_ARGUMENT:
            raise ValueError(
                f"most bits are no value that {field['name']} could have: give the pin `range: [LOW, HIGH]`"
            )
        return
    rule["range"] = _bounds(known, field)
    if function == "rand":
        rule["range_on_windows"] = _bounds(_within_type(_RAND_ON_WINDOWS, field), field)
    if known.low < 0 and field.get("untyped"):
        rule["whole_register"] = True  # A negative `long` has its sign in the upper half too.


def _function(place: Place) -> str | None:
    """Return the C name of the function that starts at a place. Address files may spell it `_rand`."""
    if place["offset"] and place["kind"] != "rva":
        return None
    return str(place.get("name") or place["text"]).lstrip("_")


def _known_range(function: str | None, field: Field) -> Range | None:
    """Return the values that a bool or the result of a C library function can have, or None if they are unknown."""
    if field["type"] == "bool":
        return Range(0, 1)
    known = _RESULTS.get(function or "")
    if function in _CLOCKS and field["size"] == 8:
        known = _NOT_NEGATIVE
    if function in _IDS:
        known = _UNUSED_IDS
    if known is None:
        return None
    if isinstance(known.high, float) != _is_float(field):
        wanted = "f64" if isinstance(known.high, float) else "i32"
        raise ValueError(f"{function} does not return this type: write `ret as {wanted}`, or give a `range`")
    return known if _is_float(field) else _within_type(known, field)


def _within_type(known: Range, field: Field) -> Range:
    """Narrow a range for a field of fewer than 32 bits."""
    if field["size"] not in (1, 2):
        return known
    bits = 8 * field["size"]
    if field["type"].startswith("i"):
        bits -= 1
    return Range(max(known.low, 0), min(known.high, 2**bits - 1))


def _is_float(field: Field) -> bool:
    return field["type"] in ("f32", "f64")


def _bounds(values: Range, field: Field) -> Bounds:
    """Return a range as the runner takes it: the 64 bits of each end, in hexadecimal."""

    def bits(number: float) -> str:
        if _is_float(field):
            return hex(int.from_bytes(struct.pack("<d", number), "little"))
        return hex(int(number) % 2**64)

    return {"low": bits(values.low), "high": bits(values.high)}
