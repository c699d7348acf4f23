"""The values that fields have, besides numbers, text, bytes and lists."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

CODES = {
    "bool": "?",
    "f32": "f",
    "f64": "d",
    "u8": "B",
    "i8": "b",
    "u16": "H",
    "i16": "h",
    "u32": "I",
    "i32": "i",
    "u64": "Q",
    "i64": "q",
}
"""Each type as `struct` and NumPy name it."""

PLAIN = {int, bool, str, type(None)}
"""The types whose values are the same in JSON, and equal only if their bits are."""

NOT_FOLLOWED, BEYOND = "not followed", "beyond the window"
"""The gaps that a walk's settings ask for. Any other is a mishap."""


@dataclass(frozen=True)
class Gap:
    """A value that is not there, or not whole. It equals no real value, not even an empty one."""

    reason: str
    part: Any = None

    def __str__(self) -> str:
        return f"({self.reason})"


@dataclass(frozen=True)
class Unknown:
    """A field that was recorded, and whose meaning nobody knows."""

    value: Any


class Pointer(str):
    """A pointer, spelled `module+0xRVA`, or as a plain address if it points into no module."""

    @property
    def is_local(self) -> bool:
        """Whether it means something only in its own process."""
        return "+" not in self and self != "0x0"


class Garbled(str):
    """Text with bytes that its encoding lacks. They are shown as escapes, which other text could spell out too."""

    data: bytes


class ByteRole(IntEnum):
    """What a layout makes of one recorded byte."""

    UNNAMED = 0
    SPARE = 1
    """Known to be no field: padding, an allocator's slot, what follows the element."""
    NOISE = 2
    FIELD = 3


_AT_LEAST = [bytes(max(byte, role) for byte in range(256)) for role in ByteRole]
"""For each role, the table with which `bytes.translate` raises all lower roles to it."""


class Record(dict[str, Any]):
    """An element's fields by name, with the bytes that they were read from."""

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self.data = data
        self.roles = bytearray(len(data))
        """The `ByteRole` of each byte of `data`."""
        self.layout = ""
        self.key: str | None = None
        """The field by which the layout tells its elements apart, if it names one."""
        self.unused = False
        """Whether the layout's markers say that this is an empty slot."""
        self.noise: dict[str, range] = {}
        """The bytes of each field that the layout declares to be noise."""

    def claim(self, start: int, stop: int, role: ByteRole) -> None:
        """Give these bytes a role. A byte that is claimed twice keeps the higher role."""
        part = slice(start if start > 0 else 0, stop if stop > 0 else 0)
        self.roles[part] = self.roles[part].translate(_AT_LEAST[role])


def bare(value: Any) -> Any:
    """Return a value without the mark that says its meaning is unknown."""
    return value.value if isinstance(value, Unknown) else value


def jsonable(value: Any) -> Any:
    """Return a field's value as JSON has it. Bytes become hexadecimal, and NaN and infinity become text."""
    if type(value) in PLAIN:
        return value
    match value:
        case Gap(reason, None):
            return {"gap": reason}
        case Gap(reason, part):
            return {"gap": reason, "part": jsonable(part)}
        case Unknown():
            return {"unknown": jsonable(value.value)}
        case bytes():
            return value.hex()
        case dict():
            return {key: jsonable(member) for key, member in value.items()}
        case list():
            return list(map(jsonable, value))
        case float() if not math.isfinite(value):
            return str(value)
    return value
