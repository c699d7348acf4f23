"""Keeps what may be the user's but cannot stay where it is, and the notices that tell them of it."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

from twinrun.runner import digests, disk

FOLDER = "displaced"
_NOTICES = "notices.jsonl"
_unwritten: list[str] = []
"""The notices for which the disk had no room."""


def content(path: Path) -> str | None:
    """Return a digest of a file's bytes or of a link's text. Return None for all else, and if it cannot be read."""
    kind = disk.kind(path)
    if kind == "link":
        return hashlib.sha256(b"link to " + os.fsencode(disk.target(path))).hexdigest()
    if kind != "file":
        return None
    try:
        return digests.digest(path)["sha256"]
    except OSError:
        return None


def displace(home: Path, path: Path, found_at: Path | None = None) -> None:
    """Move a file or a link to the runner's home, and tell the user. Equal files of one name are kept once."""
    origin = found_at or path
    digest = content(path)
    kept = home / FOLDER / (digest or os.urandom(6).hex())[:12] / origin.name
    if disk.kind(kept) is not None and content(kept) != digest:  # The user has since worked on that one.
        kept = home / FOLDER / os.urandom(6).hex() / origin.name
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        _announce(home, origin, kept)
        disk.move(path, kept)
    except OSError:
        # The home is full, or the file cannot be read. A new name in the same folder needs neither.
        kept = origin.with_name(f"{origin.name[:50]}.twinrun-displaced-{os.urandom(3).hex()}")
        disk.move(path, kept)
        _announce(home, origin, kept)


def displace_tree(home: Path, top: Path) -> None:
    """Clear a path, keeping every file and link that is at it or below it."""
    for path in list(disk.walk(top)):
        if disk.kind(path) in ("file", "link"):
            displace(home, path)
    # A file may have stayed in its folder, and then the folder must too.
    for path in reversed(list(disk.walk(top))):
        if disk.kind(path) == "folder":
            disk.patiently(path.rmdir)
        elif disk.kind(path) == "special":
            disk.unlink(path)


def _announce(home: Path, origin: Path, kept: Path) -> None:
    tell(home, f"{origin} appeared or changed during a run and may be yours, so it was moved to {kept}")


def tell(home: Path, notice: str) -> None:
    """Keep a notice until a controller has heard it."""
    try:
        with (home / _NOTICES).open("a") as file:
            file.write(f"\n{json.dumps(notice)}")
    except OSError:
        _unwritten.append(notice)


def notices(home: Path) -> list[str]:
    """Return what no controller has heard yet."""
    found: list[str] = []
    with contextlib.suppress(FileNotFoundError):
        for line in (home / _NOTICES).read_text().splitlines():
            with contextlib.suppress(ValueError):  # A kill can cut a line short.
                found.append(json.loads(line))
    return list(dict.fromkeys(found + _unwritten))


def forget_notices(home: Path) -> None:
    _unwritten.clear()
    disk.unlink(home / _NOTICES)
