"""Compares two files without the lines and leaves that a probe leaves out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.captures.left_out import kept_of, rules_for
from twinrun.compare.files import FileDiff, compare_contents, compare_files
from twinrun.formats.base import Difference
from twinrun.formats.wrapping import BODY, within

_LINE = re.compile(r"(?:(.*):)?line (\d+)( of b)?")


def compare_kept(capture: Capture, output: str, a: Path, b: Path) -> FileDiff:
    """Compare two files as `compare_files` does, under what the capture's probe leaves out of the named output.

    If that is everything in both, they are equal here. So ask `faults` whether the capture has anything to compare,
    and give the sentence of `left_out_notes` with the verdict.
    """
    rules = rules_for(output, capture.request.workload.leave_out)
    if rules is None:
        return compare_files(a, b)
    ours, theirs = kept_of(a, rules), kept_of(b, rules)
    found = compare_contents(ours.content, theirs.content)
    differences = (_renumbered(place, ours.line_numbers, theirs.line_numbers) for place in found.differences)
    return replace(found, differences=tuple(differences))


def _renumbered(
    difference: Difference, ours: Mapping[str, Sequence[int]], theirs: Mapping[str, Sequence[int]]
) -> Difference:
    """Give a differing line the number that it has in its whole file or member."""
    line = _LINE.fullmatch(difference.path)
    if not line:
        return difference
    part, number, of_b = line[1] or BODY, int(line[2]), line[3] or ""
    if numbers := (theirs if of_b else ours).get(part):
        return replace(difference, path=within(part, f"line {numbers[number - 1]}{of_b}"))
    return difference
