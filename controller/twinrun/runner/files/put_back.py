"""Makes all that a probe names as it was before the run, and destroys the only copy of nothing.

A kill can come at any step, so every step is safe to repeat.
"""

import contextlib
import json
import os
import stat
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from twinrun.runner import disk, lock
from twinrun.runner.files import displaced, journal, provenance, unfinished
from twinrun.runner.files.displaced import content, displace_tree
from twinrun.runner.files.journal import Folder, Journal, Link, Original
from twinrun.runner.files.patterns import Search
from twinrun.runner.job import RefusedError

_MOST_TOLD = 10


class NotRestoredError(RefusedError):
    """A file of the user's is not as it was. The run is not tried again, since that would hide it."""

    def __init__(
        self, problems: list[str], home: Path, remedy: str = "Close whatever uses these files"
    ) -> None:
        told = problems[:_MOST_TOLD]
        if len(problems) > _MOST_TOLD:
            told.append(f"There are {len(problems) - _MOST_TOLD} more such problems.")
        super().__init__(
            " ".join(told),
            f"{remedy}, and run again: that puts back all that waits in {journal.folder(home)}. "
            "Or move them from there yourself.",
        )


def recover(home: Path, wait: Callable[[Path], None], *, late: bool) -> None:
    """Put back what a runner left set aside when it was killed. `wait` is as for `lock.exclusive`."""
    _recover_old_journal(home, wait)
    if stage := journal.stage(home):
        with lock.exclusive(journal.read(home, stage).places, wait):
            put_back(home, late=late)
    else:
        unfinished.take_down(home)


def recover_for(other: unfinished.Unfinished, home: Path, wait: Callable[[Path], None]) -> None:
    """Put back what another runner left set aside, unless it is at work itself. Its notices become ours."""
    if not other.is_ours:
        raise RefusedError(
            f"A run in {other.place} was cut off, and the files that it set aside wait in {other.home}, "
            "which may be another user's.",
            "Run any probe with that runner, which puts them back. "
            f"If it is gone, delete {unfinished.sign_of(other.home)}.",
        )
    if held := lock.try_lock(other.home / "lock"):
        with held:
            try:
                recover(other.home, wait, late=True)
            finally:
                notices = displaced.notices(other.home)
                displaced.forget_notices(other.home)
                for notice in notices:
                    displaced.tell(home, notice)


def put_back(home: Path, captured: Collection[str] = (), *, late: bool = False) -> None:
    """Undo `set_aside`. `captured` has the digests of what the capture holds.

    After the guest went down (`late`), the user may have worked in the folder. What is new there then stays,
    unless it stands in an original's place.
    """
    if stage := journal.stage(home):
        Restoration(home, journal.read(home, stage), captured).run(stage, late=late)


class Restoration:
    """One attempt to undo what a journal records. It gathers its problems, and reports them at the end."""

    def __init__(self, home: Path, record: Journal, captured: Collection[str]) -> None:
        self._home, self._record = home, record
        self._spare = {*captured, *record.supplied}
        """The digests of what the capture has or twinrun laid. A new file with one of them may be deleted."""
        self._waiting: set[str] = set()
        """The digests of the originals that wait. Any file with one of them may be deleted."""
        self._folders = {folder.path for folder in record.folders}
        self._problems: list[str] = []

    def run(self, stage: journal.Stage, *, late: bool) -> None:
        """Clear what the run left, and put back folders, links, files and modes, in that order."""
        returning = [original for original in self._record.originals if disk.kind(original.waiting)]
        if returning:
            self._require_disks()
        for original in returning:
            if digest := content(original.waiting):
                self._waiting.add(digest)
        self._remove_drafts()
        if stage == "running":
            self._clear_run(returning, late=late)
        if stage != "returning":
            journal.advance(self._home, stage, "returning")
        self._restore_all(returning, late=late)
        if not any(disk.kind(original.waiting) for original in returning):
            for parent in {original.path.parent for original in returning}:
                disk.sync(parent)
            journal.end(self._home)
            unfinished.take_down(self._home)
        if self._problems:
            raise NotRestoredError(self._problems, self._home)

    def _clear_run(self, returning: list[Original], *, late: bool) -> None:
        """Take away what the run left, except where an original is no longer there to come back."""
        still_waiting = set(returning)
        gone = [original for original in self._record.originals if original not in still_waiting]
        for original in gone:
            if content(original.path) != original.content:  # Or else the user has moved it back by hand.
                self._problems.append(f"{original.path} is lost: something deleted {original.waiting}.")
        with self._attempt("Cannot clear what the run left"):
            self._clear(kept={original.path for original in gone}, late=late)
            if not late:
                self._remove_new_folders()

    def _restore_all(self, returning: list[Original], *, late: bool) -> None:
        for folder in self._record.folders:
            with self._attempt(f"Cannot put back the folder {folder.path}"):
                self._restore_folder(folder)
        for link in self._record.links:
            with self._attempt(f"Cannot put back the link {link.path}, which led to {link.text}"):
                self._restore_link(link)
        for original in returning:
            with self._attempt(f"Cannot put back {original.path}, whose contents are in {original.waiting}"):
                self._restore(original)
                if late:
                    displaced.tell(
                        self._home, f"{original.path} is back. A run that was cut off had set it aside."
                    )
        for folder in filter(self._is_named, reversed(self._record.folders)):
            with self._attempt(f"Cannot put back the mode of {folder.path}"):
                self._restore_mode(folder)

    def _require_disks(self) -> None:
        """Raise if a disk that held some of the files is not mounted.

        After a restart a disk may still be away. Mounting it would hide whatever was put in its place.
        """
        for folder in self._record.folders:
            if folder.is_mount and not os.path.ismount(folder.path):
                problem = f"The disk at {folder.path} is not mounted, so files of yours cannot be put back."
                raise NotRestoredError([problem], self._home, "Mount it")

    def _is_named(self, folder: Folder) -> bool:
        """Return whether the probe names the folder or something right in it. The folders above are not the run's."""
        return any(
            folder.path.is_relative_to(place) or folder.path == place.parent for place in self._record.places
        )

    @contextlib.contextmanager
    def _attempt(self, failure: str) -> Iterator[None]:
        """Note a failure in the block and go on, so that it does not keep the other files from coming back."""
        try:
            yield
        except OSError as error:
            self._problems.append(f"{failure}: {error.strerror or error}.")

    def _remove_drafts(self) -> None:
        """Delete the half-made copies that a kill may have left."""
        for original in self._record.originals:
            for draft in (disk.draft_of(original.path), disk.draft_of(original.waiting)):
                with contextlib.suppress(OSError):
                    if disk.kind(draft) and disk.is_real_folder(draft.parent):
                        disk.unlink(draft)

    def _clear(self, *, kept: Collection[Path], late: bool) -> None:
        """Take away what the run left where the patterns look."""
        search = self._search()
        # A folder comes before its contents, so one that the program renamed goes back whole.
        went_back = [self._rename_back(path) for path in sorted({*search.found, *search.passed})]
        if any(went_back):
            search = self._search()
        for path, kind in search.found.items():
            if kind == "folder" or path in kept:
                continue
            with self._attempt(f"Cannot take away {path}"):
                if self._record.existed_before(path):
                    self._drop_second_name(path)
                elif not late or content(path) in self._record.supplied:
                    self._dispose_of(path)

    def _remove_new_folders(self) -> None:
        search = self._search()
        for path in sorted(search.passed - self._folders, reverse=True):
            if not self._record.existed_before(path) and not any(path.iterdir()):
                disk.patiently(path.rmdir)

    def _search(self) -> Search:
        search = Search(self._record.skipped, opening=True)
        for pattern in self._record.patterns:
            search.add(pattern)
        return search

    def _former_name(self, path: Path) -> Path | None:
        """Return the path that a file had when the run began, or None if it had none that is known."""
        name = self._record.inventory.get(provenance.identity(path))
        return Path(name) if name and self._record.existed_before(path) else None

    def _rename_back(self, path: Path) -> bool:
        """Give its name back to something that was there before the run, if that name is still free."""
        with contextlib.suppress(OSError):
            former = self._former_name(path) if disk.is_real_folder(path.parent) else None
            if former and disk.is_real_folder(former.parent) and disk.kind(former) is None:
                disk.rename(path, former)
                return True
        return False

    def _drop_second_name(self, path: Path) -> None:
        """Remove a hard link that the program made to a file which still has its own name."""
        former = self._former_name(path)
        if not former or former == path or not disk.is_real_folder(former.parent):
            return
        if disk.kind(path) == disk.kind(former) == "file" and path.samefile(former):
            disk.unlink(path)

    def _dispose_of(self, path: Path) -> None:
        """Clear a path. Only what has a copy elsewhere is deleted."""
        disk.open_up(path.parent)
        digest = content(path)
        if digest in self._waiting or (digest in self._spare and not self._record.existed_before(path)):
            disk.unlink(path)
        else:
            displace_tree(self._home, path)

    def _make_way(self, path: Path) -> None:
        """Free a path for something of the user's that belongs there."""
        if not disk.is_real_folder(path.parent):
            raise NotADirectoryError(f"{path.parent} is no longer a folder")
        if disk.kind(path) is not None and not self._rename_back(path):
            self._dispose_of(path)
        disk.open_up(path.parent)

    def _restore_folder(self, folder: Folder) -> None:
        if not disk.is_real_folder(folder.path):
            self._make_way(folder.path)
            folder.path.mkdir()
            disk.give(folder.path, folder.owner, folder.group)

    def _restore_mode(self, folder: Folder) -> None:
        if disk.is_real_folder(folder.path) and stat.S_IMODE(folder.path.lstat().st_mode) != folder.mode:
            folder.path.chmod(folder.mode)

    def _restore_link(self, link: Link) -> None:
        if disk.kind(link.path) != "link" or disk.target(link.path) != link.text:
            self._make_way(link.path)
            disk.make_link(link.path, link.text, junction=link.junction)

    def _restore(self, original: Original) -> None:
        self._make_way(original.path)
        disk.move(original.waiting, original.path)
        if content(original.path) != original.content:
            self._problems.append(f"{original.path} is back, but something changed it while it waited.")


def _recover_old_journal(home: Path, wait: Callable[[Path], None]) -> None:
    """Put back what a runner of 0.2.0 left. It kept each original beside its place, under a suffix."""
    file = journal.folder(home) / "journal.json"
    if not file.exists():
        return
    paths = list(map(Path, json.loads(file.read_bytes())["files"]))
    problems = []
    with lock.exclusive([path.parent.resolve() for path in paths], wait):
        for path in paths:
            waiting = path.with_name(f"{path.name}.twinrun-aside")
            if disk.kind(waiting) is None:
                continue
            try:
                if content(path) is None or content(path) != content(waiting):
                    displace_tree(home, path)
                disk.rename(waiting, path)
            except OSError as error:
                problems.append(f"Cannot put back {path}, whose contents are in {waiting}: {error.strerror}.")
    if problems:
        raise NotRestoredError(problems, home)
    disk.unlink(file)
