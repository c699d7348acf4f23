"""Moves, copies and deletes without following a link, and outlasts a virus scanner that holds a file."""

import contextlib
import errno
import filecmp
import hashlib
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

Kind = Literal["file", "folder", "link", "special"]
"""A junction is a link. Devices, pipes and sockets are special."""

_JUNCTION = 0xA0000003
_HELD = (5, 32, 145)
"""What Windows answers while another process has a file open: denied, in use, and folder not empty."""
_PATIENCE = 10.0


def kind(path: Path) -> Kind | None:
    """Return what is at the path itself, or None if nothing is."""
    try:
        status = path.lstat()
    except OSError as error:
        # Windows answers EINVAL to a name that no file can have, such as a glob.
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EINVAL):
            return None
        raise
    if stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION:
        return "link"
    if stat.S_ISDIR(status.st_mode):
        return "folder"
    return "file" if stat.S_ISREG(status.st_mode) else "special"


def is_real_folder(path: Path) -> bool:
    """Return whether the path leads to a folder without passing through any link."""
    return all(kind(step) == "folder" for step in [*reversed(path.parents), path])


def target(link: Path) -> str:
    """Return a link's text, exactly as it is stored."""
    return os.readlink(link)  # noqa: PTH115


def patiently(change: Callable[[], object]) -> None:
    """Make a change, trying again for some seconds while Windows says that the file is held."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            change()
        except OSError as error:
            if getattr(error, "winerror", None) not in _HELD or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
        else:
            return


def rename(source: Path, destination: Path) -> None:
    """Rename within one file system. A file at the destination is replaced."""
    patiently(lambda: source.replace(destination))


def unlink(path: Path) -> None:
    """Delete a file or a link, if it is there."""
    if sys.platform == "win32" and kind(path) == "file" and not os.access(path, os.W_OK):
        path.chmod(stat.S_IWRITE)
    patiently(lambda: path.unlink(missing_ok=True))


def open_up(folder: Path) -> None:
    """Let the owner list and change a folder that a program has closed."""
    if sys.platform != "win32" and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        with contextlib.suppress(PermissionError):
            folder.chmod(stat.S_IMODE(folder.lstat().st_mode) | stat.S_IRWXU)


def walk(top: Path) -> Iterator[Path]:
    """Yield `top` and all that is below it, each folder before its contents. Closed folders are opened."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        if kind(path) is not None:
            yield path
        if kind(path) == "folder":
            open_up(path)
            waiting += path.iterdir()


def remove_tree(top: Path) -> None:
    """Delete whatever is at the path. What a link leads to is left alone."""
    for path in reversed(list(walk(top))):
        if kind(path) != "folder":
            unlink(path)
            continue
        if sys.platform == "win32":
            path.chmod(stat.S_IWRITE)
        patiently(path.rmdir)


def sync(path: Path) -> None:
    """Wait until a file's contents, or a folder's list of names, would outlast a power cut."""
    if sys.platform == "win32" and kind(path) != "file":
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some file systems cannot be asked.
            raise
    finally:
        os.close(descriptor)


def is_junction(path: Path) -> bool:
    return getattr(path.lstat(), "st_reparse_tag", 0) == _JUNCTION


def make_link(path: Path, text: str, *, junction: bool) -> None:
    if sys.platform == "win32" and junction:
        import _winapi

        _winapi.CreateJunction(text.removeprefix("\\\\?\\"), str(path))
    else:
        path.symlink_to(text)


def give(path: Path, owner: int, group: int) -> None:
    """Change the owner of the path itself, where the runner may."""
    if sys.platform != "win32":
        with contextlib.suppress(PermissionError):
            os.chown(path, owner, group, follow_symlinks=False)


def draft_of(path: Path) -> Path:
    """Return where a copy for this path lies until it is whole. A kill can leave one there."""
    return path.with_name(f".twinrun-draft-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}")


def copy(source: Path, destination: Path, *, only_copy: bool = False) -> None:
    """Copy a file or a link with its owner, mode and times. The copy appears whole or not at all.

    What is to become the `only_copy` is first flushed to the disk and compared with its source.
    """
    draft, status = draft_of(destination), source.lstat()
    unlink(draft)
    try:
        if kind(source) == "link":
            make_link(draft, target(source), junction=is_junction(source))
            give(draft, status.st_uid, status.st_gid)
        else:
            shutil.copyfile(source, draft)
            if only_copy:
                sync(draft)
                filecmp.clear_cache()
                if not filecmp.cmp(source, draft, shallow=False):
                    raise OSError(errno.EIO, "The copy differs from the file", str(source))
            give(draft, status.st_uid, status.st_gid)
            with contextlib.suppress(PermissionError):  # Some file systems have no modes.
                shutil.copystat(source, draft)
        rename(draft, destination)
    except OSError:
        unlink(draft)
        raise


def move(source: Path, destination: Path) -> None:
    """Move a file or a link, also to another file system. At every moment one of the two is whole."""
    try:
        rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy(source, destination, only_copy=True)
        sync(destination.parent)
        try:
            unlink(source)
        except OSError:
            unlink(destination)  # A move that fails must leave nothing that could be taken for its result.
            raise
