"""The processes below this one. As their subreaper we keep even those that left their parent and session."""

import contextlib
import ctypes
import os
import signal
import sys
import time
from collections import defaultdict
from pathlib import Path

assert sys.platform == "linux"

libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
PR_SET_PTRACER = 0x59616D61


def adopt_orphans() -> None:
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def belong_to_parent() -> None:
    """Dies with it, and lets Frida's helper, which is its child too, attach where Yama allows only ancestors."""
    libc.prctl(PR_SET_PTRACER, os.getppid(), 0, 0, 0)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def _children() -> dict[int, list[int]]:
    """By parent. Not every kernel has /proc/PID/task/TID/children."""
    found = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:  # noqa: PTH123
            found[int(file.read(512).rpartition(b")")[2].split()[1])].append(int(name))
    return found


def _status(thread: int, key: bytes) -> int:
    lines = Path(f"/proc/{thread}/status").read_bytes().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key))


def process_of(thread: int) -> int:
    return _status(thread, b"Tgid:")


def parent_of(pid: int) -> int:
    """Return 0 if the process is gone."""
    try:
        return _status(pid, b"PPid:")
    except OSError:
        return 0


def image(pid: int) -> str:
    try:
        return str(Path(f"/proc/{pid}/exe").readlink())
    except OSError:
        return ""


def maps_for_writing(pid: int, path: Path) -> bool:
    """Return whether the process can write to the file through memory, which it still can after closing it."""
    try:
        lines = Path(f"/proc/{pid}/maps").read_bytes().splitlines()
    except OSError:
        return False
    name = os.fsencode(path.resolve())
    # The columns are the addresses, the permissions, the offset, the device, the inode and the file's name.
    mappings = (line.split(maxsplit=5) for line in lines if line.endswith(name))
    return any(columns[1] in (b"rw-s", b"-w-s", b"rwxs") and columns[5] == name for columns in mappings)


def descendants() -> list[int]:
    """Without the helper that Frida keeps for programs of the other word size."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    children = _children()
    found = [pid for pid in children[os.getpid()] if "frida-helper" not in image(pid)]
    for pid in found:
        found += children[pid]
    return found


def kill_descendants() -> None:
    deadline = time.monotonic() + 30
    while (pids := descendants()) and time.monotonic() < deadline:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)
        for pid in pids:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
