"""Signs that tell all the runners of a machine where one of them has files set aside.

A lock ends when the machine goes down, and a sign does not. Without one, another runner would take what the run
left for the user's own files.
"""

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from twinrun.runner import disk, durable
from twinrun.runner.files import journal

_PREFIX = "twinrun-unfinished-"


class Unfinished(NamedTuple):
    """A run whose originals still wait in its runner's home."""

    home: Path
    place: Path
    is_ours: bool
    """Whether that runner is this user's. Nobody else's journal is trusted to say which files to move."""


def _folder() -> Path:
    """Return a folder that all users share and that, unlike /tmp, outlasts a restart."""
    return Path(os.environ.get("PROGRAMDATA", "C:/ProgramData") if sys.platform == "win32" else "/var/tmp")


def sign_of(home: Path) -> Path:
    return _folder() / (_PREFIX + hashlib.sha256(bytes(home)).hexdigest()[:16])


def put_up(home: Path, places: Collection[Path]) -> None:
    """Leave a sign, if the machine allows it. The runner's own journal keeps the files safe without one."""
    with contextlib.suppress(OSError):
        durable.write_json(sign_of(home), {"home": str(home), "places": list(map(str, places))})
        sign_of(home).chmod(0o644)
        disk.sync(_folder())


def take_down(home: Path) -> None:
    with contextlib.suppress(OSError):
        disk.unlink(sign_of(home))


def first_among(places: Collection[Path]) -> Unfinished | None:
    """Return an unfinished run that used one of these places. The caller has locked them, so it is not going on."""
    if not places:
        return None
    for sign in _folder().glob(f"{_PREFIX}*"):
        # Anybody may put a file there, and its runner may be taking it down.
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            if found := _read(sign, places):
                return found
    return None


def _read(sign: Path, places: Collection[Path]) -> Unfinished | None:
    """Return the run that a sign tells of, if it is still unfinished and used one of these places."""
    if disk.kind(sign) != "file":
        return None
    said = json.loads(sign.read_bytes())
    home = Path(said["home"])
    with contextlib.suppress(PermissionError):  # If the home is closed to us, the sign is all that we know.
        if disk.kind(home) is None:
            disk.unlink(sign)
        if journal.stage(home) is None:
            return None
    for used in map(Path, said["places"]):
        if any(used.is_relative_to(place) or place.is_relative_to(used) for place in places):
            return Unfinished(home, used, _is_ours(sign, home))
    return None


def _is_ours(sign: Path, home: Path) -> bool:
    if sys.platform == "win32":
        return home.resolve().is_relative_to(Path.home())
    else:  # noqa: RET505
        return sign.lstat().st_uid == os.geteuid()
