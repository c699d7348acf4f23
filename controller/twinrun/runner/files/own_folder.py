"""Makes and removes the working directory of a probe that names none."""

import hashlib
import sys
import tempfile
from pathlib import Path

from twinrun.runner import disk
from twinrun.runner.files import provenance
from twinrun.runner.files.displaced import displace

LAID_AT = 1_000_000_000
"""Every input has this time: twins see equal files, and one that the program left alone is known as stale."""


def path_for(home: Path, user: str | None) -> Path:
    """Return where the folder is for a program that runs as `user`. It is the same in every run."""
    if user is None:
        return home / "work"
    # Another user may have no way through the runner's home.
    return Path(tempfile.gettempdir(), f"twinrun-{hashlib.sha256(bytes(home)).hexdigest()[:12]}")


def _marker(home: Path) -> Path:
    """Return the file whose time says when the folder was made."""
    return home / "work-began"


def make(home: Path, folder: Path) -> None:
    """Make the folder afresh. A runner that was killed may have left one."""
    remove(home, folder)
    provenance.mark_time(_marker(home))
    folder.mkdir(mode=0o700)


def remove(home: Path, folder: Path) -> None:
    """Delete the folder, but keep any file that the program moved into it from elsewhere."""
    if _marker(home).exists():
        began = _marker(home).stat().st_mtime_ns
        for path in list(disk.walk(folder)):
            if disk.kind(path) == "file" and _was_moved_in(path, began):
                displace(home, path)
    disk.remove_tree(folder)
    disk.unlink(_marker(home))


def _was_moved_in(path: Path, began: int) -> bool:
    """Return whether the file is older than the folder, and has no other name."""
    status, birth = path.lstat(), provenance.born(path)
    # Under Wine a file's birth is the time of its last change, which twinrun sets back for an input.
    if sys.platform == "win32" and status.st_mtime == LAID_AT:
        return False
    return birth is not None and birth < began and status.st_nlink <= 1
