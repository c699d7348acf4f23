"""The limits on what one file may hold, however it is wrapped."""

from twinrun.errors import UsageError

MAX_BYTES = 256 << 20
MAX_PIECES = 50_000
"""A piece is a member of an archive, or one of the compressed streams that follow each other in a file."""
_LAYERS_OF_WORK = 3
"""With the layers that were given back, so many times the limit may be inflated in all."""


class Room:
    """How much more may come out of one file. All of its members and layers draw on the same room."""

    def __init__(self, file: str) -> None:
        self._file = file
        self.bytes_left = MAX_BYTES
        self._pieces_left = MAX_PIECES
        self._work_left = _LAYERS_OF_WORK * MAX_BYTES

    def take(self, size: int) -> None:
        self.bytes_left -= size
        self._work_left -= size
        if self.bytes_left < 0 or self._work_left < 0:
            raise too_large(f"{self._file} inflates to")

    def give_back(self, size: int) -> None:
        """Stop counting a layer that is about to be replaced by what it holds."""
        self.bytes_left = min(self.bytes_left + size, MAX_BYTES)

    def take_pieces(self, pieces: int) -> None:
        self._pieces_left -= pieces
        if self._pieces_left < 0:
            raise UsageError(
                f"{self._file} has more than {MAX_PIECES:,} members or streams, the most that twinrun looks into.",
                "Compare such files by their SHA-256, or split them.",
            )


def too_large(subject: str) -> UsageError:
    return UsageError(
        f"{subject} more than {MAX_BYTES >> 20} MiB, the most that twinrun looks into.",
        "Compare files of this size by their SHA-256, or split them.",
    )
