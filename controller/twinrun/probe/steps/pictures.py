"""The pictures that steps wait for. A guest gets their pixels, so it needs no decoder."""

import base64
import zlib
from pathlib import Path
from typing import Any

from twinrun.probe.steps.schema import WaitPicture

MOST_PIXELS = 7680 * 4320


def picture_settings(step: WaitPicture, path: Path) -> dict[str, Any]:
    """Return the runner's settings for a step that waits for the picture at `path`.

    Raise `ValueError` if the file is no picture, or lacks the step's region.
    """
    from PIL import Image  # Slow to import, and most probes have no picture.

    try:
        with Image.open(path, formats=["PNG", "BMP"]) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"the picture {path} is larger than any screen")
            x, y, width, height = step.region or (0, 0, *image.size)
            if not (width and height and x + width <= image.width and y + height <= image.height):
                raise ValueError(
                    f"the region is empty or outside {path}, which is {image.width}x{image.height}"
                )
            rgb = image.crop((x, y, x + width, y + height)).convert("RGB").tobytes()
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole PNG or BMP file"
        raise ValueError(f"the picture {path} cannot be read: {cause}") from None
    return {
        "at": list(step.at or (x, y)),
        "size": [width, height],
        "pixels": base64.b64encode(zlib.compress(rgb)).decode(),
        "tolerance": step.tolerance,
    }
