"""Reads what /proc says about one process."""

import os
import re
from pathlib import Path
from typing import NamedTuple

_MAPPED_FILE = re.compile(rb"^(\w+)-(\w+) (\S+) \S+ \S+ \S+ +(/.*)$", re.MULTILINE)


class MappedFile(NamedTuple):
    """A part of a process's memory that comes from a file."""

    start: int
    end: int
    access: str
    """The permissions, such as `r-xp`."""
    path: str


def mapped_files(pid: int) -> list[MappedFile]:
    """Return the files in a process's memory, in the order of their addresses. Raise OSError if it is gone."""
    listing = Path(f"/proc/{pid}/maps").read_bytes()
    return [
        MappedFile(int(start, 16), int(end, 16), access.decode(), os.fsdecode(path))
        for start, end, access, path in _MAPPED_FILE.findall(listing)
    ]


def maps_for_writing(pid: int, path: Path) -> bool:
    """Return whether the process can write to the file through memory, which it still can after closing it."""
    try:
        files = mapped_files(pid)
    except OSError:
        return False
    name = str(path.resolve())
    return any(mapped.path == name and mapped.access in ("rw-s", "-w-s", "rwxs") for mapped in files)


def executable(pid: int) -> Path:
    """Return the link through which a process's executable can be read, even if its file has been deleted."""
    return Path(f"/proc/{pid}/exe")


def image(pid: int) -> str:
    """Return the path of a process's executable, or "" if the process has ended."""
    try:
        return str(executable(pid).readlink())
    except OSError:
        return ""


def is_named(pid: int, name: str) -> bool:
    """Return whether a process's executable has this file name, in any case."""
    return Path(image(pid)).name.lower() == name.lower()


def process_of(thread: int) -> int:
    return _status(thread, b"Tgid:")


def parent_of(pid: int) -> int:
    """Return a process's parent, or 0 if the process is gone."""
    try:
        return _status(pid, b"PPid:")
    except OSError:
        return 0


def _status(thread: int, key: bytes) -> int:
    lines = Path(f"/proc/{thread}/status").read_bytes().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key))
