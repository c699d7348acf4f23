"""Reads numbers as people type them. No number is ever silently read as another."""

import re
from typing import Annotated

from pydantic import BeforeValidator

_ADDRESS = re.compile(
    r"""
      0x([0-9a-f]+)                              # 0x401000
    | (\d[0-9a-f]*)h                             # 401000h
    | (?:fun|sub|dat|lab|loc)_([0-9a-f]{4,})     # FUN_00401000, as Ghidra and IDA name things
    | (\d[0-9a-f]{3,})                           # 00401000
    """,
    re.IGNORECASE | re.VERBOSE,
)


def integer(text: object) -> int:
    """Read a decimal number, or a hexadecimal one after 0x. Anything else raises `ValueError`."""
    word = str(text).strip()
    if re.fullmatch(r"[-+]?(0[xX][0-9a-fA-F]+|0|[1-9][0-9]{0,30})", word):
        return int(word, 0)
    if re.fullmatch(r"[0-9a-fA-F]+", word):
        raise ValueError(
            f"{word} is ambiguous: write 0x{word} for hexadecimal, or a decimal number with no leading zero"
        )
    raise ValueError(f"{word!r} is not a number: write it as 123 or 0x7b")


def address(text: str) -> int | None:
    """Read an address as a disassembler shows it, which is always hexadecimal. Return None for any other text."""
    found = _ADDRESS.fullmatch(text.strip())
    if not found:
        return None
    digits = next(group for group in found.groups() if group)
    return int(digits, 16)


Integer = Annotated[int, BeforeValidator(integer)]
