"""The inputs and the agent, which a guest keeps by their SHA-256 so that each is sent once."""

import hashlib
from pathlib import Path

from twinrun.runner import digests
from twinrun.runner.durable import Draft

FOLDER = "blobs"


def blob_path(home: Path, sha256: str) -> Path:
    return home / FOLDER / sha256


class Blobs:
    """Receives blobs into a runner's home, and knows which are there."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._verified: set[str] = set()
        self._hash = hashlib.sha256()
        self._draft: Draft | None = None

    def has(self, sha256: str) -> bool:
        """Return whether the blob is there with the right content.

        A guest that lost power may have kept a file's name without its content.
        """
        path = blob_path(self._home, sha256)
        if sha256 not in self._verified and digests.current(path) == sha256:
            self._verified.add(sha256)
        return sha256 in self._verified and path.exists()

    def receive(self, sha256: str, piece: bytes, *, first: bool) -> None:
        """Add a piece to a blob. An empty piece ends it, and it is then kept only if it has that hash."""
        if first or self._draft is None:
            if self._draft:
                self._draft.discard()
            self._draft, self._hash = Draft(blob_path(self._home, sha256)), hashlib.sha256()
        self._draft.file.write(piece)
        self._hash.update(piece)
        if not piece:
            with self._draft as draft:
                self._draft = None
                if self._hash.hexdigest() == sha256:
                    draft.publish()
