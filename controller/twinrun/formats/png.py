"""Compares two PNG pictures by their pixels, and names the regions in which they differ."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

from twinrun.formats.base import Difference, Format

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MOST_PIXELS = 7680 * 4320
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_APART = 8
"""So many equal rows or columns end a region. With fewer, one changed word would be several regions."""


def compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    """Yield each region that differs, written as a step's `region` is, with the colours of one of its pixels."""
    import numpy as np

    left, right = _pixels(a), _pixels(b)
    if left is None or right is None:
        return
    if left.shape != right.shape:
        yield Difference("size", *(f"{side.shape[1]}x{side.shape[0]}" for side in (left, right)))
        return
    differs = np.asarray(np.not_equal(left, right).any(axis=2))
    yield f"{np.count_nonzero(differs):,} of {differs.size:,} pixels differ."
    for rows in _stretches(differs.any(axis=1)):
        for columns in _stretches(differs[rows].any(axis=0)):
            found = _stretches(differs[rows, columns].any(axis=1))
            top, bottom = rows.start + found[0].start, rows.start + found[-1].stop
            x = columns.start + int(differs[top, columns].argmax())
            yield Difference(
                f"region [{columns.start}, {top}, {columns.stop - columns.start}, {bottom - top}]",
                *(f"{_colour(side[top, x].tobytes())} at ({x}, {top})" for side in (left, right)),
            )


def _pixels(data: bytes) -> "NDArray[np.uint8] | None":
    """Return a picture's rows of red, green, blue and opacity, or None if it is damaged or larger than any screen."""
    import numpy as np
    from PIL import Image

    width, height = int.from_bytes(data[16:20], "big"), int.from_bytes(data[20:24], "big")
    if width * height > MOST_PIXELS:
        return None
    try:
        with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
            return np.asarray(image.convert("RGBA"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None


def _stretches(differs: "NDArray[np.bool_] | np.bool_") -> list[slice]:
    """Return the stretches of rows or columns that differ, with those joined that are close together."""
    import numpy as np

    places = np.flatnonzero(differs)
    groups = np.split(places, np.flatnonzero(np.diff(places) > _APART) + 1)
    return [slice(int(group[0]), int(group[-1]) + 1) for group in groups if len(group)]


def _colour(rgba: bytes) -> str:
    is_opaque = rgba[3] == 0xFF
    return f"#{(rgba[:3] if is_opaque else rgba).hex()}"


FORMAT = Format("png", lambda data: data.startswith(_SIGNATURE), compare)
