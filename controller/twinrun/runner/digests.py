"""SHA-256 of files."""

import hashlib
import time
from pathlib import Path

from twinrun.runner.job import PRIVATE, Digest

ENVIRONMENT = f"{PRIVATE}/environment.json"
"""A capture's file with a digest of each environment variable."""
SYSTEM_LIBRARY = "system"
"""Stands for the digest of a library that came with the system, whose build is not recorded."""
_SETTLED_NS = 2_000_000_000
_known: dict[Path, tuple[tuple[int, ...], str]] = {}


def digest(path: Path) -> Digest:
    with path.open("rb") as file:
        return {"sha256": hashlib.file_digest(file, "sha256").hexdigest(), "size": file.tell()}


def current(path: Path) -> str | None:
    """The digest of a file that is asked for often, or None if it cannot be read."""
    try:
        status = path.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if path in _known and _known[path][0] == stamp:
            return _known[path][1]
        sha256 = digest(path)["sha256"]
    except OSError:
        return None
    # A file that has only just been written could change again without its times moving.
    if time.time_ns() - max(stamp[2:]) > _SETTLED_NS:
        _known[path] = stamp, sha256
    return sha256
