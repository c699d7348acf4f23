"""The record of how the user's files were before a run. It is on the disk before anything moves."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from twinrun.runner import disk, durable
from twinrun.runner.files import provenance
from twinrun.runner.files.patterns import Pattern

Stage = Literal["leaving", "running", "returning"]
"""Where the originals are. It is the name of the journal's file, so it can change on a full disk."""


@dataclass(frozen=True)
class Original:
    """A file or a link of the user's that the probe names."""

    path: Path
    waiting: Path
    """Where it is during the run."""
    content: str | None


@dataclass(frozen=True)
class Folder:
    """A folder as it was before the run."""

    path: Path
    mode: int
    owner: int
    group: int
    is_mount: bool
    """Whether a disk is mounted there."""


@dataclass(frozen=True)
class Link:
    """A link that one of the probe's paths passes through."""

    path: Path
    text: str
    junction: bool


@dataclass(frozen=True)
class Journal:
    """All that `put_back` needs in order to undo a run, even in another process after a restart."""

    began: int
    """When the run began, by the clock that stamps files."""
    places: list[Path]
    """What the run has locked."""
    patterns: list[Pattern]
    skipped: list[Path]
    originals: list[Original]
    folders: list[Folder]
    """The folders that the patterns name or pass through, each before its contents."""
    links: list[Link]
    inventory: dict[str, str]
    """The paths of the files that stayed in place, by their identities."""
    supplied: list[str]
    """The digests of the files that twinrun lays for the program, and that the user has elsewhere."""

    def existed_before(self, path: Path) -> bool:
        """Return whether the file existed, under any name, when the run began."""
        return provenance.is_older(path, self.began, self.inventory)


def folder(home: Path) -> Path:
    """Return the folder that holds the journal and the originals that wait."""
    return home / "aside"


def _file(home: Path, stage: Stage) -> Path:
    return folder(home) / f"{stage}.json"


def stage(home: Path) -> Stage | None:
    """Return how far the last run got, or None if all is back in place."""
    return next((candidate for candidate in get_args(Stage) if disk.kind(_file(home, candidate))), None)


def _as_json(value: object) -> object:
    return str(value) if isinstance(value, Path) else vars(value)


def begin(home: Path, journal: Journal) -> None:
    """Put the journal safely on the disk, in the first stage."""
    folder(home).mkdir(exist_ok=True)
    with durable.Draft(_file(home, "leaving"), home / "aside.draft") as draft:
        draft.file.write(json.dumps(journal, default=_as_json).encode())
        draft.publish(sync=True)
    disk.sync(folder(home))
    disk.sync(home)


def advance(home: Path, old: Stage, new: Stage) -> None:
    disk.rename(_file(home, old), _file(home, new))
    disk.sync(folder(home))


def end(home: Path) -> None:
    disk.unlink(_file(home, "returning"))


def read(home: Path, stage: Stage) -> Journal:
    plain = json.loads(_file(home, stage).read_bytes())
    return Journal(
        began=plain["began"],
        places=list(map(Path, plain["places"])),
        patterns=list(map(_read_pattern, plain["patterns"])),
        skipped=list(map(Path, plain["skipped"])),
        originals=[Original(**_with_paths(fields, "path", "waiting")) for fields in plain["originals"]],
        folders=[Folder(**_with_paths(fields, "path")) for fields in plain["folders"]],
        links=[Link(**_with_paths(fields, "path")) for fields in plain["links"]],
        inventory=plain["inventory"],
        supplied=plain["supplied"],
    )


def _read_pattern(fields: dict[str, Any]) -> Pattern:
    fields = _with_paths(fields, "spelled", "base")
    fields["parts"] = tuple(fields["parts"])
    return Pattern(**fields)


def _with_paths(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    """Return the fields of a stored object, with those of these names turned from text into paths."""
    return fields | {name: Path(fields[name]) for name in names}
