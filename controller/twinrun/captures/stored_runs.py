"""Lists and searches the runs in a store, for `twinrun runs`."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from msgspec import Struct

from twinrun.captures.capture import INCOMPLETE, MANIFEST, Capture, open_capture
from twinrun.captures.faults import faults
from twinrun.captures.store import DEFAULT, Store, is_capture
from twinrun.errors import UsageError
from twinrun.jsonable import Jsonable
from twinrun.runner.job import Arm, Digest

_STAMP = "%Y%m%d-%H%M%S"
_STAMPED = re.compile(r"\d{8}-\d{6}")


class StoredRunJson(Struct, frozen=True, omit_defaults=True):
    """One run in `runs --json`. A capture that cannot be opened has only the first three keys."""

    capture: str
    time: str | None
    faults: tuple[str, ...]
    probe: str | None = None
    role: str | None = None
    arm: Arm | None = None
    guest: str | None = None
    fingerprint: str | None = None
    outputs: dict[str, Digest] | None = None


@dataclass(frozen=True)
class StoredRun(Jsonable):
    """One run in a store, whether or not its capture can be opened."""

    folder: Path
    time: datetime | None
    capture: Capture | None
    """The open capture, or None if it is incomplete or its manifest is damaged."""
    faults: tuple[str, ...]

    def json_form(self) -> StoredRunJson:
        time = self.time.isoformat() if self.time else None
        if not self.capture:
            return StoredRunJson(str(self.folder), time, self.faults)
        request = self.capture.request
        return StoredRunJson(
            str(self.folder),
            time,
            self.faults,
            probe=request.probe.name,
            role=request.role,
            arm=request.arm,
            guest=request.guest,
            fingerprint=self.capture.fingerprint,
            outputs=self.capture.outputs,
        )


def runs(
    captures: Path | str = DEFAULT,
    *,
    probe: str | None = None,
    arm: Arm | None = None,
    guest: str | None = None,
    output: str | None = None,
    since: datetime | None = None,
    faulty: bool = False,
    limit: int | None = None,
) -> list[StoredRun]:
    """Return the stored runs that meet all the conditions given, the newest first.

    `probe` is the name of the probe's file, and `output` the start of an output's SHA-256. A `since` without a time
    zone is in UTC.
    """
    store = Store(captures)
    if not store.root.is_dir():
        raise UsageError(f"There is no store at {store.root}.", "Name it with --captures.")
    if output is not None:
        output = output.lower()
        if not re.fullmatch("[0-9a-f]{1,64}", output):
            raise UsageError(f"{output!r} is not the start of a SHA-256.", "Give hexadecimal digits.")
    probe = probe and Path(probe).name
    earliest = since.replace(tzinfo=since.tzinfo or UTC).astimezone(UTC).strftime(_STAMP) if since else ""
    # Each is how a string of the manifest's JSON must begin, so it has no closing quote.
    words = [json.dumps(word)[:-1].encode() for word in (probe, arm, guest, output) if word]

    def wanted(run: StoredRun) -> bool:
        if not (capture := run.capture):
            return not words
        name = Path(capture.request.probe.name)
        return (
            (not probe or probe in (name.name, name.stem))
            and arm in (None, capture.arm)
            and guest in (None, capture.request.guest)
            and (
                not output or any(digest["sha256"].startswith(output) for digest in capture.outputs.values())
            )
            and (not faulty or bool(run.faults))
        )

    candidates = (
        _open(folder, name)
        for name, folder in sorted(_named(store), key=lambda pair: pair[0], reverse=True)
        if name >= earliest and _mentions(folder, words)
    )
    return list(islice(filter(wanted, candidates), limit))


def _named(store: Store) -> Iterator[tuple[str, Path]]:
    """Yield each folder with a name that sorts by time, which for a renamed capture is the id in its manifest."""
    for folder in store.folders():
        if _STAMPED.match(folder.name):
            yield folder.name, folder
        elif is_capture(folder):
            capture = _open(folder, "").capture
            yield capture.request.id if capture else "", folder


def _mentions(folder: Path, words: list[bytes]) -> bool:
    """Return whether the manifest has all these words. That rules most captures out for a tenth of the cost of opening."""
    if not words:
        return True
    try:
        with open(f"{folder}{os.sep}{MANIFEST}", "rb", buffering=0) as file:  # noqa: PTH123
            content = file.read()
    except OSError:
        return False
    return all(word in content for word in words)


def _open(folder: Path, name: str) -> StoredRun:
    """Return the run in a folder. Its time is read from the start of `name`."""
    try:
        time = datetime.strptime(name[:15], _STAMP).replace(tzinfo=UTC)
    except ValueError:
        time = None
    try:
        capture = open_capture(folder)
    except UsageError:
        fault = "incomplete" if (folder / INCOMPLETE).exists() else "damaged"
        return StoredRun(folder, time, None, (fault,))
    return StoredRun(folder, time, capture, tuple(faults(capture)))
