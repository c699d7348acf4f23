"""A save's values carry no type, so the reader's guess need not be the type that the user wrote."""

import contextlib
import struct

from twinrun import numbers


def same_bits(leaf: object, written: object) -> bool:
    """Whether `written`, as a 32-bit integer, a float, a bool or an empty string, is stored as `leaf` is."""
    if not isinstance(leaf, int | float) or not isinstance(written, str):
        return False
    stored = _word(leaf)
    return stored is not None and stored == _word(_number(written))


def _number(written: str) -> float | None:
    """An integer is never also read as a float, nor a float as an integer."""
    if (word := written.lower()) in ("", "false", "true"):
        return int(word == "true")
    with contextlib.suppress(ValueError):
        return numbers.integer(word)
    with contextlib.suppress(ValueError):
        return float(word) if "." in word else None
    return None


def _word(number: float | None) -> bytes | None:
    if isinstance(number, int):
        return (number & 0xFFFFFFFF).to_bytes(4, "little") if -(1 << 31) <= number < 1 << 32 else None
    with contextlib.suppress(OverflowError):
        return None if number is None else struct.pack("<f", number)
    return None
