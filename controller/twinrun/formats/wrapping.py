"""Reads a file's content, through its gzip wrapping if it has one."""

import io
from dataclasses import dataclass
from pathlib import Path

from isal import igzip, isal_zlib

from twinrun.errors import UsageError

MAX_BYTES = 256 << 20
_GZIP = b"\x1f\x8b\x08"


@dataclass(frozen=True, repr=False)
class Content:
    """A file's bytes as they lie on disk, and without their gzip wrapping. The two are the same if it has none."""

    stored: bytes
    inflated: bytes


def read_content(file: Path) -> Content:
    try:
        with file.open("rb") as stream:
            stored = _within_limit(stream, f"{file} is")
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.", "Name an existing file.") from None
    if not stored.startswith(_GZIP):
        return Content(stored, stored)
    try:
        with igzip.IGzipFile(fileobj=io.BytesIO(stored)) as inflating:  # type: ignore[no-untyped-call]
            return Content(stored, _within_limit(inflating, f"{file} inflates to"))
    except EOFError:
        raise UsageError(
            f"{file} is truncated: its gzip stream stops before its end.",
            "Copy it again once the program has finished writing it.",
        ) from None
    except (OSError, isal_zlib.error):  # type: ignore[misc]
        # The library's own message quotes bytes of the file.
        raise UsageError(
            f"{file} is damaged: it begins as gzip, but does not inflate cleanly.",
            "Copy it again, in binary mode.",
        ) from None


def _within_limit(stream: io.BufferedIOBase, subject: str) -> bytes:
    """Read a whole stream. If it is too long, the error begins with `subject`."""
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UsageError(
            f"{subject} more than {MAX_BYTES >> 20} MiB, the most that twinrun looks into.",
            "Compare files of this size by their SHA-256, or split them.",
        )
    return content
