"""The folders in which runs wait for a controller. One that is never fetched may hold the only copy of a user's file."""

import os
from pathlib import Path

from twinrun.runner import disk
from twinrun.runner.files import displaced
from twinrun.runner.job import STREAMS, Workload

FOLDER = "spool"
_IN_OWN_FOLDER = "in-own-folder"
"""Marks a run whose working directory twinrun made. Only its outputs from outside that can be the user's."""


def begin(home: Path, folder: Path, workload: Workload) -> None:
    """Make an empty folder for a run. A runner that was killed may have left one."""
    abandon(home, folder)
    folder.mkdir()
    if workload["directory"] is None:
        (folder / _IN_OWN_FOLDER).touch()


def abandon(home: Path, folder: Path) -> None:
    """Delete a run that no controller has, but keep the outputs that it took from the user's folders."""
    if _has_users_files(folder):
        kept = home / displaced.FOLDER / f"{folder.name}-{os.urandom(2).hex()}"
        kept.parent.mkdir(exist_ok=True)
        disk.rename(folder / "outputs", kept)
        displaced.tell(
            home, f"the outputs of a run were never fetched and may be yours, so they were moved to {kept}"
        )
    disk.remove_tree(folder)


def abandon_all(home: Path) -> None:
    for folder in list((home / FOLDER).glob("*")):
        abandon(home, folder)


def _has_users_files(folder: Path) -> bool:
    """Return whether any of a run's outputs came from the user's folders."""
    files = [path.relative_to(folder) for path in disk.walk(folder / "outputs") if disk.kind(path) == "file"]
    if (folder / _IN_OWN_FOLDER).exists():
        return any("outside" in path.parent.parts for path in files)
    return any(path.parent.name != "outputs" or path.name not in STREAMS for path in files)
