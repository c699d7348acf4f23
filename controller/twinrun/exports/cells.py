"""Spells values as the text of JSON and of CSV, a column at a time."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from json.encoder import encode_basestring_ascii
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from twinrun.captures.columns import TypedColumn
from twinrun.captures.values import Gap, jsonable

Spell = Callable[[Any], bytes]
"""`json_cell` or `csv_cell`."""
APART = b"\xff"
"""This keeps texts apart in one buffer, since UTF-8 has no such byte."""
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "'")
_finite_json = json.JSONEncoder(allow_nan=False, check_circular=False, default=jsonable).encode


def json_cell(value: Any) -> bytes:
    if type(value) is str:
        return encode_basestring_ascii(value).encode()
    if type(value) is bytes:
        return f'"{value.hex()}"'.encode()
    try:
        return _finite_json(value).encode()
    except ValueError:  # It holds a float that JSON lacks, which `jsonable` turns into text.
        return _finite_json(jsonable(value)).encode()


def csv_cell(value: Any) -> bytes:
    """Spell numbers and bytes bare, and all else in quotes. Lists and walks are JSON."""
    if isinstance(value, str):
        text = value.encode()
        if value.lstrip(" ").startswith(_FORMULA):
            text = b"'" + text  # A spreadsheet would otherwise run it as a formula.
    elif isinstance(value, bytes):
        return f"0x{value.hex()}".encode()
    elif isinstance(value, int | float):
        return repr(value).lower().encode()
    elif isinstance(value, Gap) and value.part is None:
        text = str(value).encode()
    else:
        text = json_cell(value)
    return b'"%b"' % text.replace(b'"', b'""')


def cells(column: TypedColumn, spell: Spell) -> Iterable[bytes]:
    """Return the text of each value in a column."""
    return column.converted(spell, partial(_spell_numbers, spell))


def _spell_numbers(spell: Spell, values: NDArray[Any]) -> list[bytes]:
    """Return what `spell` would make of each number, or of each row of numbers.

    It is ten times quicker to encode the whole array as JSON and to cut that text up.
    """
    are_floats = values.dtype.kind == "f"
    encodable = _with_python_exponents(values) if are_floats else values
    text = msgspec.json.encode(encodable.tolist())
    if values.ndim == 1:
        spelled = text[1:-1].split(b",")
    else:
        opening, closing = spell([0]).split(b"0")  # These are the brackets, with any quotes around them.
        text = text[2:-2].replace(b"],[", closing + APART + opening).replace(b",", b", ")
        spelled = (opening + text + closing).split(APART)
    if are_floats:
        # msgspec has no spelling for infinity or NaN, so each row that holds one is done again.
        for at in np.unique(np.nonzero(~np.isfinite(values))[0]).tolist():
            spelled[at] = spell(values[at].tolist())
    return spelled


def _with_python_exponents(floats: NDArray[Any]) -> NDArray[Any]:
    """Replace the floats that have an exponent by Python's text for them. msgspec writes exponents in another way."""
    with np.errstate(invalid="ignore"):
        size = np.abs(floats, dtype=float)
        has_exponent = (size != 0) & ((size < 1e-4) | (size >= 1e16))
        numbers = floats.astype(object)
    numbers[has_exponent] = np.fromiter(map(msgspec.Raw, map(repr, numbers[has_exponent])), object)
    return numbers
