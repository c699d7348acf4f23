"""Turns a pin's values from the forms that people write into the queues that the recorder takes from."""

import re
import struct
from collections.abc import Mapping, Sequence

from twinrun import numbers
from twinrun.probe.hooks.expressions import SIZES
from twinrun.runner.job import Field
from twinrun.runner.rules import Queue

Values = str | Sequence[str] | Mapping[str, str | Sequence[str]]


def number_bytes(text: str, field: Field) -> bytes:
    """Return a number as the field holds it. One that does not fit is refused, and never cut."""
    if field["type"] in ("f32", "f64"):
        try:
            return struct.pack("<f" if field["size"] == 4 else "<d", float(text))
        except (ValueError, OverflowError):
            raise ValueError(f"{text!r} is not an {field['type']}") from None
    if field["type"] == "bool" and text in ("true", "false"):
        value = int(text == "true")
    else:
        value = numbers.integer(text)
    size = field["size"] or 8  # A pointer's size is not known here.
    limit = 1 << 8 * size
    lowest = -limit // 2 if field["type"].startswith("i") else 0
    if not lowest <= value < limit:
        raise ValueError(
            f"{text} does not fit in {field['name']}, which is a {field['type']}: give the field a type"
        )
    return (value % limit).to_bytes(size, "little")


def _encode(text: str, field: Field) -> str:
    """Return one written value, a number or a buffer, as the hexadecimal digits of its bytes."""
    if field["kind"] == "value":
        return number_bytes(text.strip(), field).hex()
    digits = "".join(text.split()).lower()
    if re.fullmatch(r"0x[0-9a-f]{1,2}|\d", digits):
        return f"{int(digits, 16):02x}"
    if not re.fullmatch(r"([0-9a-f]{2})+", digits):
        raise ValueError(
            f"{text!r} is not bytes: write them in order, as pairs of hexadecimal digits with no 0x"
        )
    _require_room(digits, field)
    return digits


def _require_room(digits: str, field: Field) -> None:
    """Refuse more bytes than a buffer of a fixed size holds, since the rest would be dropped."""
    length = field["length"]
    if length and length["op"] == "number" and len(digits) // 2 > (size := int(length["value"], 16)):
        raise ValueError(f"the value has {len(digits) // 2} bytes, and {field['name']} has only {size}")


def _split(text: str) -> Values:
    """Read `1,2,3` as a list, or `a=1,b=2` as a mapping."""
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not any("=" in item for item in items):
        return items
    by_key: dict[str, str] = {}
    for item in items:
        key, sign, value = item.partition("=")
        if not sign or key.strip() in by_key:
            raise ValueError(f"in {text!r}, write each key once, as KEY=VALUE")
        by_key[key.strip()] = value
    return by_key


def _elements(texts: Sequence[str], field: Field) -> str:
    """Return a list of numbers as the hexadecimal digits of an array of the field's type."""
    if field["kind"] != "bytes" or not SIZES.get(field["type"]) or not texts:
        raise ValueError("`value` is a list only for `bytes` with a type: for call order, write `values`")
    element = field | {"size": SIZES[field["type"]]}
    return b"".join(number_bytes(text.strip(), element) for text in texts).hex()


def constant(value: str | Sequence[str], field: Field) -> list[Queue]:
    """Return the queue of a pin that gives every call the same value."""
    encoded = _encode(value, field) if isinstance(value, str) else _elements(value, field)
    _require_room(encoded, field)
    return [{"key": "0", "repeat": True, "values": [encoded]}]


def later_clock(value: str | Sequence[str], field: Field, units: int) -> list[Queue]:
    """Return a clock's constant, with the number that it starts with moved on by `units`."""
    (queue,) = constant(value, field)
    stored = bytes.fromhex(queue["values"][0])
    size = min(len(stored), 8)
    moved = (int.from_bytes(stored[:size], "little") + units) % (1 << 8 * size)
    queue["values"] = [(moved.to_bytes(size, "little") + stored[size:]).hex()]
    return [queue]


def queues(values: Values, field: Field, key_field: Field | None) -> list[Queue]:
    """Return the queues for a pin's `values`: one in all, or with `key_field` one for each key.

    A list is used up in call order. A single value for a key serves all of that key's calls.
    """
    if not isinstance(values, Mapping):
        values = _split(values if isinstance(values, str) else ",".join(values))
    if not values:
        raise ValueError("there are no values")
    if not isinstance(values, Mapping):
        if key_field:
            raise ValueError(f"the pin goes by {key_field['name']}: write its values as KEY=VALUE")
        return [{"key": "0", "repeat": False, "values": [_encode(value, field) for value in values]}]
    if key_field is None:
        raise ValueError("values written as KEY=VALUE need `by`, the field that holds the key")
    return _queues_by_key(values, field, key_field)


def _queues_by_key(values: Mapping[str, str | Sequence[str]], field: Field, key_field: Field) -> list[Queue]:
    result: dict[int, Queue] = {}
    for text, value in values.items():
        key = int.from_bytes(number_bytes(text.strip(), key_field), "little")
        listed = [value] if isinstance(value, str) else value
        if key in result or not listed:
            raise ValueError(f"the key {text} needs exactly one entry, with a value")
        result[key] = {
            "key": str(key),
            "repeat": isinstance(value, str),
            "values": [_encode(item, field) for item in listed],
        }
    return list(result.values())
