"""The folder of captures. A capture's name ends with its fingerprint, so the folder is its own index."""

import contextlib
import errno
import hashlib
import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from twinrun import __version__
from twinrun.captures.capture import (
    FORMAT,
    INCOMPLETE,
    MANIFEST,
    SEAL,
    Capture,
    open_capture,
    refuse_inside_capture,
)
from twinrun.captures.concealed import MARK, StoreKey, set_digests_aside, with_digests_back
from twinrun.captures.request import Request
from twinrun.errors import TwinrunError, UsageError
from twinrun.runner import disk, durable
from twinrun.runner.job import PRIVATE
from twinrun.runner.record import RunRecord
from twinrun.wording import capture_name

DEFAULT: Path = Path("captures")
FINDING_SEAL = "sha256"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LEAST_ROOM = 1 << 20
_NAMED = re.compile(rf"\d{{8}}-\d{{6}}\.\d{{3}}-.*-([0-9a-f]{{{MARK}}})")
"""The name that a finished capture gets. Its last part is the start of its fingerprint."""


class StoreError(TwinrunError):
    """The store's disk failed, which is no fault of the guest, the program or the probe."""

    exit_status = 3

    @classmethod
    def at(cls, path: Path, error: OSError) -> "StoreError":
        return cls(f"Cannot write {path}: {error.strerror}.", "Make room there, and run again.")


def unwritable(root: Path, error: OSError) -> TwinrunError:
    """Return the error for a store in which nothing can be begun: a full one, or one that was badly chosen."""
    if error.errno in _NO_ROOM:
        return StoreError.at(root, error)
    return UsageError(
        f"Cannot write a capture in {root}: {error.strerror}.",
        "Make room, or choose another with --captures.",
    )


def new_id(label: str) -> str:
    """Return a new name that sorts by time, and is safe as a file's name on any system."""
    now = time.time()
    stamp = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}.{int(now % 1 * 1000):03}"
    safe_label = re.sub(r"[^A-Za-z0-9_]+", "-", label)[-40:]
    return f"{stamp}-{safe_label}-{os.urandom(2).hex()}"


def is_capture(folder: Path) -> bool:
    """Return whether a folder is a capture, finished or not."""
    return (folder / MANIFEST).exists() or (folder / INCOMPLETE).exists()


def finding_digest(finding: dict[str, Any]) -> str:
    """Return the digest by which a finding is known to be as twinrun stored it."""
    content = {key: value for key, value in finding.items() if key != FINDING_SEAL}
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()


class Store:
    """A folder that holds captures, and the findings that were made from them."""

    def __init__(self, root: Path | str = DEFAULT) -> None:
        self.root = Path(root)

    def begin(self, name: str) -> Path:
        """Make the folder for a new capture, marked as incomplete, and return it."""
        refuse_inside_capture(self.root)
        folder = self.root / name
        try:
            folder.mkdir(parents=True)
            (folder / INCOMPLETE).touch()
            # Git must not change the line endings of what is known by its hash.
            (folder / ".gitattributes").write_bytes(b"* -text\n")
            (folder / ".gitignore").write_text(f"/{PRIVATE}/\n")
        except OSError as error:
            raise unwritable(self.root, error) from None
        return folder

    def require_room(self) -> None:
        """Raise StoreError if the store is full. It tries a write, because free space says nothing of a quota."""
        try:
            with tempfile.TemporaryFile(dir=self.root) as file:
                file.write(os.urandom(_LEAST_ROOM))
                file.flush()
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise StoreError.at(self.root, error) from None

    def key(self) -> StoreKey:
        """Return the key for the digests of runs that have a withheld value. The first such run makes it."""
        refuse_inside_capture(self.root)
        try:
            return StoreKey.find_or_make(self.root)
        except OSError as error:
            raise unwritable(self.root, error) from None

    def seal(self, folder: Path, request: Request, record: RunRecord, key: StoreKey | None = None) -> Capture:
        """Finish a capture. With a `key`, it publishes no digest from which a withheld value could be guessed."""
        identity = json.dumps([request.setup, record.files_before], sort_keys=True)
        fingerprint = hashlib.sha256(identity.encode()).hexdigest()
        manifest: dict[str, Any] = {
            "format": FORMAT,
            "twinrun": __version__,
            "fingerprint": key.conceal(fingerprint) if key else fingerprint,
            **msgspec.to_builtins(request),
            "run": record.as_json(),
        }
        published = set_digests_aside(manifest, folder, key) if key else manifest
        content = json.dumps(published).encode()
        (folder / MANIFEST).write_bytes(content)
        (folder / SEAL).write_bytes(f"{hashlib.sha256(content).hexdigest()}  {MANIFEST}\n".encode())
        with contextlib.suppress(OSError):
            (folder / PRIVATE).rmdir()
        disk.unlink(folder / INCOMPLETE)
        sealed = folder.with_name(f"{folder.name}-{manifest['fingerprint'][:MARK]}")
        disk.rename(folder, sealed)
        return Capture(sealed, with_digests_back(published, sealed))

    def keep_finding(self, kind: str, label: str, finding: dict[str, Any]) -> Path:
        """Store the JSON of a check, a hunt or a sweep beside its captures, for `report`."""
        path = self.root / f"{new_id(label)}.{kind}.json"
        content = {"format": FORMAT, "kind": kind, **finding}
        content[FINDING_SEAL] = finding_digest(content)
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            durable.write_bytes(path, json.dumps(content, indent=1, default=str).encode())
        except OSError as error:
            raise StoreError.at(path, error) from None
        return path

    def folders(self) -> list[Path]:
        """Return all folders in the order of their names, which puts the oldest capture first."""
        return [self.root / name for name in self._names()]

    def captures(self) -> list[Path]:
        """Return the folders that are captures, finished or not, whatever their names."""
        return [folder for folder in self.folders() if is_capture(folder)]

    def newest(self) -> Capture:
        """Return the newest finished capture that still has the name which twinrun gave it.

        If a check was the last thing to happen, return the capture that it named, since its last run is drawn by lot.
        """
        for folder in reversed(self.folders()):
            if _NAMED.fullmatch(folder.name):
                return open_capture(self._named_by_check_after(folder) or folder)
        raise UsageError(
            f"{self.root} holds no capture.",
            "Name one, name the store with --captures, or take one with `twinrun run`.",
        )

    def _named_by_check_after(self, folder: Path) -> Path | None:
        """Return the capture that the newest check or hunt named, if it ended after the run in this folder began."""
        findings = [path for kind in ("check", "hunt") for path in self.root.glob(f"*.{kind}.json")]
        later = [path for path in findings if path.name > folder.name]
        if not later:
            return None
        try:
            finding = json.loads(max(later).read_bytes())
            named = self.root / capture_name(finding.get("check", finding)["capture"])
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None  # The finding is too old to name one, or is damaged, which `report` will say.
        return named if named.is_dir() else None

    def _names(self) -> list[str]:
        if not self.root.is_dir():
            return []
        with os.scandir(self.root) as entries:
            return sorted(entry.name for entry in entries if entry.is_dir())

    def matching(self, fingerprint: str) -> Iterator[Capture]:
        """Yield the whole captures that have this fingerprint, also those that the user has renamed."""
        key = StoreKey.find(self.root)

        def spellings(digest: str) -> tuple[str, ...]:
            """Return the digest plain and keyed. Format 1 has the plain one even for a run with a withheld value."""
            return (digest, key.conceal(digest)) if key else (digest,)

        for name in self._names():
            named = _NAMED.fullmatch(name)
            if not named or fingerprint[:MARK] in (spelling[:MARK] for spelling in spellings(named[1])):
                with contextlib.suppress(UsageError):
                    capture = open_capture(self.root / name)
                    if fingerprint in spellings(capture.fingerprint):
                        yield capture
