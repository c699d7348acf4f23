"""Compares text files line by line."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from twinrun.formats.align import LineUp, gaps, steady_gaps
from twinrun.formats.base import HIDDEN, Difference, Format, UnequalLeaf, shorten
from twinrun.formats.plugged import secret_names

_CONTROLS = bytes(range(1, 7)) + bytes(range(14, 27)) + bytes(range(28, 32))
"""The control characters that text does not have. It may have bells, backspaces, white space and escapes."""
_SAMPLE = 8192
_BRACKET = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")


def recognises(data: bytes) -> bool:
    """Return whether the data has no zero byte, and hardly any control character near its start."""
    sample = data[:_SAMPLE]
    return 0 not in data and len(sample.translate(None, _CONTROLS)) >= 0.99 * len(sample)


def looks_like_json(data: bytes) -> bool:
    """Return whether the data is text that begins with a bracket or a brace."""
    return bool(_BRACKET.match(data)) and recognises(data)


def compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    """Yield each line that was changed, added or removed. A line that names a secret is hidden."""
    if _only_line_endings_differ(a, b):
        yield "Only the line endings differ."
    secrets = [name.encode() for name in secret_names()]
    for path, ours, theirs in _unequal_lines(a, b, gaps):
        yield _difference(path, ours, theirs, secrets)


def unequal_leaves(a: bytes, b: bytes) -> Iterator[UnequalLeaf]:
    """Yield the lines that differ. An added line is known by its text."""
    for path, ours, theirs in _unequal_lines(a, b, steady_gaps):
        yield UnequalLeaf(path, None if ours else theirs.hex())


def _unequal_lines(a: bytes, b: bytes, line_up: LineUp) -> Iterator[tuple[str, bytes, bytes]]:
    """Yield the path and both sides of each line that differs. A line is empty where its file lacks it."""
    lines_a, lines_b = a.splitlines(keepends=True), b.splitlines(keepends=True)
    for left, right in line_up(lines_a, lines_b, None):
        for i, j in zip_longest(left, right):
            path = f"line {j + 1} of b" if i is None else f"line {i + 1}"
            ours = b"" if i is None else lines_a[i]
            theirs = b"" if j is None else lines_b[j]
            if ours != theirs:
                yield path, ours, theirs


def _only_line_endings_differ(a: bytes, b: bytes) -> bool:
    if len(a) == len(b) or (b"\r" not in a and b"\r" not in b):
        return False
    return a.replace(b"\r\n", b"\n") == b.replace(b"\r\n", b"\n")


def _difference(path: str, a: bytes, b: bytes, secrets: list[bytes]) -> Difference:
    """Describe two lines that differ. A line is empty where its file lacks it."""
    if any(secret in a or secret in b for secret in secrets):
        return Difference(path, HIDDEN if a else None, HIDDEN if b else None)
    only_endings_differ = bool(a and b) and a.rstrip(b"\r\n") == b.rstrip(b"\r\n")
    return Difference(
        path, *shorten(_shown(a, with_ending=only_endings_differ), _shown(b, with_ending=only_endings_differ))
    )


def _shown(line: bytes, *, with_ending: bool) -> str | None:
    if not line:
        return None
    if with_ending:
        line = line.replace(b"\r", b"\\r").replace(b"\n", b"\\n")
    return line.rstrip(b"\r\n").decode("utf-8", "backslashreplace")


FORMAT = Format("text", recognises, compare, unequal_leaves=unequal_leaves)
