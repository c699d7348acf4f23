"""What still differs in a sample's outputs, as a stored score has it, and what of that is new.

It is a count for each place. A place is a whole output, such as `a.sav`, or lies in one, such as `a.sav:/Turn`.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping

from twinrun.compare.score import leaf_group

SPELLING = "its spelling"
"""The place in an output whose leaves are all equal, and whose bytes are not."""
UNLISTED = "ranges past those that are listed"
_RANGE = re.compile(r"bytes (0x[0-9a-f]+)-(0x[0-9a-f]+)")
_ADDED_LINE = re.compile(r"line \d+ of b")
"""This is numbered in the engine's file, so it moves when the engine mends an earlier line."""


def place_group(path: str) -> str:
    """Return the path of a difference in an output, with `*` in place of each id, index and line's number."""
    output, colon, leaf = path.partition(":")
    return output + colon + leaf_group(leaf)


def newly_wrong(before: Mapping[str, int], now: Mapping[str, int], *, grouped: bool) -> list[str]:
    """Return the places that differ now and did not before. If `grouped`, only the groups' counts are compared."""
    earlier = _by_output(before, grouped=grouped)
    lost = []
    for output, places in _by_output(now, grouped=grouped).items():
        was = earlier.get(output, Counter())
        if "" in was:
            continue  # All of an output that was missing or unreadable was wrong.
        new = _outside_ranges(was, places) - was
        if was:
            del new[SPELLING]  # That shows only once the last leaf is closed.
        lost += [f"{output}:{place}" if place else output for place in new]
    return lost


def _by_output(remaining: Mapping[str, int], *, grouped: bool) -> dict[str, Counter[str]]:
    outputs: dict[str, Counter[str]] = {}
    for path, leaves in remaining.items():
        output, _, place = path.partition(":")
        if grouped or _ADDED_LINE.fullmatch(place):
            place = leaf_group(place)
        outputs.setdefault(output, Counter())[place] += leaves
    return outputs


def _outside_ranges(before: Counter[str], now: Counter[str]) -> Counter[str]:
    """Drop the ranges of bytes that lie within an earlier one. Those past the earlier listing's end are only counted."""
    ranges = sorted(filter(None, map(_range_of, before)))
    starts = [first for first, _ in ranges]
    outside: Counter[str] = Counter()
    for place, number in now.items():
        found = _range_of(place)
        if not found or not ranges:
            outside[place] += number
        elif UNLISTED in before and found[0] > ranges[-1][1]:
            outside[UNLISTED] += number
        elif found[0] < starts[0] or found[1] > ranges[bisect_right(starts, found[0]) - 1][1]:
            outside[place] += number
    return outside


def _range_of(place: str) -> tuple[int, int] | None:
    """Return the first and the last byte of a place that is a range."""
    found = _RANGE.fullmatch(place)
    return (int(found[1], 16), int(found[2], 16)) if found else None


def kind_of_place(path: str) -> str:
    """Return what a place shares with its counterpart in another sample, whose ids and offsets may be others."""
    output, colon, place = path.partition(":")
    return f"{output}:bytes" if _range_of(place) or place == UNLISTED else output + colon + leaf_group(place)
