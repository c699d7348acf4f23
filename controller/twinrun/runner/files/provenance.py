"""Tells a file that was there before the run, and where, from one that the run made."""

import ctypes
import os
import struct
import sys
from collections import deque
from collections.abc import Collection, Iterable
from pathlib import Path

from twinrun.runner import disk

_MOST_LISTED = 20_000
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_STATX_SIZE, _BTIME_AT = 256, 80
_statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None


def mark_time(marker: Path) -> int:
    """Return the present by the clock that stamps files, which lags behind the system's."""
    marker.touch()
    return marker.stat().st_mtime_ns


def born(path: Path) -> int | None:
    """Return when the file was made, in nanoseconds, or None if its file system does not say."""
    if sys.platform == "win32":
        status = path.lstat()
        return getattr(status, "st_birthtime_ns", status.st_ctime_ns)
    answer = ctypes.create_string_buffer(_STATX_SIZE)
    if _statx is None or _statx(_AT_FDCWD, bytes(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer) != 0:
        return None
    (known,) = struct.unpack_from("I", answer)
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_AT)
    return int(seconds * 10**9 + nanoseconds) if known & _STATX_BTIME and seconds else None


def identity(path: Path) -> str:
    """Return what stays the same when a file is renamed."""
    status = path.lstat()
    return f"{status.st_dev}:{status.st_ino}"


def take_inventory(tops: Iterable[Path], skipped: Collection[Path]) -> dict[str, str]:
    """Return the paths below these folders by their identities. Of a huge tree, the nearest are listed."""
    inventory: dict[str, str] = {}
    left_out = set(map(str, skipped))  # Paths are slow to make, and this runs for every file of a game.
    waiting = deque(tops)
    while waiting and len(inventory) < _MOST_LISTED:
        folder = waiting.popleft()
        try:
            device = folder.lstat().st_dev
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.path in left_out or not entry.inode():
                        continue
                    inventory[f"{device}:{entry.inode()}"] = entry.path
                    if entry.is_dir(follow_symlinks=False) and disk.kind(Path(entry.path)) == "folder":
                        waiting.append(Path(entry.path))
        except OSError:
            continue
    return inventory


def is_older(path: Path, began: int, inventory: dict[str, str]) -> bool:
    """Return whether the file existed, under any name, when the run began."""
    birth = born(path)
    if birth is not None and sys.platform != "win32":
        return birth < began
    # Windows gives a new file the birth of one that just had its name. Other systems reuse identities.
    stamped = min(path.lstat().st_mtime_ns, birth or began)
    return stamped < began and identity(path) in inventory
