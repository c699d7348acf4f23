"""Finds the files that a run wrote in its working directory, and that its probe does not list as outputs."""

import hashlib
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MOST_ENTRIES = 20_000
"""A game's folder can be huge. This many entries are looked at, those nearest its top first."""
_MOST_FILES = 200
_SAMPLE = 1 << 18
"""Of a large file, only this many bytes at each end are read."""
_COARSE_CLOCK = 0.02
"""By this many seconds a file's time can lag behind the clock."""
_REPARSE_POINT = 0x400


def unlisted_files(root: Path, started: float, outputs: list[str]) -> dict[str, str]:
    """Return a short digest of each such file, by its path from `root`. Other files are not opened."""
    listed = set(outputs)
    found: dict[str, str] = {}
    for path in _written_since(root, started - _COARSE_CLOCK):
        name = path.relative_to(root).as_posix()
        if name not in listed and f"files/{name}" not in listed:
            with suppress(OSError):
                found[name] = _sampled_digest(path)
        if len(found) == _MOST_FILES:
            break
    return found


def _written_since(root: Path, moment: float) -> Iterator[Path]:
    """Yield the files below `root` that have changed since that moment, the nearest first."""
    folders, seen = deque([root]), 0
    while folders and seen < _MOST_ENTRIES:
        with suppress(OSError), os.scandir(folders.popleft()) as listing:
            for entry in sorted(listing, key=lambda entry: entry.name)[: _MOST_ENTRIES - seen]:
                seen += 1
                status = entry.stat(follow_symlinks=False)
                if getattr(status, "st_file_attributes", 0) & _REPARSE_POINT:
                    continue  # A junction passes for a folder, and links are never followed.
                if entry.is_dir(follow_symlinks=False):
                    folders.append(Path(entry.path))
                elif entry.is_file(follow_symlinks=False) and status.st_mtime >= moment:
                    yield Path(entry.path)


def _sampled_digest(path: Path) -> str:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        head = file.read(_SAMPLE)
        file.seek(max(_SAMPLE, size - _SAMPLE))
        return hashlib.sha256(b"%d:%b%b" % (size, head, file.read(_SAMPLE))).hexdigest()[:16]
