"""Notices a disk that fills during a run. A program that runs out of room may cut its output short and say nothing."""

import contextlib
import errno
import math
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

if sys.platform != "win32":
    import resource

_LEAST_BYTES = 1 << 20
_INTERVAL = 0.02
_LONGEST_PAUSE = 2.0
_PAUSE_PER_LOOK = 100
"""Some disks are slow to answer, such as a network's or Wine's. Asking them must not take the program's time."""


@contextlib.contextmanager
def watched(places: Iterable[Path]) -> Iterator[None]:
    """Raise OSError at the end if the disk of one of these places was seen full, even if it has room again."""
    folders = _one_folder_on_each_disk(places)
    full: list[Path] = []
    ended = threading.Event()

    def watch() -> None:
        pause, quickest_look = _INTERVAL, math.inf
        while not full and not ended.wait(pause):
            began = time.perf_counter()
            full.extend(filter(_is_full, folders))
            quickest_look = min(quickest_look, time.perf_counter() - began)
            pause = max(_INTERVAL, min(_PAUSE_PER_LOOK * quickest_look, _LONGEST_PAUSE))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
    full.extend(filter(_is_full, folders))
    if full:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(full[0]))
    for folder in folders:
        _require_quota(folder)


def _one_folder_on_each_disk(places: Iterable[Path]) -> list[Path]:
    by_device: dict[int, Path] = {}
    for place in places:
        nearest = next(filter(Path.is_dir, (place, *place.parents)), None)
        if nearest:
            by_device.setdefault(nearest.stat().st_dev, nearest)
    return list(by_device.values())


def require_under_size_limit(capture: Path) -> None:
    """Raise OSError if a file has exactly the size at which the system cuts off the program's writes."""
    if sys.platform != "win32":
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        if limit == resource.RLIM_INFINITY:
            return
        for path in capture.rglob("*"):
            if path.is_file() and path.stat().st_size == limit:
                raise OSError(
                    f"{path.name} was cut short at {limit:,} bytes, the limit on file size (ulimit -f)"
                )


def _require_quota(folder: Path) -> None:
    """Raise OSError if the user's quota is used up.

    Free space says nothing of a quota, so this asks for some room, in a file that has no name.
    """
    if sys.platform == "linux":
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                os.posix_fallocate(file.fileno(), 0, _LEAST_BYTES)
        except OSError as error:
            if error.errno == errno.EDQUOT:
                raise OSError(error.errno, error.strerror, str(folder)) from None


def _is_full(folder: Path) -> bool:
    """Return whether the folder's disk is nearly out of bytes, or can take no more files.

    A file system that gives no totals is not counting, and so is not full.
    """
    try:
        usage = shutil.disk_usage(folder)
        if sys.platform != "win32":
            status = os.statvfs(folder)
            if status.f_files and not status.f_favail:
                return True
    except OSError:
        return False
    return usage.total > 0 and usage.free < _LEAST_BYTES
