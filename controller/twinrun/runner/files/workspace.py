"""Makes the program's working directory ready for a run, and afterwards as it was."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from twinrun.runner import disk, lock
from twinrun.runner.blobs import blob_path
from twinrun.runner.files import aside, own_folder, patterns, redirected, room, unfinished
from twinrun.runner.files.journal import Journal
from twinrun.runner.files.outputs import OutputFiles
from twinrun.runner.files.own_folder import LAID_AT
from twinrun.runner.files.put_back import put_back, recover, recover_for
from twinrun.runner.files.resolved import ResolvedPaths, resolve_paths
from twinrun.runner.files.taken import TakenFiles
from twinrun.runner.job import RefusedError, Workload

_GRACE = 2.0
"""Seconds that a killed runner's supervisor gets to put files back, since it can also take away what the run left."""


class Workspace:
    """The working directory of one run. It is the user's if the probe names one, and otherwise twinrun's own."""

    def __init__(self, workload: Workload, home: Path, user: str | None, capture: Path) -> None:
        self._workload, self._home, self._capture = workload, home, capture
        self._is_own = workload["directory"] is None
        self.user = user
        self.root = Path(workload["directory"] or own_folder.path_for(home, user)).expanduser()
        self.taken = TakenFiles(home)

    @contextmanager
    def laid(self, wait: Callable[[Path], None]) -> Iterator[OutputFiles]:
        """Set the user's files aside and lay the inputs. Leaving the block undoes both.

        `wait` is called for as long as another run has one of the places that this one needs.
        """
        recover(self._home, wait, late=True)
        if not self._is_own and not (self.root.is_absolute() and self.root.is_dir()):
            raise RefusedError(
                f"The directory {self.root} is not on the guest.", "Give its whole path there."
            )
        with ExitStack() as stack:
            if self._is_own:
                own_folder.make(self._home, self.root)
                stack.callback(own_folder.remove, self._home, self.root)
            paths = stack.enter_context(self._locked(wait))
            if sys.platform == "win32":
                stack.enter_context(self._not_redirected(paths))
            journal = stack.enter_context(self._set_aside(paths.among_users_files()))
            self._lay_inputs(paths)
            outputs = OutputFiles(paths, self._home, self._capture, self.taken, journal)
            output_folders = [pattern.base for pattern in paths.outputs.values()]
            with room.watched([self._capture, self._home, self.root, *output_folders]):
                yield outputs
            room.require_under_size_limit(self._capture)

    def _resolve(self) -> ResolvedPaths:
        return resolve_paths(self._workload, self.root, self._home, self._capture)

    @contextmanager
    def _locked(self, wait: Callable[[Path], None]) -> Iterator[ResolvedPaths]:
        """Have all that the probe names to oneself, with nothing of another run's left there."""
        deadline = None
        while True:
            places = self._resolve().among_users_files().places
            with lock.exclusive(places, wait):
                # The paths may have led elsewhere while another run had them.
                paths = self._resolve()
                other = unfinished.first_among(places)
                if paths.among_users_files().places == places and not other:
                    yield paths
                    return
            if other:
                deadline = deadline or time.monotonic() + _GRACE
                wait(other.place)
                if time.monotonic() > deadline:
                    recover_for(other, self._home, wait)

    @contextmanager
    def _not_redirected(self, paths: ResolvedPaths) -> Iterator[None]:
        """Refuse the run if Windows would redirect the program from the probe's files, or has done so in the block."""
        users = paths.among_users_files()
        watched = [patterns.resolve(text, self.root) for text in self._workload["watch"]]
        redirected.require_not_redirected(users, watched)
        redirected.require_writable(users.written)
        yield
        redirected.require_not_redirected(users, watched)

    @contextmanager
    def _set_aside(self, named: aside.Named) -> Iterator[Journal | None]:
        """Keep the user's files out of the way during the block. There is no journal if the probe names none."""
        if not named.places:
            yield None
            return
        try:
            yield aside.set_aside(self._home, named)
        finally:
            put_back(self._home, self.taken.digests())

    def _lay_inputs(self, paths: ResolvedPaths) -> None:
        inputs = {pattern.path: file for pattern, file in paths.inputs}
        for path, file in inputs.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if disk.kind(path) is not None:
                raise RefusedError(
                    f"The input {file['path']} cannot be laid: {path} is in its way.", "Give it another `to`."
                )
            shutil.copyfile(blob_path(self._home, file["sha256"]), path)
            path.chmod(0o755 if file["executable"] else 0o644)
            os.utime(path, (LAID_AT, LAID_AT))
        if self.user:
            given_away = disk.walk(self.root) if self._is_own else inputs
            for path in given_away:
                shutil.chown(path, self.user)
