"""Compares any two files at all, as ranges of bytes."""

from collections.abc import Iterator

from twinrun.formats.align import common_run
from twinrun.formats.base import Difference, Format
from twinrun.formats.plugged import secrets_in

_SHOWN_BYTES = 16
_APART = 4
"""So many equal bytes end a range. With fewer, one changed number would be several ranges."""


def compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    """Yield each range that differs. Files of different sizes get one range, between their common start and end."""
    secrets = secrets_in(a, b)
    if secrets:
        yield f"The bytes are not shown, because a file holds {', '.join(secrets)}."

    def difference(start: int, stop_a: int, stop_b: int) -> Difference:
        return Difference(
            f"bytes {start:#x}-{max(stop_a, stop_b) - 1:#x}",
            _shown(a, start, stop_a, hide=bool(secrets)),
            _shown(b, start, stop_b, hide=bool(secrets)),
        )

    if len(a) == len(b):
        for differing in _differing_ranges(a, b):
            yield difference(differing.start, differing.stop, differing.stop)
    else:
        yield f"The sizes differ: {len(a):,} and {len(b):,} bytes."
        start = common_run(a, b, 0, 0)
        tail = common_run(a[start:][::-1], b[start:][::-1], 0, 0)
        yield difference(start, len(a) - tail, len(b) - tail)


def _shown(data: bytes, start: int, stop: int, *, hide: bool) -> str | None:
    size = stop - start
    if not size:
        return None
    if hide:
        return f"{size:,} bytes"
    digits = data[start : min(stop, start + _SHOWN_BYTES)].hex(" ")
    return digits if size <= _SHOWN_BYTES else f"{digits} ... ({size:,} bytes)"


def _differing_ranges(a: bytes, b: bytes) -> Iterator[range]:
    import numpy as np

    # This has a 1 for each byte that differs and a 0 for each other, so `find` can do the searching.
    differs = np.not_equal(np.frombuffer(a, np.uint8), np.frombuffer(b, np.uint8)).tobytes()
    stop = 0
    while (start := differs.find(1, stop)) >= 0:
        stop = differs.find(bytes(_APART), start)
        if stop < 0:
            stop = differs.rfind(1) + 1
        yield range(start, stop)


FORMAT = Format("bytes", lambda _: True, compare)
