"""Reads and writes masks. A mask lists the bytes of recorded elements that vary between runs which agree."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from twinrun.captures.capture import Capture, damaged
from twinrun.probe.structures.mask_file import read_mask_file

Mask = dict[str, list[range]]
"""The masked offsets, by the place of the elements in which they count. `LooseBytes.mask_key` names the places."""


def read_mask(path: Path | str) -> Mask:
    return _as_ranges(read_mask_file(Path(path)))


def recorded_mask(capture: Capture) -> Mask:
    """Return the mask that the capture's probe gave for the events that are its output. It may be empty."""
    output = capture.request.workload.events
    try:
        return _as_ranges(output["mask"]) if output else {}
    except ValueError:
        raise damaged(capture.folder, "its mask is malformed") from None


def _as_ranges(written: Mapping[str, Iterable[Sequence[int]]]) -> Mask:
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
