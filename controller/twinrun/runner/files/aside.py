"""Moves the user's files out of a run's way. They wait in the runner's home, where the program does not look."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from twinrun.runner import disk
from twinrun.runner.files import journal, provenance, unfinished
from twinrun.runner.files.displaced import content
from twinrun.runner.files.journal import Folder, Journal, Link, Original
from twinrun.runner.files.patterns import Pattern, Search


@dataclass(frozen=True)
class Named:
    """All that a probe names among the user's files."""

    directory: Path | None
    """The working directory, if it is the user's."""
    written: list[Pattern]
    """Inputs and outputs. The program must not find the user's files there."""
    protected: list[Pattern]
    """The program gets copies of these."""
    inputs: list[str]
    """The digests of the inputs."""
    skipped: list[Path]
    """twinrun's own folders, which no pattern names."""

    @property
    def patterns(self) -> list[Pattern]:
        return [*self.written, *self.protected]

    @property
    def places(self) -> list[Path]:
        """Return the files and folders that no other run may use meanwhile."""
        places = [pattern.extent for pattern in self.patterns]
        return [self.directory, *places] if self.directory else places


def set_aside(home: Path, named: Named) -> Journal:
    """Move the originals away, and leave copies of those that are only protected. `put_back` undoes it."""
    search = Search(named.skipped)
    for pattern in named.written:
        search.add(pattern)
    written = set(search.found)
    for pattern in named.protected:
        search.add(pattern)
    originals = [
        _original(home, number, path)
        for number, path in enumerate(sorted(search.found))
        if _is_movable(path, search.found[path])
    ]
    waiting = {original.path: original.waiting for original in originals}
    copies = {path: _source_of_copy(path) for path in waiting if path not in written}
    linked = [content(source) for source in copies.values() if source not in waiting]
    record = Journal(
        began=provenance.mark_time(home / "began"),
        places=named.places,
        patterns=named.patterns,
        skipped=named.skipped,
        originals=originals,
        folders=[_folder(path) for path in sorted(search.passed)],
        links=[link for link in _links_on_the_way(named.patterns) if link.path not in waiting],
        inventory=provenance.take_inventory(_top_folders(named), {*named.skipped, *waiting}),
        supplied=[*named.inputs, *filter(None, linked)],
    )
    journal.begin(home, record)
    unfinished.put_up(home, record.places)
    for original in originals:
        disk.move(original.path, original.waiting)
    journal.advance(home, "leaving", "running")
    for path, source in copies.items():
        disk.copy(waiting.get(source, source), path)
    return record


def _source_of_copy(path: Path) -> Path:
    """Return what to copy in place of a protected file or link.

    The copy of a link to a file is a file, or the program would write through it to the user's own.
    """
    return path.resolve() if path.is_file() else path


def _top_folders(named: Named) -> list[Path]:
    """Return the working directory, and the folders outside it at which the patterns start."""
    tops = {pattern.base for pattern in named.patterns}
    if named.directory:
        tops = {named.directory} | {top for top in tops if not top.is_relative_to(named.directory)}
    return sorted(tops)


def _is_movable(path: Path, kind: disk.Kind) -> bool:
    """Return whether this is something to set aside.

    Folders stay, since the program may need them. So does a device, and a link to one.
    """
    if kind == "link":
        return disk.kind(Path(os.path.realpath(path))) != "special"
    return kind == "file"


def _original(home: Path, number: int, path: Path) -> Original:
    if disk.kind(path) == "file":
        path = path.resolve()  # On Windows the probe may spell the name in another case.
    return Original(path, journal.folder(home) / f"{number}-{path.name[-50:]}", content(path))


def _folder(path: Path) -> Folder:
    status = path.lstat()
    return Folder(path, stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, os.path.ismount(path))


def _links_on_the_way(patterns: list[Pattern]) -> list[Link]:
    """Return the links that the probe's paths pass through before their first wildcard."""
    spelled = {path for pattern in patterns for path in (pattern.spelled, *pattern.spelled.parents)}
    paths = {Path(os.path.realpath(path.parent), path.name) for path in spelled if disk.kind(path) == "link"}
    return [Link(path, disk.target(path), disk.is_junction(path)) for path in sorted(paths)]
