"""Writes a file under another name and then renames it, so that nobody ever sees a part of it."""

import contextlib
import json
import os
import shutil
from pathlib import Path
from typing import Self

from twinrun.runner import disk


class Draft:
    """The next content of `target`. Write it to `file`, and call `publish`.

    Leaving the `with` block deletes a draft that was not published, and the target stays as it was.
    """

    def __init__(self, target: Path, path: Path | None = None) -> None:
        """The draft lies beside its target, unless `path` gives it another place on the same disk."""
        self.target = target
        self.path = path or target.with_name(f".twinrun-{os.urandom(6).hex()}")
        self.file = self.path.open("wb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def publish(self, *, sync: bool = False) -> None:
        """Put the draft in the target's place. With `sync`, its content outlasts a loss of power."""
        if sync:
            self.file.flush()
            os.fsync(self.file.fileno())
        self.file.close()
        if os.name == "posix":  # On Windows the mode is only a read-only flag, which would strand the draft.
            with contextlib.suppress(OSError):  # There may be no earlier file, or the disk may have no modes.
                shutil.copymode(self.target, self.path)
        disk.rename(self.path, self.target)

    def discard(self) -> None:
        """Delete the draft, unless it has been published."""
        with contextlib.suppress(OSError):  # Closing writes what is buffered, which fails on a full disk.
            self.file.close()
        with contextlib.suppress(OSError):
            self.path.unlink()


def write_bytes(path: Path, content: bytes, *, sync: bool = False) -> None:
    """Give the file this content, or leave it as it was."""
    with Draft(path) as draft:
        draft.file.write(content)
        draft.publish(sync=sync)


def write_json(path: Path, value: object, draft: Path | None = None) -> None:
    """Write a file that must outlast a guest that is switched off. `draft` is a free name on the same disk."""
    with Draft(path, draft) as written:
        written.file.write(json.dumps(value).encode())
        written.publish(sync=True)
