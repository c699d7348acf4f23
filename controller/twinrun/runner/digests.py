"""Computes the SHA-256 of files, and remembers it for those that are asked for often."""

import hashlib
import time
from pathlib import Path
from typing import NamedTuple

from twinrun.runner.job import PRIVATE, Digest

ENVIRONMENT = f"{PRIVATE}/environment.json"
"""A capture's file with a digest of each environment variable."""
SYSTEM_LIBRARY = "system"
"""Stands for the digest of a library that came with the system, whose build is not recorded."""
_SETTLED_NS = 2_000_000_000


class _Remembered(NamedTuple):
    stamp: tuple[int, ...]
    """The file's number, size and times when it had this digest."""
    sha256: str


_known: dict[Path, _Remembered] = {}


def digest(path: Path) -> Digest:
    with path.open("rb") as file:
        return {"sha256": hashlib.file_digest(file, "sha256").hexdigest(), "size": file.tell()}


def current(path: Path) -> str | None:
    """Return a file's digest, or None if it cannot be read. A file that has not changed is read only once."""
    try:
        status = path.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if path in _known and _known[path].stamp == stamp:
            return _known[path].sha256
        sha256 = digest(path)["sha256"]
    except OSError:
        return None
    # A file that has only just been written could change again without its times moving.
    if time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > _SETTLED_NS:
        _known[path] = _Remembered(stamp, sha256)
    return sha256
