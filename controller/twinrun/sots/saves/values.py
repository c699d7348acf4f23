"""Gives an untyped value its most plausible type, and keeps passwords out of sight."""

import json
import re
import struct
import zlib

from twinrun.formats.base import SECRET, Value

_SECRET = SECRET.encode()
_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_PASSWORD = re.compile(_SECRET + rb"(?=([^\0])\0\0\0)")
_WHOLE = re.compile(rb"(?i)(checksum|crc|hash|seed)$")
"""Such a leaf holds any bits at all, so it would often pass for a float."""
# As integers, the floats in this range are all beyond 800 million.
_FLOATS = (1e-6, 1e9)


def decode(value: bytes) -> Value:
    """`value` includes its padding, whose length tells a bool from a number unless the name needs none."""
    used = len(value.rstrip(b"\0"))
    if 0 < len(value) < 4 and used <= 1:
        return bool(value[0]) if value[0] <= 1 else value[0]
    size = int.from_bytes(value[:4], "little")
    if size and used == 4 + size and len(value) - used < 4 and not _CONTROLS.search(value, 4, used):
        return value[4:used].decode("cp1252", "backslashreplace")
    if 4 <= len(value) < 8 and used <= 4:
        return _word(value[:4])
    if 8 <= len(value) < 12 and used <= 8:
        return int.from_bytes(value[:8], "little", signed=True)
    return value


def _word(word: bytes) -> int | float:
    (number,) = struct.unpack("<f", word)
    if _FLOATS[0] <= abs(number) <= _FLOATS[1]:
        roundings = (float(f"{number:.{digits}g}") for digits in range(1, 10))
        return next(rounded for rounded in roundings if struct.pack("<f", rounded) == word)
    return int.from_bytes(word, "little", signed=True)


def show(name: bytes, value: bytes, counterpart: bytes) -> str:
    """A leaf has one type: if it is a large integer in the other save, it is no float in this one."""
    decoded, other = decode(value), decode(counterpart)
    whole = _WHOLE.search(name) or (isinstance(other, int) and 1 << 24 <= abs(other) < 1 << 31)
    if isinstance(decoded, float) and whole:
        decoded = int.from_bytes(value[:4], "little", signed=True)
    if isinstance(decoded, bytes):
        return f"{len(decoded):,} bytes, CRC-32 {zlib.crc32(decoded):08x}"
    return json.dumps(decoded, ensure_ascii=False)


class Passwords:
    """The passwords in some saves, found without the parser, so that no misreading can expose one."""

    def __init__(self, *saves: bytes) -> None:
        self._stored = {
            data[found.end() : found.end() + 4 + found[1][0]]
            for data in saves
            for found in _PASSWORD.finditer(data)
        }

    def within(self, name: bytes, value: bytes) -> bool:
        """Whether an item is a password, has swallowed one, or is one whose name was damaged."""
        swallowed = _SECRET in value and not isinstance(decode(value), str)
        return _SECRET in name or swallowed or any(stored in value for stored in self._stored)

    def passes_for(self, name: bytes) -> bool:
        """Whether a name may be a password whose own name is gone or misread: the two are stored alike."""
        return any(stored[4:] == name for stored in self._stored)
