"""Keeps the user's own files out of a run's way, and puts them back whatever happens.

A file waits under a suffix in its own folder, so moving it is atomic. The journal is on disk before anything moves.
"""

import glob
import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from twinrun.runner import durable

SUFFIX = ".twinrun-aside"


def matches(pattern: str, root: Path) -> list[Path]:
    """The files that a path, folder or glob names. A name such as `[1].sav` is first taken as it stands."""
    if (root / pattern).is_file():
        return [root / pattern]
    if folder := (root / pattern).is_dir():
        pattern = f"{glob.escape(pattern)}/**"
    # Path.glob refuses absolute patterns.
    names = glob.glob(pattern, root_dir=root, recursive=True, include_hidden=folder)  # noqa: PTH207
    return sorted(path for name in names if not name.endswith(SUFFIX) and (path := root / name).is_file())


def _waiting(path: Path) -> Path:
    return path.with_name(path.name + SUFFIX)


def _journal(home: Path) -> Path:
    return home / "aside" / "journal.json"


def _write(journal: Path, entry: dict[str, object]) -> None:
    journal.parent.mkdir(exist_ok=True)
    durable.write_json(journal, entry, draft=journal.parent.with_suffix(".draft"))


def set_aside(home: Path, root: Path, remove: Iterable[str], keep: Iterable[str]) -> None:
    """Moves away what matches `remove`, and leaves the program a copy of what matches only `keep`."""
    remove, patterns = list(remove), [*remove, *keep]
    if not patterns:
        return
    gone = {path for pattern in remove for path in matches(pattern, root)}
    files = sorted({path for pattern in patterns for path in matches(pattern, root)})
    for path in files:
        if _waiting(path).exists():
            raise FileExistsError(f"{_waiting(path)} is left from another runner: put it back or delete it")
    entry: dict[str, object] = {"root": str(root), "files": list(map(str, files)), "made": []}
    _write(_journal(home), entry)
    for path in files:
        path.rename(_waiting(path))
        if path not in gone:
            shutil.copy2(_waiting(path), path)
    # Only now is everything that matches the run's own.
    _write(_journal(home), entry | {"made": patterns})


def put_back(home: Path, *, late: bool) -> None:
    """Undoes `set_aside`.

    After the guest went down in a run (`late`), the user may have played since. So what stands in the way is
    kept under `displaced`, and nothing else is touched.
    """
    journal = _journal(home)
    if not journal.exists():
        return
    entry = json.loads(journal.read_text())
    files = list(map(Path, entry["files"]))
    if not late:
        for pattern in entry["made"]:
            for path in set(matches(pattern, Path(entry["root"]))).difference(files):
                path.unlink()
    for path in files:
        if not os.path.lexists(_waiting(path)):
            continue
        if late and path.exists():
            (home / "displaced").mkdir(exist_ok=True)
            shutil.move(path, tempfile.mkdtemp(dir=home / "displaced"))
        _waiting(path).replace(path)
    journal.unlink()
