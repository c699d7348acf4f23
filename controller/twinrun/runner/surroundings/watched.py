"""Identifies the files that a probe watches. They are only read, and so through links, as the program reads them."""

import glob
import hashlib
import json
import os
from pathlib import Path

from twinrun.runner import digests


def identify(pattern: str, root: Path) -> str | None:
    """Return the SHA-256 of a file, or one for all the files of a folder or a glob. It is None if any is unreadable."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    named = root / pattern
    if named.is_file():
        return digests.current(named)
    if named.is_dir():
        pattern = f"{glob.escape(pattern)}/**"
    # Path.glob refuses absolute patterns.
    names = glob.glob(pattern, root_dir=root, recursive=True, include_hidden=named.is_dir())  # noqa: PTH207
    # Counted from the pattern, since the working directory differs from guest to guest.
    listing = {
        Path(os.path.relpath(root / name, named)).as_posix(): digests.current(root / name)
        for name in names
        if (root / name).is_file()
    }
    if not listing or None in listing.values():
        return None
    return hashlib.sha256(json.dumps(listing, sort_keys=True).encode()).hexdigest()
