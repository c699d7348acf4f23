"""Decides which of a run's programs is the target: the one that the probe's addresses and patterns describe.

They mean nothing in any other, and a hook at such an address would corrupt it.
"""

import sys
from contextlib import suppress
from pathlib import Path

from twinrun.runner.job import Workload

_SHELLS = {
    "sh",
    "ash",
    "bash",
    "busybox",
    "dash",
    "ksh",
    "zsh",
    "env",
    "cmd.exe",
    "powershell.exe",
    "pwsh.exe",
}


def find_target(workload: Workload, root: Path, first: Path, *, hookable: bool) -> Path | None:
    """Return the target's file, given the program that is hooked first. Return None if the probe does not say."""
    if workload["attach"]:
        return first
    if workload["binary"] and _is_program(binary := root / workload["binary"]):
        return binary
    if hookable and first.name.lower() not in _SHELLS:
        return first
    inputs = [root / file["path"] for file in workload["inputs"]]
    others = [path for path in inputs if _is_program(path) and not is_same_file(path, first)]
    return others[0] if len(others) == 1 else None


def is_same_file(one: Path | None, other: Path) -> bool:
    with suppress(OSError):
        return one is not None and (one == other or one.samefile(other))
    return False


def _is_program(path: Path) -> bool:
    """Return whether this is a native program, and not a library, a script or data."""
    if sys.platform == "win32":
        return path.suffix.lower() == ".exe"
    with suppress(OSError), path.open("rb") as file:
        return ".so" not in path.suffixes and file.read(4) == b"\x7fELF"
    return False
