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

    @property
    def patterns(self) -> list[Pattern]:
        return [*self.written, *self.protected]

    @property
    def places(self) -> list[Path]:
        """What no other run may use meanwhile."""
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
    # The copy of a link to a file is a file, or the program would write through it to the user's own.
    sources = {
        each.path: each.path.resolve() if each.path.is_file() else each.path
        for each in originals
        if each.path not in written
    }
    waiting = {each.path: each.waiting for each in originals}
    linked = [content(source) for source in sources.values() if source not in waiting]
    tops = {pattern.base for pattern in named.patterns}
    if named.directory:
        tops = {named.directory} | {top for top in tops if not top.is_relative_to(named.directory)}
    links = _links_on_the_way(named.patterns)
    record = Journal(
        began=provenance.mark_time(home / "began"),
        places=named.places,
        patterns=named.patterns,
        skipped=named.skipped,
        originals=originals,
        folders=[_folder(path) for path in sorted(search.passed)],
        links=[link for link in links if link.path not in waiting],
        inventory=provenance.take_inventory(sorted(tops), {*named.skipped, *waiting}),
        supplied=[*named.inputs, *filter(None, linked)],
    )
    journal.begin(home, record)
    unfinished.put_up(home, record.places)
    for each in originals:
        disk.move(each.path, each.waiting)
    journal.advance(home, "leaving", "running")
    for path, source in sources.items():
        disk.copy(waiting.get(source, source), path)
    return record


def _is_movable(path: Path, kind: disk.Kind) -> bool:
    """Folders stay, since the program may need them. So does a device, and a link to one."""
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
    spelled = {path for pattern in patterns for path in (pattern.spelled, *pattern.spelled.parents)}
    paths = {Path(os.path.realpath(path.parent), path.name) for path in spelled if disk.kind(path) == "link"}
    return [Link(path, disk.target(path), disk.is_junction(path)) for path in sorted(paths)]
