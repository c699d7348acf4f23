"""The file of a mask, as `twinrun mask` writes it and as people edit it."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from twinrun import yamlfile
from twinrun.numbers import integer
from twinrun.probe.keys import listed
from twinrun.probe.structures.walks import MAX_SIZE


def _first_and_last(text: object) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\w+)\s*(?:-\s*(\w+)\s*)?", str(text))
    if not found:
        raise ValueError(f"{text!r} is neither a byte nor a range: write 0x09, or 0x09-0x0b")
    first, last = integer(found[1]), integer(found[2] or found[1])
    if not first <= last < MAX_SIZE:
        raise ValueError(f"{text} must run upwards, and end below {MAX_SIZE:#x}")
    return first, last


_WrittenRange = Annotated[tuple[int, int], BeforeValidator(_first_and_last)]


class MaskFile(yamlfile.Model):
    learned_from: tuple[str, ...] = ()
    mask: dict[str, Annotated[tuple[_WrittenRange, ...], BeforeValidator(listed)]]


def read_mask_file(path: Path) -> dict[str, tuple[tuple[int, int], ...]]:
    """Return the first and the last offset of each masked range, by its place."""
    return yamlfile.load(path, MaskFile).mask
