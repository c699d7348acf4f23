"""Pixels, and how far two sets of them are apart."""

from dataclasses import dataclass
from operator import sub


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    rgb: bytes
    """Three bytes a pixel, rows from the top."""

    def __post_init__(self) -> None:
        if not 0 < len(self.rgb) == self.width * self.height * 3:
            raise ValueError(f"{len(self.rgb)} bytes are not a picture of {self.width}x{self.height} pixels")

    def difference(self, other: "Picture") -> int:
        """Return the largest difference in any colour of any pixel, from 0 to 255.

        It is not the mean, in which a changed word would drown in its unchanged background.
        """
        if (self.width, self.height) != (other.width, other.height):
            raise ValueError("pictures of different sizes cannot be compared")
        return 0 if self.rgb == other.rgb else max(map(abs, map(sub, self.rgb, other.rgb)))
