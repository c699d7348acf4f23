"""The program's working directory: inputs in, outputs out."""

import glob
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from twinrun.runner import aside, digests
from twinrun.runner.blobs import blob_path
from twinrun.runner.job import STREAMS, RefusedError, Workload

LAID_AT = 1_000_000_000
"""Every input has this time: twins see equal files, and one that the program left alone is known as stale."""


def remove_tree(folder: Path) -> None:
    def force(_: Callable[..., object], name: str, __: object) -> None:
        path = Path(name)
        path.parent.chmod(stat.S_IRWXU)
        if not path.is_symlink():
            path.chmod(stat.S_IRWXU)
        if path.is_dir() and not path.is_symlink():
            remove_tree(path)
        else:
            path.unlink()

    if folder.exists():
        shutil.rmtree(folder, onerror=force)


def _own_folder(home: Path, user: str | None) -> Path:
    if user is None:
        return home / "work"
    # Another user may have no way through the runner's home.
    return Path(tempfile.gettempdir(), f"twinrun-{hashlib.sha256(bytes(home)).hexdigest()[:12]}")


class Workspace:
    def __init__(self, workload: Workload, home: Path, user: str | None) -> None:
        self.workload, self.home, self.user = workload, home, user
        self.own = workload["directory"] is None
        self.root = Path(workload["directory"] or _own_folder(home, user)).expanduser()
        self.patterns = [os.path.expanduser(p) for p in workload["outputs"] if p not in STREAMS]  # noqa: PTH111
        self._inputs = {self.root / each["path"] for each in workload["inputs"]}

    @contextmanager
    def laid(self) -> Iterator[None]:
        if not self.own and not (self.root.is_absolute() and self.root.is_dir()):
            raise RefusedError(
                f"The directory {self.root} is not on the guest.", "Give its whole path there."
            )
        aside.put_back(self.home, late=True)
        try:
            if self.own:
                remove_tree(self.root)
                self.root.mkdir(mode=0o700)
            written = [*self.patterns, *(glob.escape(each["path"]) for each in self.workload["inputs"])]
            protected = map(os.path.expanduser, self.workload["protect"])
            aside.set_aside(self.home, self.root, self._foreign(written), self._foreign(list(protected)))
            self._lay_inputs()
            yield
        finally:
            aside.put_back(self.home, late=False)
            if self.own:
                remove_tree(self.root)

    def _foreign(self, patterns: list[str]) -> list[str]:
        return [each for each in patterns if not self.own or Path(each).anchor or ".." in Path(each).parts]

    def _lay_inputs(self) -> None:
        for each in self.workload["inputs"]:
            path = self.root / each["path"]
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(blob_path(self.home, each["sha256"]), path)
            path.chmod(0o755 if each["executable"] else 0o644)
            os.utime(path, (LAID_AT, LAID_AT))
        if self.user:
            for path in [self.root, *self.root.rglob("*")] if self.own else self._inputs:
                shutil.chown(path, self.user)

    def written(self, pattern: str) -> list[Path]:
        """The files of this run that a pattern names."""
        found = aside.matches(pattern, self.root)
        return [path for path in found if path not in self._inputs or path.stat().st_mtime != LAID_AT]

    def identify(self, pattern: str) -> str | None:
        """The SHA-256 of a file, or one for all the files of a folder or a glob. None if any cannot be read."""
        pattern = os.path.expanduser(pattern)  # noqa: PTH111
        if (self.root / pattern).is_file():
            return digests.current(self.root / pattern)
        # Counted from the pattern, since the working directory differs from guest to guest.
        listing = {
            Path(os.path.relpath(path, self.root / pattern)).as_posix(): digests.current(path)
            for path in aside.matches(pattern, self.root)
        }
        if not listing or None in listing.values():
            return None
        return hashlib.sha256(json.dumps(listing, sort_keys=True).encode()).hexdigest()

    def collect(self, folder: Path) -> tuple[list[str], list[str], list[str]]:
        """Copies the outputs into `folder`. Gives their names, then the patterns that were missing and stale."""
        sources: dict[str, Path] = {}
        missing: list[str] = []
        stale: list[str] = []
        for pattern in self.patterns:
            found = self.written(pattern)
            if not found:
                (stale if aside.matches(pattern, self.root) else missing).append(pattern)
            for path in found:
                inside = path.is_relative_to(self.root) and ".." not in path.parts
                name = path.relative_to(self.root).as_posix() if inside else f"outside/{path.name}"
                name = f"files/{name}" if name in STREAMS else name
                if sources.setdefault(name, path) != path:
                    raise RefusedError(f"Two outputs would be stored as {name}.", "List only one of them.")
        for name, path in sources.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
        return sorted(sources), missing, stale
