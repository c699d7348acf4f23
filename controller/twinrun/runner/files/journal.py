"""The record of how the user's files were before a run. It is on the disk before anything moves."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from twinrun.runner import disk, durable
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
    began: int
    """When the run began, by the clock that stamps files."""
    places: list[Path]
    """What the run has locked."""
    patterns: list[Pattern]
    skipped: list[Path]
    originals: list[Original]
    folders: list[Folder]
    """Those that the patterns name or pass through, each before its contents."""
    links: list[Link]
    inventory: dict[str, str]
    """The paths of the files that stayed in place, by their identities."""
    supplied: list[str]
    """The digests of the files that twinrun lays for the program, and that the user has elsewhere."""


def folder(home: Path) -> Path:
    return home / "aside"


def _file(home: Path, stage: Stage) -> Path:
    return folder(home) / f"{stage}.json"


def stage(home: Path) -> Stage | None:
    """Return how far the last run got, or None if all is back in place."""
    return next((each for each in get_args(Stage) if disk.kind(_file(home, each))), None)


def _as_json(value: object) -> object:
    return str(value) if isinstance(value, Path) else vars(value)


def begin(home: Path, journal: Journal) -> None:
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
        patterns=[
            Pattern(
                Path(each["spelled"]),
                Path(each["base"]),
                tuple(each["parts"]),
                each["one_file"],
                each["whole_folders"],
            )
            for each in plain["patterns"]
        ],
        skipped=list(map(Path, plain["skipped"])),
        originals=[
            Original(Path(each["path"]), Path(each["waiting"]), each["content"])
            for each in plain["originals"]
        ],
        folders=[Folder(**each | {"path": Path(each["path"])}) for each in plain["folders"]],
        links=[Link(**each | {"path": Path(each["path"])}) for each in plain["links"]],
        inventory=plain["inventory"],
        supplied=plain["supplied"],
    )
