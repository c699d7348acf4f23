"""Tells uninitialised memory from other causes, by filling each fresh block and seeing whether the outputs follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from twinrun.compare.files import Difference
from twinrun.formats import binary
from twinrun.hunting.finding import Cause

_ONE, _OTHER = 0x5A, 0xA5
FILLS = tuple(_OTHER if number.bit_count() % 2 else _ONE for number in range(16))
"""The fill of each run. This is the Thue-Morse order, which a program that counts its runs does not keep step with.

A program that gives one of two results by chance follows all sixteen about once in 30,000 hunts.
"""
BATCH = 4
"""After so many runs, a random byte has equalled the fill in each of them once in four billion."""


@dataclass(frozen=True)
class FilledRun:
    """A run in which every fresh block of the heap was filled with one byte."""

    fill: int
    result: str
    outputs: Mapping[str, bytes]


def following_bytes(runs: Sequence[FilledRun]) -> list[Difference]:
    """Return the ranges of the outputs that hold the fill in every one of these runs."""
    found = []
    for name in runs[0].outputs:
        contents = [run.outputs.get(name, b"") for run in runs]
        size = min(map(len, contents))
        follows = np.ones(size, bool)
        for run, content in zip(runs, contents, strict=True):
            follows &= np.frombuffer(content, np.uint8, size) == run.fill
        # Comparing two files that differ only in those bytes gives the ranges as `diff` writes them.
        one, other = ((follows * np.uint8(fill)).tobytes() for fill in (_ONE, _OTHER))
        ranges = (place for place in binary.compare(one, other) if isinstance(place, Difference))
        found += [Difference(f"{name}:{place.path}", None, None) for place in ranges]
    return found


def result_follows(runs: Sequence[FilledRun]) -> bool:
    """Return whether each fill has one result of its own, as when the program prints or tests what it never set."""
    pairs = {(run.fill, run.result) for run in runs}
    return len(pairs) == len({run.fill for run in runs}) == len({run.result for run in runs}) > 1


def uninitialised_memory(places: Sequence[Difference]) -> Cause:
    """Return the cause for these places, which follow the fill."""
    seen = "Uninitialised memory: the outputs follow the byte that each fresh block is filled with."
    return Cause.at(places, "memory", seen, "Clear the block in the program, or go on filling it with zeros.")
