"""The program's working directory: inputs in, outputs out."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from twinrun.runner import disk, lock
from twinrun.runner.blobs import blob_path
from twinrun.runner.files import aside, own_folder, patterns, provenance, room, shapes, unfinished
from twinrun.runner.files.displaced import content, displace
from twinrun.runner.files.own_folder import LAID_AT
from twinrun.runner.files.patterns import Pattern
from twinrun.runner.files.put_back import put_back, recover, recover_for
from twinrun.runner.job import STREAMS, Input, RefusedError, Workload
from twinrun.runner.surroundings import watched

_GRACE = 2.0
"""Seconds that a killed runner's supervisor gets to put files back, since it can also take away what the run left."""


class Collected(NamedTuple):
    names: list[str]
    """Of the files that were stored."""
    missing: list[str]
    """The patterns that named nothing."""
    stale: list[str]
    """The patterns that named only inputs which the run did not rewrite."""


class Taken(NamedTuple):
    """A file or a link that the capture has."""

    path: Path
    content: str | None
    copy: Path | None
    """A link has none, since a capture holds only its text."""


class Workspace:
    def __init__(self, workload: Workload, home: Path, user: str | None, capture: Path) -> None:
        self.workload, self.home, self.user, self._capture = workload, home, user, capture
        self.own = workload["directory"] is None
        self.root = Path(workload["directory"] or own_folder.path_for(home, user)).expanduser()
        self.patterns = [os.path.expanduser(p) for p in workload["outputs"] if p not in STREAMS]  # noqa: PTH111
        self.shapes: dict[str, dict[str, str]] = {}
        """For each folder of the capture that outputs were collected into, their shapes by name."""
        self._real_root = self.root
        self._skipped: list[Path] = []
        self._outputs: dict[str, Pattern] = {}
        self._inputs: dict[Path, Input] = {}
        self._modes_before: dict[Path, int] = {}
        self._began = 0
        self._inventory: dict[str, str] = {}
        self._latest: list[Path] = []
        """The files and links that were last collected."""
        self._taken: list[Taken] = []
        """What the capture has from the user's folders."""

    @contextmanager
    def laid(self, wait: Callable[[Path], None]) -> Iterator[None]:
        """Make the directory ready for the program, and afterwards as it was.

        `wait` is called for as long as another run has one of the places that this one needs.
        """
        recover(self.home, wait, late=True)
        if not self.own and not (self.root.is_absolute() and self.root.is_dir()):
            raise RefusedError(
                f"The directory {self.root} is not on the guest.", "Give its whole path there."
            )
        with ExitStack() as stack:
            if self.own:
                own_folder.make(self.home, self.root)
                stack.callback(own_folder.remove, self.home, self.root)
            named = stack.enter_context(self._locked(wait))
            if named.places:
                stack.enter_context(self._set_aside(named))
            self._lay_inputs()
            self._note_modes()
            with room.watched(
                [self._capture, self.home, self.root, *(each.base for each in self._outputs.values())]
            ):
                yield
            room.require_under_size_limit(self._capture)

    @contextmanager
    def _locked(self, wait: Callable[[Path], None]) -> Iterator[aside.Named]:
        """Have all that the probe names to oneself, with nothing of another run's left there."""
        deadline = None
        while True:
            places = self._resolve().places
            with lock.exclusive(places, wait):
                # The paths may have led elsewhere while another run had them.
                named, other = self._resolve(), unfinished.first_among(places)
                if named.places == places and not other:
                    yield named
                    return
            if other:
                deadline = deadline or time.monotonic() + _GRACE
                wait(other.place)
                if time.monotonic() > deadline:
                    recover_for(other, self.home, wait)

    @contextmanager
    def _set_aside(self, named: aside.Named) -> Iterator[None]:
        try:
            journal = aside.set_aside(self.home, named)
            self._began, self._inventory = journal.began, journal.inventory
            yield
        finally:
            put_back(self.home, {each.content for each in self._taken if each.content})

    def rescue_outputs(self) -> None:
        """Move out of a failed capture what it took from the user's folders."""
        for each in self._taken:
            if each.copy and each.copy.exists():
                displace(self.home, each.copy, found_at=each.path)

    def _resolve(self) -> aside.Named:
        """Settle where the probe's paths lead, before the program can change that."""
        self._real_root = self.root.resolve()
        capture = self._capture.resolve()
        self._skipped = [self.home, capture]
        if not self._real_root.is_relative_to(capture.parent):
            self._skipped.append(capture.parent)
        self._outputs = {text: patterns.resolve(text, self.root) for text in self.patterns}
        inputs = [
            patterns.resolve(each["path"], self.root, one_file=True) for each in self.workload["inputs"]
        ]
        self._inputs = dict(zip((each.path for each in inputs), self.workload["inputs"], strict=True))
        protected = [
            patterns.resolve(os.path.expanduser(text), self.root, whole_folders=True)  # noqa: PTH111
            for text in self.workload["protect"]
        ]
        return aside.Named(
            directory=None if self.own else self._real_root,
            written=[each for each in (*self._outputs.values(), *inputs) if self._is_users(each.base)],
            protected=[each for each in protected if self._is_users(each.base)],
            inputs=[each["sha256"] for each in self.workload["inputs"]],
            skipped=self._skipped,
        )

    def _is_users(self, path: Path) -> bool:
        return not (self.own and path.is_relative_to(self._real_root))

    def _lay_inputs(self) -> None:
        for path, each in self._inputs.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if disk.kind(path) is not None:
                raise RefusedError(
                    f"The input {each['path']} cannot be laid: {path} is in its way.", "Give it another `to`."
                )
            shutil.copyfile(blob_path(self.home, each["sha256"]), path)
            path.chmod(0o755 if each["executable"] else 0o644)
            os.utime(path, (LAID_AT, LAID_AT))
        if self.user:
            for path in disk.walk(self.root) if self.own else self._inputs:
                shutil.chown(path, self.user)

    def _note_modes(self) -> None:
        for pattern in self._outputs.values():
            for path in patterns.matches(pattern, self._skipped):
                self._modes_before[path] = shapes.mode_of(path)

    def written(self, text: str) -> list[Path]:
        """Return the files of this run that a pattern names."""
        pattern = self._outputs.get(text) or patterns.resolve(text, self.root)
        found = patterns.matches(pattern, self._skipped)
        return [path for path, kind in found.items() if kind == "file" and not self._is_stale(path)]

    def _is_stale(self, path: Path) -> bool:
        try:
            return path in self._inputs and path.lstat().st_mtime == LAID_AT
        except FileNotFoundError:  # The program is replacing it.
            return True

    def identify(self, text: str) -> str | None:
        return watched.identify(text, self.root)

    def collect(self, folder: Path) -> Collected:
        """Copy the files among the outputs into `folder`, and note the outputs' shapes."""
        sources: dict[str, Path] = {}
        described: dict[str, str] = {}
        links: list[Path] = []
        missing: list[str] = []
        stale: list[str] = []
        for text, pattern in self._outputs.items():
            found = patterns.matches(pattern, self._skipped)
            files = self.written(text)
            described |= self._shapes(pattern, found)
            links += [path for path, kind in found.items() if kind == "link"]
            if not files and "file" in found.values():
                stale.append(text)
            elif not files:
                missing.append(text)
            for path in files:
                name = self._name(pattern, path)
                if sources.setdefault(name, path) != path:
                    raise RefusedError(f"Two outputs would be stored as {name}.", "List only one of them.")
        for name, path in sources.items():
            self._store(path, folder / name)
        self._taken += [Taken(path, content(path), None) for path in links if self._is_users(path)]
        self._latest = [*sources.values(), *links]
        self.shapes[folder.relative_to(self._capture).as_posix()] = described
        return Collected(sorted(sources), missing, stale)

    def _store(self, path: Path, copy: Path) -> None:
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        if self._is_users(path):
            disk.sync(copy)  # It is about to be the only one.
            self._taken.append(Taken(path, content(copy), copy))

    def _shapes(self, pattern: Pattern, found: dict[Path, disk.Kind]) -> dict[str, str]:
        """Describe all that is in a folder output. Of other outputs, only the links have a shape."""
        is_folder = found.get(pattern.path) == "folder"
        described = {}
        for path, kind in found.items():
            if not is_folder and kind != "link":
                continue
            if shape := shapes.describe(path, kind, self.root, self._modes_before.get(path)):
                name = self._name(pattern, path)
                if kind != "file" and name.startswith("outside/"):  # Its bare name need not be unique.
                    name = f"outside/{path.relative_to(pattern.extent.parent).as_posix()}"
                described[name] = shape
        return described

    def _name(self, pattern: Pattern, path: Path) -> str:
        """Return what the capture calls an output."""
        spelled = pattern.spell(path)
        if not spelled.is_relative_to(self.root) or ".." in spelled.parts:
            return f"outside/{path.name}"
        name = spelled.relative_to(self.root).as_posix()
        return f"files/{name}" if name in STREAMS else name

    def clear_outputs(self) -> None:
        """Take away what was last collected, so that the program must write it again."""
        captured = {each.content for each in self._taken}
        for path in self._latest:
            if not disk.is_real_folder(path.parent) or disk.kind(path) not in ("file", "link"):
                continue
            if self._is_users(path) and (
                content(path) not in captured or provenance.is_older(path, self._began, self._inventory)
            ):
                displace(self.home, path)
            else:
                disk.unlink(path)
