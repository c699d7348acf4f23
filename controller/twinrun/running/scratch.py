"""A store for trial runs, which are no evidence about any probe and so are thrown away."""

import contextlib
import logging
import shutil
from pathlib import Path

from twinrun import folders
from twinrun.captures.capture import Capture, member, open_capture
from twinrun.captures.concealed import StoreKey
from twinrun.captures.store import Store, new_id
from twinrun.errors import UsageError
from twinrun.running.users_files import has_users_files

_log = logging.getLogger("twinrun")
_IN_THE_STATE = "trials"
_IN_A_STORE = ".trials"


def scratch_folder(label: str, within: Store | None = None) -> Path:
    """Return a new name for a scratch store. One that a cluster's workers must see lies `within` the user's store."""
    parent = within.root.absolute() / _IN_A_STORE if within else folders.state() / _IN_THE_STATE
    return parent / new_id(label)


def is_scratch_folder(path: Path) -> bool:
    return path.parent.name in (_IN_A_STORE, _IN_THE_STATE) and path.name[:8].isdigit()


class ScratchStore(Store):
    """Holds one command's trial runs. Those that are copied to the store `home` count there as its own."""

    def __init__(self, root: Path, home: Store | None = None) -> None:
        assert is_scratch_folder(root)  # Closing the store empties it.
        super().__init__(root)
        self._home = Store(home.root.absolute()) if home else None

    def key(self) -> StoreKey:
        return self._home.key() if self._home else super().key()

    def share_outputs(self, capture: Capture, twin: Capture) -> None:
        """Save the room that a capture's outputs take, by linking those of a twin that has the same bytes."""
        for name, digest in capture.run.files.items():
            if name.startswith("outputs/") and twin.run.files.get(name) == digest:
                link = self.root / "link"
                with contextlib.suppress(OSError):  # Some file systems have no links.
                    link.unlink(missing_ok=True)
                    link.hardlink_to(member(twin.folder, name))
                    link.replace(member(capture.folder, name))
                    link.unlink(missing_ok=True)  # It stays if the two were one file already.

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
                if self.root.parent.name == _IN_A_STORE:
                    self.root.parent.rmdir()


def _users_contents(folder: Path) -> str | None:
    """Return a name for what a run took from the user's folders, or None if it took nothing."""
    try:
        capture = open_capture(folder)
    except UsageError:
        # The run was not sealed, so nothing says where its outputs came from.
        return folder.name if any(path.is_file() for path in folder.glob("outputs/**/*")) else None
    return capture.result if has_users_files(capture) else None
