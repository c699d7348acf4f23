"""Writes the file that a command was asked for, without costing the user another.

To know its own output again, twinrun keeps a receipt for each path: which command wrote there, and the SHA-256 of what
it wrote. The files themselves carry no mark, since a mark would survive the user's edits.
"""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from twinrun import folders
from twinrun.captures.capture import refuse_inside_capture
from twinrun.errors import UsageError
from twinrun.runner import durable
from twinrun.runner.digests import digest

STANDARD_OUTPUT = Path("-")
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


@contextlib.contextmanager
def output_file(
    path: Path, command: str | None, *, force: bool = False, make_folders: bool = False
) -> Iterator[BinaryIO]:
    """Open `path` for a command's output. The file appears only once it is whole.

    Without `force`, an existing file is replaced only if nothing is lost: it is empty, it already has the new content,
    or `command` wrote it and it has not changed since. Give None as the command for an output that could not be made
    again. Nothing is written inside a capture, even with `force`.
    """
    if path == STANDARD_OUTPUT:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        if _is_stream(path):
            with path.open("ab") as stream:
                yield stream
            return
        refuse_inside_capture(path)
        target = Path(os.path.realpath(path))
        if make_folders:
            target.parent.mkdir(parents=True, exist_ok=True)
        with durable.Draft(target) as draft:
            yield draft.file
            draft.file.flush()
            sha256 = digest(draft.path)["sha256"]
            if not force and _holds_other_work(target, command, sha256):
                raise in_the_way(path)
            draft.publish()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}.", "Name a file in a folder of yours."
        ) from None
    if command:
        _keep_receipt(target, command, sha256)


def write_output(
    path: Path, content: bytes, command: str | None, *, force: bool = False, make_folders: bool = False
) -> None:
    """Write a command's output in one piece, by the rules of `output_file`."""
    with output_file(path, command, force=force, make_folders=make_folders) as file:
        file.write(content)


def in_the_way(path: Path) -> UsageError:
    """Return the error for a file that a command will not replace unasked."""
    return UsageError(
        f"{path} exists, and may hold your own work.", "Name another file, or replace it with --force."
    )


def _is_stream(path: Path) -> bool:
    """Return whether this is a device, a pipe or an open descriptor, which can be written to but not replaced."""
    return path.as_posix().startswith(_DESCRIPTORS) or (path.exists() and not path.is_file())


def _holds_other_work(target: Path, command: str | None, new_sha256: str) -> bool:
    """Return whether replacing the file could lose anything but an earlier output of this command."""
    if not target.exists():
        return False
    present = digest(target)
    if present["size"] == 0 or present["sha256"] == new_sha256:
        return False
    try:
        return _receipt_path(target).read_bytes() != f"{command} {present['sha256']}".encode()
    except OSError:
        return True


def _keep_receipt(target: Path, command: str, sha256: str) -> None:
    # The output is already in place. Without its receipt, the worst that follows is a request for --force.
    with contextlib.suppress(OSError):
        receipt = _receipt_path(target)
        receipt.parent.mkdir(exist_ok=True)
        durable.write_bytes(receipt, f"{command} {sha256}".encode())


def _receipt_path(target: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.normcase(target))).hexdigest()
    return folders.state() / "receipts" / name
