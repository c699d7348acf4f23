"""Numbers as people type them. None is ever silently read as another."""

import re
from typing import Annotated

from pydantic import BeforeValidator

_ADDRESS = re.compile(
    r"0x([0-9a-f]+)|(\d[0-9a-f]*)h|(?:fun|sub|dat|lab|loc)_([0-9a-f]{4,})|(\d[0-9a-f]{3,})", re.I
)


def integer(text: object) -> int:
    """A decimal number, or a hexadecimal one after 0x."""
    word = str(text).strip()
    if re.fullmatch(r"[-+]?(0[xX][0-9a-fA-F]+|0|[1-9][0-9]{0,30})", word):
        return int(word, 0)
    if re.fullmatch(r"[0-9a-fA-F]+", word):
        raise ValueError(
            f"{word} is ambiguous: write 0x{word} for hexadecimal, or a decimal number with no leading zero"
        )
    raise ValueError(f"{word!r} is not a number: write it as 123 or 0x7b")


def address(text: str) -> int | None:
    """An address as a disassembler shows it, which is always hexadecimal. None for any other text."""
    found = _ADDRESS.fullmatch(text.strip())
    return int(next(filter(None, found.groups())), 16) if found else None


Integer = Annotated[int, BeforeValidator(integer)]
