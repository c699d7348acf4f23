"""Values as the text of JSON and of CSV, a column at a time."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from json.encoder import encode_basestring_ascii
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from twinrun.captures.columns import Column
from twinrun.captures.values import Gap, jsonable

Spell = Callable[[Any], bytes]
APART = b"\xff"
"""Keeps texts apart in one buffer. UTF-8 has no such byte."""
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "'")
_finite_json = json.JSONEncoder(allow_nan=False, check_circular=False, default=jsonable).encode


def json_cell(value: Any) -> bytes:
    if type(value) is str:
        return encode_basestring_ascii(value).encode()
    if type(value) is bytes:
        return f'"{value.hex()}"'.encode()
    try:
        return _finite_json(value).encode()
    except ValueError:  # A float that JSON lacks.
        return _finite_json(jsonable(value)).encode()


def csv_cell(value: Any) -> bytes:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula.
        text = b"'" * value.lstrip(" ").startswith(_FORMULA) + value.encode()
    elif isinstance(value, bytes):
        return f"0x{value.hex()}".encode()
    elif isinstance(value, int | float):
        return repr(value).lower().encode()
    else:
        text = str(value).encode() if isinstance(value, Gap) and value.part is None else json_cell(value)
    return b'"%b"' % text.replace(b'"', b'""')


def cells(column: Column, spell: Spell) -> Iterable[bytes]:
    return column.converted(spell, partial(_numbers, spell))


def _numbers(spell: Spell, values: NDArray[Any]) -> list[bytes]:
    """What `spell` would make of each number or array, ten times sooner."""
    floats = values.dtype.kind == "f"
    text = msgspec.json.encode((_as_python_spells(values) if floats else values).tolist())
    if values.ndim == 1:
        found = text[1:-1].split(b",")
    else:
        opening, closing = spell([0]).split(b"0")
        text = text[2:-2].replace(b"],[", closing + APART + opening).replace(b",", b", ")
        found = (opening + text + closing).split(APART)
    for at in np.unique(np.nonzero(~np.isfinite(values))[0]).tolist() if floats else ():
        found[at] = spell(values[at].tolist())
    return found


def _as_python_spells(floats: NDArray[Any]) -> NDArray[Any]:
    """msgspec writes the same digits, but other exponents."""
    with np.errstate(invalid="ignore"):
        size = np.abs(floats, dtype=float)
        odd = (size != 0) & ((size < 1e-4) | (size >= 1e16))
        numbers = floats.astype(object)
    numbers[odd] = np.fromiter(map(msgspec.Raw, map(repr, numbers[odd])), object)
    return numbers
