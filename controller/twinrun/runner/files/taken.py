"""Keeps track of what a capture has taken from the user's folders, since it may then have the only copy."""

from pathlib import Path
from typing import NamedTuple

from twinrun.runner import disk
from twinrun.runner.files.displaced import content, displace


class _TakenFile(NamedTuple):
    path: Path
    """Where the file or the link was found."""
    content: str | None
    copy: Path | None
    """A link has none, since a capture holds only its text."""


class TakenFiles:
    """The files and links that one run's capture has from the user's folders."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._files: list[_TakenFile] = []

    def add_file(self, path: Path, copy: Path) -> None:
        disk.sync(copy)  # It is about to be the only one.
        self._files.append(_TakenFile(path, content(copy), copy))

    def add_link(self, path: Path) -> None:
        self._files.append(_TakenFile(path, content(path), None))

    def digests(self) -> set[str]:
        return {file.content for file in self._files if file.content}

    def rescue(self) -> None:
        """Move the files out of a capture that has failed and will be deleted."""
        for file in self._files:
            if file.copy and file.copy.exists():
                displace(self._home, file.copy, found_at=file.path)
