"""Compares two files without the lines and leaves that a probe leaves out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.captures.left_out import Kept, kept_of, rules_for
from twinrun.compare.files import FileDiff, compare_contents, compare_files
from twinrun.formats.base import Difference
from twinrun.formats.wrapping import Content, read_content

_LINE = re.compile(r"line (\d+)( of b)?")


def compare_kept(capture: Capture, output: str, a: Path, b: Path) -> FileDiff:
    """Compare two files as `compare_files` does, under what the capture's probe leaves out of the named output.

    If that is everything in both, they are equal here. So ask `faults` whether the capture has anything to compare,
    and give the sentence of `left_out_notes` with the verdict.
    """
    rules = rules_for(output, capture.request.workload.leave_out)
    if rules is None:
        return compare_files(a, b)
    ours, theirs = kept_of(a, rules), kept_of(b, rules)
    found = compare_contents(_content(a, ours), _content(b, theirs))
    differences = (_renumbered(place, ours.line_numbers, theirs.line_numbers) for place in found.differences)
    return replace(found, differences=tuple(differences))


def _content(file: Path, kept: Kept) -> Content:
    return Content(kept.content, kept.content) if kept.left_out else read_content(file)


def _renumbered(
    difference: Difference, ours: Sequence[int] | None, theirs: Sequence[int] | None
) -> Difference:
    """Give a differing line the number that it has in its whole file."""
    line = _LINE.fullmatch(difference.path)
    if line and (numbers := theirs if line[2] else ours):
        return replace(difference, path=f"line {numbers[int(line[1]) - 1]}{line[2] or ''}")
    return difference
