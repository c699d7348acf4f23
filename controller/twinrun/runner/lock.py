"""Locks that the system drops when their holder dies."""

import contextlib
import errno
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import ctypes
    import msvcrt
    import struct
    from ctypes.wintypes import BOOL, DWORD, HANDLE, LPVOID
else:
    import fcntl

_FAIL_IMMEDIATELY, _EXCLUSIVE, _LOCK_VIOLATION = 1, 2, 33


def try_lock(path: Path) -> BinaryIO | None:
    """Return an open file that holds the lock until it is closed, or None if another has the lock."""
    file = path.open("ab")
    try:
        if sys.platform == "win32":
            file.seek(0)  # Windows locks a range, and all must ask for the same one.
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        file.close()
        if error.errno not in (errno.EAGAIN, errno.EACCES, 0):  # Wine's C library leaves it at 0.
            raise
        return None
    return file


@contextlib.contextmanager
def exclusive(places: Iterable[Path], wait: Callable[[Path], None]) -> Iterator[None]:
    """Have these files and folders, and all below them, to oneself among all the runners of this machine.

    Each path stands for one byte of a file that all users share. A place's byte is locked exclusively, and those
    of the folders above it are shared. `wait` is called with a place that another has, and may raise to give up.
    """
    wanted = set(places)
    outermost = sorted(place for place in wanted if wanted.isdisjoint(place.parents))
    if not outermost:
        yield
        return
    while True:
        # Closing the file lets go of all, so two runners never wait for each other.
        with _open_shared_file() as file:
            taken = next((place for place in outermost if not _lock_place(file, place)), None)
            if taken is None:
                yield
                return
        wait(taken)


def _open_shared_file() -> BinaryIO:
    """Open the file that all of this machine's runners lock, and create it if need be."""
    if sys.platform == "win32":
        path = Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"), "twinrun-directories.lock")
        if not path.exists():
            path.touch()
        return path.open("rb")  # Other users may only read it, which is enough to lock it.
    else:  # noqa: RET505
        # The folder is not TMPDIR, which differs from user to user.
        path = Path("/tmp/twinrun-directories.lock")
        if not os.path.lexists(path):
            # It gets its name only once everyone may open it.
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft, contextlib.suppress(FileExistsError):
                os.fchmod(draft.fileno(), 0o666)
                os.link(draft.name, path)
        descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
        os.utime(descriptor)  # Old files in /tmp get cleared away.
        return os.fdopen(descriptor, "r+b")


def _lock_place(file: BinaryIO, place: Path) -> bool:
    above = all(_lock_byte(file, folder, shared=True) for folder in place.parents)
    return above and _lock_byte(file, place, shared=False)


def _lock_byte(file: BinaryIO, path: Path, *, shared: bool) -> bool:
    """Try to lock the byte that stands for the path, and return whether that worked."""
    offset = int.from_bytes(hashlib.sha256(os.fsencode(os.path.normcase(path))).digest()[:7])
    if sys.platform == "win32":
        # Imported here because `guest remove` sends this module without the rest of the runner.
        from twinrun.runner.windows.api import bind

        lock_file = bind("kernel32!LockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD, LPVOID)
        overlapped = ctypes.create_string_buffer(struct.pack("PPQP", 0, 0, offset, 0))
        flags = _FAIL_IMMEDIATELY if shared else _FAIL_IMMEDIATELY | _EXCLUSIVE
        if not lock_file(msvcrt.get_osfhandle(file.fileno()), flags, 0, 1, 0, overlapped):
            if ctypes.get_last_error() == _LOCK_VIOLATION:
                return False
            raise ctypes.WinError(ctypes.get_last_error())
    else:
        try:
            fcntl.lockf(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB, 1, offset)
        except (BlockingIOError, PermissionError):
            return False
    return True
