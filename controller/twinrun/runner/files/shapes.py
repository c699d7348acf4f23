"""Says in words what an output is beyond its bytes: a link, an empty folder, or something of an unusual mode."""

import os
import re
import stat
import sys
from functools import cache
from pathlib import Path

from twinrun.runner import disk

LINK = "link to "


def mode_of(path: Path) -> int:
    """Return the bits that a program chooses. Windows has only read-only, and a folder inherits set-group-ID."""
    mode = stat.S_IMODE(path.lstat().st_mode)
    if sys.platform == "win32":
        return mode & 0o666
    return mode & ~stat.S_ISGID if disk.kind(path) == "folder" else mode


@cache
def _umask() -> int:
    # Asking with os.umask would change it for a moment, under the runner's other threads.
    found = re.search(rb"Umask:\s*(\d+)", Path("/proc/self/status").read_bytes())
    return int(found[1], 8) if found else 0o022


def _usual_mode(kind: disk.Kind) -> int:
    if sys.platform == "win32":
        return 0o666
    return (0o777 if kind == "folder" else 0o666) & ~_umask()


def describe(path: Path, kind: disk.Kind, root: Path, mode_before: int | None) -> str | None:
    """Return the shape of something in a folder output, or None if it has nothing but its contents to tell.

    `mode_before` is given for what was there when the program started. What the program left as it was is
    not described, nor is the mode that new files get anyway, since both differ from guest to guest.
    """
    if kind == "link":
        return LINK + _link_text(path, root)
    if kind == "special":
        return "a pipe, socket or device"
    words = []
    if kind == "folder" and mode_before is None and not any(path.iterdir()):
        words.append("empty folder")
    if mode_of(path) not in (_usual_mode(kind), mode_before):
        words.append(f"mode {mode_of(path):04o}")
    return ", ".join(words) or None


def _link_text(path: Path, root: Path) -> str:
    """Return a link's text without spelling out the working directory, which differs from guest to guest."""
    text = disk.target(path).removeprefix("\\\\?\\")
    for spelling in (str(root), os.path.realpath(root)):
        if text == spelling or text.startswith(spelling + os.sep):
            return "<working directory>" + text.removeprefix(spelling)
    return text
