"""Gives the untyped value of a leaf its most plausible type."""

import json
import re
import struct
import zlib

from twinrun.formats.base import Value
from twinrun.sots import TEXT_ENCODING

_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_HOLDS_ANY_BITS = re.compile(rb"(?i)(checksum|crc|hash|seed)$")
"""A leaf with such a name is an integer, though its bits would often pass for a float."""
_SMALLEST_FLOAT, _LARGEST_FLOAT = 1e-6, 1e9
"""Read as integers, the floats in this range are all beyond 800 million, which few real integers are."""


def decode(value: bytes) -> Value:
    """Return a leaf's value as a bool, a string or a number, or as it is if it looks like none of them.

    `value` includes the up to three zeros that pad its item to a multiple of 4 bytes. So fewer than 4 bytes are a
    bool or one byte, 4 to 7 a 32-bit number, and 8 to 11 a 64-bit one. A bool with three zeros reads as a number.
    """
    used = len(value.rstrip(b"\0"))
    if 0 < len(value) < 4 and used <= 1:
        return bool(value[0]) if value[0] <= 1 else value[0]
    length = int.from_bytes(value[:4], "little")
    if length and used == 4 + length and len(value) - used < 4 and not _CONTROLS.search(value, 4, used):
        return value[4:used].decode(TEXT_ENCODING, "backslashreplace")
    if 4 <= len(value) < 8 and used <= 4:
        return _float_or_integer(value[:4])
    if 8 <= len(value) < 12 and used <= 8:
        return int.from_bytes(value[:8], "little", signed=True)
    return value


def _float_or_integer(word: bytes) -> int | float:
    """Read 32 bits as a float if that has a plausible size, in the fewest digits that keep its bits."""
    (number,) = struct.unpack("<f", word)
    if _SMALLEST_FLOAT <= abs(number) <= _LARGEST_FLOAT:
        roundings = (float(f"{number:.{digits}g}") for digits in range(1, 10))
        return next(rounded for rounded in roundings if struct.pack("<f", rounded) == word)
    return int.from_bytes(word, "little", signed=True)


def show(name: bytes, value: bytes, counterpart: bytes) -> str:
    """Return a leaf's value as a difference shows it. `counterpart` is the same leaf's value in the other save."""
    decoded = decode(value)
    if isinstance(decoded, bytes):
        return f"{len(decoded):,} bytes, CRC-32 {zlib.crc32(decoded):08x}"
    # A leaf has one type: if it is a large integer in the other save, it is no float in this one.
    if isinstance(decoded, float) and (_HOLDS_ANY_BITS.search(name) or _is_large_integer(counterpart)):
        decoded = int.from_bytes(value[:4], "little", signed=True)
    return json.dumps(decoded, ensure_ascii=False)


def _is_large_integer(value: bytes) -> bool:
    decoded = decode(value)
    return isinstance(decoded, int) and 1 << 24 <= abs(decoded) < 1 << 31
