"""Which libraries a program uses. runner/windows/libraries.py is its counterpart."""

import contextlib
import os
import re
import struct
import subprocess
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

# ruff: noqa: E402
assert sys.platform == "linux"

from twinrun.runner import digests
from twinrun.runner.linux.process import Process

_SYSTEM_FOLDERS = re.compile(r"(/usr)?/(lib(32|64|x32|exec)?|s?bin)/")
_MAPPED_CODE = re.compile(rb"^\S+ ..x. \S+ \S+ \S+ +(/.*)$", re.MULTILINE)
_LISTED = re.compile(rb"^\t(?:.* => )?(.*/.*) \(0x[0-9a-f]+\)$", re.MULTILINE)
_PT_INTERP = 3
_LISTING_SECONDS = 10


def is_the_systems(path: Path) -> bool:
    return bool(_SYSTEM_FOLDERS.match(str(path)))


def loaded(process: Process, *, children: bool) -> set[str]:
    """Return the files whose code the program, and perhaps its children, have in memory now."""
    found: set[str] = set()
    for pid in process.pids() if children else [process.pid]:
        with contextlib.suppress(OSError):  # The process has just ended.
            found.update(map(os.fsdecode, _MAPPED_CODE.findall(Path(f"/proc/{pid}/maps").read_bytes())))
    return found


def linked(executable: Path, folder: Path, env: Mapping[str, str], user: str | None) -> frozenset[str]:
    """Return the libraries that the program's dynamic loader gives it when it starts in that folder."""
    settings = tuple((name, value) for name, value in env.items() if name.startswith("LD_"))
    return _ask_loader(executable.resolve(), digests.current(executable), folder, settings, user)


@lru_cache(16)
def _ask_loader(
    executable: Path, _build: str | None, folder: Path, env: tuple[tuple[str, str], ...], user: str | None
) -> frozenset[str]:
    """Have the loader list the libraries, as `ldd` does. It is asked only once for each build."""
    try:
        loader = _loader_of(executable)
        if not Path(loader).name.startswith("ld-"):
            return frozenset()
        listing = subprocess.run(
            [loader, "--list", executable],
            cwd=folder,
            env=dict(env),
            user=user,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LISTING_SECONDS,
            check=False,
        ).stdout
    except (OSError, ValueError, struct.error, subprocess.TimeoutExpired):
        return frozenset()
    return frozenset(str((folder / os.fsdecode(path)).resolve()) for path in _LISTED.findall(listing))


def _loader_of(executable: Path) -> str:
    """Return the dynamic loader that an ELF file names, or "" for a script or a static program."""
    with executable.open("rb") as file:
        header = file.read(64)
        if header.startswith(b"\x7fELF\x02"):
            table_layout, entry_layout = "<32xQ14xHH", "<I4xQ16xQ"
        elif header.startswith(b"\x7fELF\x01"):
            table_layout, entry_layout = "<28xI10xHH", "<II8xI"
        else:
            return ""
        table, entry_size, entries = struct.unpack_from(table_layout, header)
        for number in range(entries):
            file.seek(table + number * entry_size)
            kind, offset, size = struct.unpack_from(entry_layout, file.read(entry_size))
            if kind == _PT_INTERP:
                file.seek(offset)
                return os.fsdecode(file.read(min(size, 4096)).rstrip(b"\0"))
    return ""
