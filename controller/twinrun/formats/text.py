"""Text: the lines that differ."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from twinrun.formats.align import gaps
from twinrun.formats.base import HIDDEN, SECRET, Difference, Format, shorten

_CONTROLS = bytes(range(1, 7)) + bytes(range(14, 27)) + bytes(range(28, 32))
_SAMPLE = 8192
_BRACKET = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")


def recognises(data: bytes) -> bool:
    sample = data[:_SAMPLE]
    return 0 not in data and len(sample.translate(None, _CONTROLS)) >= 0.99 * len(sample)


def looks_like_json(data: bytes) -> bool:
    return bool(_BRACKET.match(data)) and recognises(data)


def compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    if (
        (b"\r" in a or b"\r" in b)
        and len(a) != len(b)
        and a.replace(b"\r\n", b"\n") == b.replace(b"\r\n", b"\n")
    ):
        yield "Only the line endings differ."
    lines_a, lines_b = a.splitlines(keepends=True), b.splitlines(keepends=True)
    for left, right in gaps(lines_a, lines_b):
        for i, j in zip_longest(left, right):
            path = f"line {j + 1} of b" if i is None else f"line {i + 1}"
            yield Difference(
                path, *_show(None if i is None else lines_a[i], None if j is None else lines_b[j])
            )


def _show(a: bytes | None, b: bytes | None) -> tuple[str | None, str | None]:
    if any(line and SECRET.encode() in line for line in (a, b)):
        return HIDDEN if a else None, HIDDEN if b else None
    only_endings = a and b and a.rstrip(b"\r\n") == b.rstrip(b"\r\n")

    def text(line: bytes) -> str:
        spelled = line.replace(b"\r", b"\\r").replace(b"\n", b"\\n") if only_endings else line.rstrip(b"\r\n")
        return spelled.decode("utf-8", "backslashreplace")

    return shorten(text(a) if a else None, text(b) if b else None)


FORMAT = Format("text", recognises, compare)
