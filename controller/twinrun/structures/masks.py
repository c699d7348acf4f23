"""Reads and writes masks. A mask lists the bytes of recorded elements that vary between runs which agree."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from twinrun import yamlfile
from twinrun.numbers import integer
from twinrun.probe.keys import listed
from twinrun.probe.structures.walks import MAX_SIZE

Mask = dict[str, list[range]]
"""The masked offsets, by the place of the elements in which they count. `LooseBytes.mask_key` names the places."""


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


def read_mask(path: Path | str) -> Mask:
    written = yamlfile.load(Path(path), MaskFile).mask
    return {place: [range(first, last + 1) for first, last in spans] for place, spans in written.items()}


def runs_of(offsets: Iterable[int]) -> list[range]:
    """Join offsets that follow each other into ranges, in rising order."""
    runs: list[range] = []
    for offset in sorted(offsets):
        if runs and runs[-1].stop == offset:
            runs[-1] = range(runs[-1].start, offset + 1)
        else:
            runs.append(range(offset, offset + 1))
    return runs


def spelled(run: range) -> str:
    """Return a range of offsets as a mask file writes it: `0x09`, or `0x09-0x0b`."""
    if len(run) > 1:
        return f"{run.start:#04x}-{run[-1]:#04x}"
    return f"{run.start:#04x}"


def mask_text(mask: Mask, meanings: dict[str, str], sources: Iterable[str]) -> str:
    """Return a mask file. Each place has its meaning as a comment, and `sources` are the captures' names."""
    lines = [
        "# Bytes that varied between runs with identical outputs, counted from the start of each element.",
        "# Use it with `twinrun diff A B --mask FILE`. No entry hides a named field, unless its layout says `noise`.",
        "learned_from:",
        *(f"  - {json.dumps(name)}" for name in sources),
        "mask:" if mask else "mask: {}",
    ]
    for place, runs in mask.items():
        lines.append(f"  {json.dumps(place)}: [{', '.join(map(spelled, runs))}]  # {meanings[place]}")
    return "\n".join(lines) + "\n"
