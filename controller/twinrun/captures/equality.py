"""The one definition of equal values, for differences, predictions, outcomes and an engine's tests.

Two values are equal if they have the same type and the same bits. So 1 is neither 1.0 nor true, 0.0 is not
-0.0, and a NaN equals itself. What a user expects is first read as the type that was recorded, and then
compared in the same way. Columns of events are compared as raw words, which is this rule applied in bulk.
"""

import math
import re
import struct
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from twinrun import numbers
from twinrun.captures.values import PLAIN, Gap, Garbled, Pointer, Unknown, bare

_NOT_FINITE = re.compile(r"[-+]?\.?(nan(\(0x[0-9a-f]+\))?|inf|infinity)", re.I)
"""How JSON values, layouts and YAML spell the floats that are no finite number."""


class Storage(Enum):
    """How the program held a value, where the value itself does not show it."""

    TYPED = auto()
    SINGLE = auto()
    """A 32-bit float, which people write with fewer digits than its exact value has."""
    UNTYPED = auto()
    """A save's leaf. Its type is only the reader's guess, so the user's type is as good."""

    @staticmethod
    def of_type(kind: str) -> "Storage":
        """Return the storage of a field of this type."""
        return Storage.SINGLE if kind == "f32" else Storage.TYPED


def same(a: Any, b: Any) -> bool:
    """Return whether two recorded values are known to be equal.

    A gap, a heap pointer and a record with its unnamed bytes are never known to be, so the caller must look
    into them.
    """
    kind = type(a)
    if kind is not type(b):
        return False
    if kind in PLAIN or kind is bytes:
        return bool(a == b)
    if kind is float:
        return struct.pack("<d", a) == struct.pack("<d", b)
    if kind is list:
        return len(a) == len(b) and all(map(same, a, b))
    if kind is Garbled:
        return bool(a.data == b.data)
    return kind is Pointer and a == b and not a.is_local


def matches(value: Any, written: Any, storage: Storage = Storage.TYPED) -> bool:
    """Return whether a value in its JSON form is what a probe wrote, in which every scalar is text."""
    if isinstance(written, Mapping):
        if not isinstance(value, dict) or value.keys() != written.keys():
            return False
        return all(matches(value[key], written[key], storage) for key in written)
    if isinstance(written, list | tuple):
        if not isinstance(value, list) or len(value) != len(written):
            return False
        return all(matches(item, text, storage) for item, text in zip(value, written, strict=True))
    if isinstance(value, str):
        if _NOT_FINITE.fullmatch(value) and _NOT_FINITE.fullmatch(str(written)) and "(" not in str(written):
            return _is_float(_float(value), _float(str(written)), storage)
        return same(str(value), written)
    if storage is Storage.UNTYPED and isinstance(value, int | float):
        return _has_bits_of(value, str(written))
    if isinstance(value, bool) or value is None:
        return str(written).lower() == {True: "true", False: "false", None: "null"}[value]
    try:
        if isinstance(value, int):
            return same(value, numbers.integer(written))
        return isinstance(value, float) and _is_float(value, _float(str(written)), storage)
    except ValueError:
        return False


def equals(value: Any, given: Any, storage: Storage = Storage.TYPED) -> bool:
    """Return whether a recorded value is the Python value that an engine gave."""
    if hasattr(given, "tolist"):  # NumPy's numbers and arrays.
        given = given.tolist()
    if isinstance(value, Unknown):
        return equals(value.value, bare(given), storage)
    if isinstance(value, Gap):
        return isinstance(given, Gap) and value == given
    if isinstance(value, dict):
        if not isinstance(given, Mapping) or value.keys() != given.keys():
            return False
        return all(equals(value[key], given[key], storage) for key in value)
    if isinstance(value, list):
        if not isinstance(given, list | tuple) or len(value) != len(given):
            return False
        return all(equals(item, other, storage) for item, other in zip(value, given, strict=True))
    if isinstance(value, float):
        # A whole number may stand for the float of that size, as `1` does in a probe.
        return _is_number(given) and _is_float(value, given, storage)
    if isinstance(value, str):
        if isinstance(given, float) and value.startswith("nan("):
            return math.isnan(given)
        return isinstance(given, str) and value == given
    if isinstance(given, bytearray | memoryview):
        return same(value, bytes(given))
    if isinstance(given, int) and not isinstance(given, bool):
        return same(value, int(given))  # It may be a member of an IntEnum.
    return same(value, given)


def _is_number(given: object) -> bool:
    return isinstance(given, int | float) and not isinstance(given, bool)


def _float(text: str) -> float:
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", "").partition("(")[0])
    return float(text)


def _is_float(value: float, expected: float, storage: Storage) -> bool:
    """Return whether a float is the expected one. Any NaN will do for a NaN, whose bits depend on the processor."""
    try:
        if math.isnan(expected):
            return math.isnan(value)
        if storage is Storage.SINGLE:
            (expected,) = struct.unpack("<f", struct.pack("<f", float(expected)))
        return same(value, float(expected))
    except OverflowError:
        return False


def _has_bits_of(leaf: float, written: str) -> bool:
    """Return whether the text, read as the type that its spelling shows, is stored as the leaf is."""
    size = 4 if isinstance(leaf, float) or -(1 << 31) <= leaf < 1 << 32 else 8
    stored, expected = _bits(leaf, size), _as_spelled(written)
    if stored is None or expected is None:
        return False
    if isinstance(expected, float) and math.isnan(expected):
        return math.isnan(struct.unpack("<f" if size == 4 else "<d", stored)[0])
    return same(stored, _bits(expected, size))


def _as_spelled(written: str) -> float | None:
    """Return the number that the text spells, as an integer or a float but never both. An empty string is 0."""
    word = written.lower()
    if word in ("", "false", "true"):
        return int(word == "true")
    try:
        if "." in word or re.search(r"\de[-+]", word) or _NOT_FINITE.fullmatch(word):
            return _float(word)
        return numbers.integer(word)
    except ValueError:
        return None


def _bits(number: float, size: int) -> bytes | None:
    """Return the bytes that hold a number, or None if it does not fit in them."""
    try:
        if isinstance(number, int):
            return number.to_bytes(size, "little", signed=number < 0)
        return struct.pack("<f" if size == 4 else "<d", number)
    except OverflowError:
        return None
