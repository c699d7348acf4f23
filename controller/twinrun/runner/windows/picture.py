"""Pixels, and how far two sets of them are apart."""

import struct
import zlib
from dataclasses import dataclass
from operator import sub

_LONGEST_BLOCK = 0xFFFF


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

    def blankness(self) -> str | None:
        """Return what is wrong with a picture of one colour, which shows nothing. Any other gives None."""
        colour = self.rgb[:3]
        if self.rgb != colour * (self.width * self.height):
            return None
        if not any(colour):
            return (
                "the picture is all black, which shows nothing; run the program in a window, not full-screen"
            )
        return f"the picture is all #{colour.hex()}, which shows nothing; choose a `region` with more in it"

    def canonical_png(self) -> bytes:
        """Return a PNG whose bytes depend on the pixels alone. It is not compressed, since zlibs differ in that."""
        stride = self.width * 3
        rows = b"".join(b"\0" + self.rgb[start : start + stride] for start in range(0, len(self.rgb), stride))
        stream = [b"\x78\x01"]
        for start in range(0, len(rows), _LONGEST_BLOCK):
            block = rows[start : start + _LONGEST_BLOCK]
            is_last = start + len(block) == len(rows)
            stream += [struct.pack("<?HH", is_last, len(block), len(block) ^ 0xFFFF), block]
        stream.append(zlib.adler32(rows).to_bytes(4, "big"))
        header = struct.pack(">IIBBBBB", self.width, self.height, 8, 2, 0, 0, 0)
        chunks = _chunk(b"IHDR", header) + _chunk(b"IDAT", b"".join(stream)) + _chunk(b"IEND", b"")
        return b"\x89PNG\r\n\x1a\n" + chunks


def _chunk(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4, "big") + kind + content + zlib.crc32(kind + content).to_bytes(4, "big")
