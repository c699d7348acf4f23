"""The values of a pin, from the forms that people write to the queues that the recorder takes from."""

import re
import struct
from collections.abc import Mapping, Sequence

from twinrun import numbers
from twinrun.probe.expressions import SIZES
from twinrun.runner.job import Field
from twinrun.runner.rules import Queue

Values = str | Sequence[str] | Mapping[str, str | Sequence[str]]


def number_bytes(text: str, field: Field) -> bytes:
    """A number as the field holds it. One that does not fit is refused, never cut."""
    if field["type"] in ("f32", "f64"):
        try:
            return struct.pack("<f" if field["size"] == 4 else "<d", float(text))
        except (ValueError, OverflowError):
            raise ValueError(f"{text!r} is not an {field['type']}") from None
    value, size = {"true": 1, "false": 0}.get(text) if field["type"] == "bool" else None, field["size"] or 8
    value = numbers.integer(text) if value is None else value
    if not -(1 << 8 * size - 1) * field["type"].startswith("i") <= value < 1 << 8 * size:
        raise ValueError(
            f"{text} does not fit in {field['name']}, which is a {field['type']}: give the field a type"
        )
    return (value % (1 << 8 * size)).to_bytes(size, "little")


def _encode(text: str, field: Field) -> str:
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
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not any("=" in item for item in items):
        return items
    pairs = [item.partition("=") for item in items]
    if len({key.strip() for key, _, _ in pairs}) < len(pairs) or not all(sign for _, sign, _ in pairs):
        raise ValueError(f"in {text!r}, write each key once, as KEY=VALUE")
    return {key: value for key, _, value in pairs}


def _elements(texts: Sequence[str], field: Field) -> str:
    if field["kind"] != "bytes" or not SIZES.get(field["type"]) or not texts:
        raise ValueError("`value` is a list only for `bytes` with a type: for call order, write `values`")
    element = field | {"size": SIZES[field["type"]]}
    return b"".join(number_bytes(text.strip(), element) for text in texts).hex()


def constant(value: str | Sequence[str], field: Field) -> list[Queue]:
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
    """A list is used up in call order. A single value for a key serves all of its calls."""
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
    result: dict[int, Queue] = {}
    for text, value in values.items():
        key = int.from_bytes(number_bytes(text.strip(), key_field), "little")
        listed = [value] if isinstance(value, str) else value
        if key in result or not listed:
            raise ValueError(f"the key {text} needs exactly one entry, with a value")
        result[key] = {
            "key": str(key),
            "repeat": isinstance(value, str),
            "values": [_encode(each, field) for each in listed],
        }
    return list(result.values())
