"""Finds the libraries that a program uses. runner/windows/libraries.py is its counterpart."""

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
from twinrun.runner.linux import elf, proc
from twinrun.runner.linux.process import Process

_SYSTEM_FOLDERS = re.compile(r"(/usr)?/(lib(32|64|x32|exec)?|s?bin)/")
_LISTED = re.compile(rb"^\t(?:.* => )?(.*/.*) \(0x[0-9a-f]+\)$", re.MULTILINE)
_LISTING_SECONDS = 10


def is_the_systems(path: Path) -> bool:
    return bool(_SYSTEM_FOLDERS.match(str(path)))


def loaded(process: Process, *, children: bool) -> set[str]:
    """Return the files whose code the program, and perhaps its children, have in memory now."""
    found: set[str] = set()
    pids = process.pids() if children else [process.pid]
    for pid in pids:
        with contextlib.suppress(OSError):  # The process has just ended.
            found.update(mapped.path for mapped in proc.mapped_files(pid) if "x" in mapped.access)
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
        loader = elf.loader_of(executable)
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
