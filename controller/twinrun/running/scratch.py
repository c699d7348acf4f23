"""A store for trial runs, which are no evidence about any probe and so are thrown away."""

import contextlib
import logging
import shutil
from pathlib import Path

from twinrun import folders
from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.concealed import StoreKey
from twinrun.captures.store import Store, new_id
from twinrun.errors import UsageError
from twinrun.running.users_files import has_users_files

_log = logging.getLogger("twinrun")


class ScratchStore(Store):
    """Holds one command's trial runs. Those that are copied to the store `home` count there as its own."""

    def __init__(self, label: str, home: Store | None = None) -> None:
        super().__init__(folders.state() / "trials" / new_id(label))
        self._home = home

    def key(self) -> StoreKey:
        return self._home.key() if self._home else super().key()

    def discard(self, capture: Capture) -> None:
        """Delete a capture, unless it may hold the only copy of a user's file."""
        if not has_users_files(capture):
            shutil.rmtree(capture.folder)

    def close(self) -> None:
        """Delete all but one capture of each result that came from the user's folders, and say where those are."""
        kept: set[str] = set()
        for folder in self.folders():
            contents = _users_contents(folder)
            if contents is None or contents in kept:
                shutil.rmtree(folder, ignore_errors=True)
            else:
                kept.add(contents)
        if kept:
            _log.warning(
                "Trial runs took their outputs out of your folders. If you saved anything there meanwhile, it is "
                "in %s, which you may otherwise delete.",
                self.root,
            )
        else:
            with contextlib.suppress(OSError):
                self.root.rmdir()


def _users_contents(folder: Path) -> str | None:
    """Return a name for what a run took from the user's folders, or None if it took nothing."""
    try:
        capture = open_capture(folder)
    except UsageError:
        # The run was not sealed, so nothing says where its outputs came from.
        return folder.name if any(path.is_file() for path in folder.glob("outputs/**/*")) else None
    return capture.result if has_users_files(capture) else None
