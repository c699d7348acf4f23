"""Any file at all: the ranges of bytes that differ."""

from collections.abc import Iterator

from twinrun.formats.align import common_run
from twinrun.formats.base import SECRET, Difference, Format

_SHOWN_BYTES = 16
# So many equal bytes end a range; with fewer, one changed number would be several ranges.
_APART = 4


def compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    # A save too damaged to be recognised still holds its passwords.
    hide = any(SECRET.encode() in side for side in (a, b))
    if hide:
        yield f"The bytes are not shown, because a file holds {SECRET}."

    def show(data: bytes, start: int, stop: int) -> str | None:
        size = stop - start
        if not size:
            return None
        if hide:
            return f"{size:,} bytes"
        shown = data[start : min(stop, start + _SHOWN_BYTES)].hex(" ")
        return shown if size <= _SHOWN_BYTES else f"{shown} ... ({size:,} bytes)"

    def difference(start: int, stop_a: int, stop_b: int) -> Difference:
        path = f"bytes {start:#x}-{max(stop_a, stop_b) - 1:#x}"
        return Difference(path, show(a, start, stop_a), show(b, start, stop_b))

    if len(a) == len(b):
        for start, stop in _ranges(a, b):
            yield difference(start, stop, stop)
    else:
        yield f"The sizes differ: {len(a):,} and {len(b):,} bytes."
        start = common_run(a, b, 0, 0)
        tail = common_run(a[start:][::-1], b[start:][::-1], 0, 0)
        yield difference(start, len(a) - tail, len(b) - tail)


def _ranges(a: bytes, b: bytes) -> Iterator[tuple[int, int]]:
    import numpy as np

    differs = np.not_equal(np.frombuffer(a, np.uint8), np.frombuffer(b, np.uint8)).tobytes()
    stop = 0
    while (start := differs.find(1, stop)) >= 0:
        stop = differs.find(bytes(_APART), start)
        if stop < 0:
            stop = differs.rfind(1) + 1
        yield start, stop


FORMAT = Format("bytes", lambda _: True, compare)
