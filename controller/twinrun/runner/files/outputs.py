"""Finds the files that a run has written, and copies them into its capture."""

import shutil
from pathlib import Path
from typing import NamedTuple

from twinrun.runner import disk
from twinrun.runner.files import patterns, shapes
from twinrun.runner.files.displaced import content, displace
from twinrun.runner.files.journal import Journal
from twinrun.runner.files.own_folder import LAID_AT
from twinrun.runner.files.patterns import Pattern
from twinrun.runner.files.resolved import ResolvedPaths
from twinrun.runner.files.taken import TakenFiles
from twinrun.runner.job import STREAMS, RefusedError


class Collected(NamedTuple):
    """What became of a probe's outputs."""

    names: list[str]
    """The names under which files were stored."""
    missing: list[str]
    """The patterns that named nothing."""
    stale: list[str]
    """The patterns that named only inputs which the run did not rewrite."""


class OutputFiles:
    """The outputs of one run, apart from its streams. Make it just before the program starts.

    A run that names none of the user's files has no `journal`.
    """

    def __init__(
        self, paths: ResolvedPaths, home: Path, capture: Path, taken: TakenFiles, journal: Journal | None
    ) -> None:
        self._paths, self._home, self._capture = paths, home, capture
        self._taken, self._journal = taken, journal
        self.patterns = list(paths.outputs)
        self.shapes: dict[str, dict[str, str]] = {}
        """For each folder of the capture that outputs were collected into, their shapes by name."""
        self._inputs = {pattern.path for pattern, _ in paths.inputs}
        self._modes_before = {
            path: shapes.mode_of(path)
            for pattern in paths.outputs.values()
            for path in self._matches(pattern)
        }
        self._latest: list[Path] = []
        """The files and links that were last collected."""
        self._made: dict[str, bytes] = {}
        """The outputs that steps have made, such as screenshots, by name."""

    def add(self, name: str, content: bytes) -> None:
        """Take an output that a step has made. It is stored with the files when they are collected."""
        self._made[name] = content

    def written(self, text: str) -> list[Path]:
        """Return the files of this run that a pattern names. It need not be one of the outputs."""
        pattern = self._paths.outputs.get(text) or patterns.resolve(text, self._paths.root)
        found = self._matches(pattern)
        return [path for path, kind in found.items() if kind == "file" and not self._is_stale(path)]

    def all_written(self) -> list[Path]:
        return [path for text in self.patterns for path in self.written(text)]

    def collect(self, folder: Path) -> Collected:
        """Copy the files among the outputs into `folder`, and note the outputs' shapes."""
        sources: dict[str, Path] = {}
        described: dict[str, str] = {}
        links: list[Path] = []
        missing: list[str] = []
        stale: list[str] = []
        for text, pattern in self._paths.outputs.items():
            found = self._matches(pattern)
            files = self.written(text)
            described |= self._describe_shapes(pattern, found)
            links += [path for path, kind in found.items() if kind == "link"]
            if not files and "file" in found.values():
                stale.append(text)
            elif not files:
                missing.append(text)
            for path in files:
                name = self._name(pattern, path)
                if sources.setdefault(name, path) != path or name in self._made:
                    raise RefusedError(f"Two outputs would be stored as {name}.", "List only one of them.")
        for name, path in sources.items():
            self._store(path, folder / name)
        for name, made in self._made.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(made)
        for link in filter(self._paths.is_users, links):
            self._taken.add_link(link)
        self._latest = [*sources.values(), *links]
        self.shapes[folder.relative_to(self._capture).as_posix()] = described
        return Collected(sorted([*sources, *self._made]), missing, stale)

    def clear(self) -> None:
        """Take away what was last collected, so that the program must write it again."""
        self._made.clear()
        captured = self._taken.digests()
        for path in self._latest:
            if not disk.is_real_folder(path.parent) or disk.kind(path) not in ("file", "link"):
                continue
            if self._paths.is_users(path) and (content(path) not in captured or self._existed_before(path)):
                displace(self._home, path)
            else:
                disk.unlink(path)

    def _existed_before(self, path: Path) -> bool:
        return self._journal is not None and self._journal.existed_before(path)

    def _matches(self, pattern: Pattern) -> dict[Path, disk.Kind]:
        return patterns.matches(pattern, self._paths.skipped)

    def _is_stale(self, path: Path) -> bool:
        """Return whether the file is an input that the program has not rewritten."""
        try:
            return path in self._inputs and path.lstat().st_mtime == LAID_AT
        except FileNotFoundError:  # The program is replacing it.
            return True

    def _store(self, path: Path, copy: Path) -> None:
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        if self._paths.is_users(path):
            self._taken.add_file(path, copy)

    def _describe_shapes(self, pattern: Pattern, found: dict[Path, disk.Kind]) -> dict[str, str]:
        """Describe all that is in a folder output. Of other outputs, only the links have a shape."""
        is_folder = found.get(pattern.path) == "folder"
        described = {}
        for path, kind in found.items():
            if not is_folder and kind != "link":
                continue
            if shape := shapes.describe(path, kind, self._paths.root, self._modes_before.get(path)):
                name = self._name(pattern, path)
                if kind != "file" and name.startswith("outside/"):  # Its bare name need not be unique.
                    name = f"outside/{path.relative_to(pattern.extent.parent).as_posix()}"
                described[name] = shape
        return described

    def _name(self, pattern: Pattern, path: Path) -> str:
        """Return what the capture calls an output."""
        spelled = pattern.spell(path)
        if not spelled.is_relative_to(self._paths.root) or ".." in spelled.parts:
            return f"outside/{path.name}"
        name = spelled.relative_to(self._paths.root).as_posix()
        return f"files/{name}" if name in STREAMS else name
