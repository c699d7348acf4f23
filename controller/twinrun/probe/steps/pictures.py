"""The pictures that steps wait for. A guest gets their pixels, so it needs no decoder."""

import base64
import zlib
from pathlib import Path

from twinrun.probe.steps.schema import PictureSpec
from twinrun.runner.steps.desktop_terms import AwaitedPicture

MOST_PIXELS = 7680 * 4320


def awaited_picture(spec: PictureSpec, path: Path) -> AwaitedPicture:
    """Return the picture at `path` as a runner waits for it.

    Raise `ValueError` if the file is no picture, or lacks the region.
    """
    from PIL import Image  # Slow to import, and most probes have no picture.

    try:
        with Image.open(path, formats=["PNG", "BMP"]) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"the picture {path} is larger than any screen")
            x, y, width, height = spec.region or (0, 0, *image.size)
            if not (width and height and x + width <= image.width and y + height <= image.height):
                raise ValueError(
                    f"the region is empty or outside {path}, which is {image.width}x{image.height}"
                )
            rgb = image.crop((x, y, x + width, y + height)).convert("RGB").tobytes()
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole PNG or BMP file"
        raise ValueError(f"the picture {path} cannot be read: {cause}") from None
    return {
        "at": list(spec.at or (x, y)),
        "size": [width, height],
        "pixels": base64.b64encode(zlib.compress(rgb)).decode(),
        "tolerance": spec.tolerance,
    }
