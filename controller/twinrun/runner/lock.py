"""A lock that the system drops when its holder dies."""

import errno
import sys
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


def try_lock(path: Path) -> BinaryIO | None:
    """An open file that holds the lock until it is closed, or None if another has it."""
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
