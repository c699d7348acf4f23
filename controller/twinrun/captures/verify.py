"""Checks a capture against its own hashes."""

from pathlib import Path

from twinrun.captures.capture import MANIFEST, Capture, open_capture
from twinrun.errors import UsageError


def verify(folder: Path | str) -> list[str]:
    """Return what is wrong with a capture, or nothing if it is whole. A folder that never was one is an error."""
    folder = Path(folder)
    try:
        capture = open_capture(folder)
    except UsageError as error:
        if not any(folder.glob(f"{MANIFEST}*")) and not any(folder.glob(".gitattributes")):
            raise
        return [error.cause]
    return problems_of(capture)


def problems_of(capture: Capture) -> list[str]:
    """Return what `verify` would say of a capture that is already open."""
    problems = [f"{capture.lost_events} events were lost"] if capture.lost_events else []
    return problems + changes_to(capture)


def changes_to(capture: Capture) -> list[str]:
    """Return what has happened to the capture's files since its run."""
    paths = (path for path in sorted(capture.folder.glob("*/**/*")) if path.is_file())
    present = (path.relative_to(capture.folder).as_posix() for path in paths)
    added = [f"{name} has been added" for name in present if name not in capture.run.files]
    return capture.file_problems() + added
