"""Finds what a path, a folder or a glob of the probe names, without following links.

The links that the probe's own path passes through before the run are the user's way to spell a place, as when a
folder of saves has been moved to another disk. They are resolved once, and no other link ever is.
"""

import contextlib
import fnmatch
import glob
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from twinrun.runner import disk


@dataclass(frozen=True)
class Pattern:
    """A path, a folder or a glob of the probe, split into a folder that exists and the rest."""

    spelled: Path
    """The folder at which the search starts, as the probe writes it."""
    base: Path
    """The same folder, by a path with no link in it."""
    parts: tuple[str, ...]
    """The rest of the pattern."""
    one_file: bool
    """Whether it names a single file, and so is never a glob or a folder."""
    whole_folders: bool = False
    """Whether a folder that its glob matches counts, with all that is in it."""

    @property
    def path(self) -> Path:
        """Return the pattern taken as a plain path."""
        return self.base.joinpath(*self.parts)

    @property
    def is_glob(self) -> bool:
        return not self.one_file and any(map(glob.has_magic, self.parts))

    @property
    def extent(self) -> Path:
        """Return the narrowest place that holds all that the pattern can name."""
        return self.base if self.is_glob else self.path

    def spell(self, path: Path) -> Path:
        """Return a match as the probe would write it."""
        return self.spelled / path.relative_to(self.base)


def resolve(text: str, root: Path, *, one_file: bool = False, whole_folders: bool = False) -> Pattern:
    """Split the probe's text before its first wildcard, or else before its last name that is no folder."""
    whole = root / text
    spelled, parts = Path(whole.anchor), list(whole.parts[1:])
    while len(parts) > 1 and (one_file or not glob.has_magic(parts[0]) or (spelled / parts[0]).is_dir()):
        spelled /= parts.pop(0)
    if len(parts) == 1 and not one_file and (spelled / parts[0]).is_dir():
        spelled /= parts.pop()
    return Pattern(spelled, Path(os.path.realpath(spelled)), tuple(parts), one_file, whole_folders)


@dataclass
class Search:
    """Gathers what patterns name."""

    skipped: Collection[Path]
    """twinrun's own folders, which no pattern names."""
    opening: bool = False
    """Whether to open up the folders that the program has closed."""
    found: dict[Path, disk.Kind] = field(default_factory=dict)
    """What the patterns name. A folder is here only if it counts whole, or lies in one that does."""
    passed: set[Path] = field(default_factory=set)
    """Every folder that the search came through."""

    def add(self, pattern: Pattern) -> None:
        """Add all that the pattern could mean, as a plain path and as a glob."""
        self.add_plain(pattern)
        self.add_glob(pattern)

    def add_plain(self, pattern: Pattern) -> None:
        if self._reach(pattern.path.parent):
            self._add_path(pattern.path, with_contents=not pattern.one_file)

    def _add_path(self, top: Path, *, with_contents: bool) -> None:
        waiting = [top]
        while waiting:
            path = waiting.pop()
            kind = disk.kind(path)
            if kind is None or path in self.skipped:
                continue
            self.found[path] = kind
            if kind == "folder" and with_contents:
                waiting += self._contents(path)

    def add_glob(self, pattern: Pattern) -> None:
        if pattern.is_glob and self._reach(pattern.base):
            self._match(pattern, pattern.base, pattern.parts)

    def _reach(self, folder: Path) -> bool:
        """Return whether the path leads to a folder through no link, and note the folders on the way."""
        for step in [*reversed(folder.parents), folder]:
            if disk.kind(step) != "folder":
                return False
            self.passed.add(step)
            if self.opening and not os.access(step, os.X_OK):
                disk.open_up(step)
        return True

    def _contents(self, folder: Path) -> list[Path]:
        self.passed.add(folder)
        if self.opening:
            disk.open_up(folder)
        try:
            return list(folder.iterdir())
        except (FileNotFoundError, NotADirectoryError):  # The program may still be at work.
            return []

    def _match(self, pattern: Pattern, path: Path, parts: tuple[str, ...]) -> None:
        """Add what the remaining `parts` of a glob name below `path`."""
        kind = disk.kind(path)
        if kind is None or path in self.skipped:
            return
        if not parts and (kind != "folder" or pattern.whole_folders):
            self._add_path(path, with_contents=True)
        if not parts or kind != "folder":
            return
        part, rest = parts[0], parts[1:]
        if not glob.has_magic(part):
            self.passed.add(path)
            self._match(pattern, path / part, rest)
            return
        if part == "**":
            self._match(pattern, path, rest or ("*",))
            rest = parts
        with contextlib.suppress(PermissionError):
            for child in self._contents(path):
                hidden = child.name.startswith(".") and not part.startswith(".")
                if not hidden and fnmatch.fnmatch(child.name, part):
                    self._match(pattern, child, rest)


def matches(pattern: Pattern, skipped: Collection[Path]) -> dict[Path, disk.Kind]:
    """Return what a pattern names now, in order. A name such as `[1].sav` is first taken as it stands."""
    search = Search(skipped)
    search.add_plain(pattern)
    if not search.found:
        search.add_glob(pattern)
    return dict(sorted(search.found.items()))
