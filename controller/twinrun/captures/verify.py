"""Checks a capture against its own hashes."""

from pathlib import Path

from twinrun.captures.capture import MANIFEST, member, open_capture
from twinrun.errors import UsageError
from twinrun.runner.digests import digest
from twinrun.runner.job import PRIVATE


def verify(folder: Path | str) -> list[str]:
    """What is wrong with the capture. Empty if it is whole."""
    folder = Path(folder)
    try:
        capture = open_capture(folder)
    except UsageError as error:
        if not any(folder.glob(f"{MANIFEST}*")) and not any(folder.glob(".gitattributes")):
            raise
        return [error.cause]
    problems = [f"{capture.lost_events} events were lost"] if capture.lost_events else []
    files = capture.run["files"]
    for name, wanted in files.items():
        path = member(folder, name)
        if not path.is_file():
            problems += [] if name.startswith(f"{PRIVATE}/") else [f"{name} is missing"]
        elif digest(path) != wanted:
            problems.append(f"{name} has been changed")
    present = (
        path.relative_to(folder).as_posix() for path in sorted(folder.glob("*/**/*")) if path.is_file()
    )
    return problems + [f"{name} has been added" for name in present if name not in files]
