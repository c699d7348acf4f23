"""Finds and ends the processes below this one. As their subreaper it keeps even those that left their parent."""

import contextlib
import ctypes
import os
import signal
import sys
import time
from collections import defaultdict

from twinrun.runner.linux.proc import image

assert sys.platform == "linux"

libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
PR_SET_PTRACER = 0x59616D61


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent ends."""
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def belong_to_parent() -> None:
    """Tie a new child to the runner. This runs in the child.

    It then dies with the runner, and Frida's helper may attach to it even where Yama allows only ancestors.
    """
    libc.prctl(PR_SET_PTRACER, os.getppid(), 0, 0, 0)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def _children() -> dict[int, list[int]]:
    """Return the children of every process. They are found by their parents, since not every kernel lists them."""
    found = defaultdict(list)
    # This runs often and for every process of the machine, so it makes no Path objects.
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:  # noqa: PTH123
            # The line starts with `pid (name) state parent`, and the name may have any character in it.
            after_name = file.read(512).rpartition(b")")[2].split()
            found[int(after_name[1])].append(int(name))
    return found


def descendants() -> list[int]:
    """Return the processes below this one, without the helper that Frida keeps for the other word size."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:  # There is no child at all, so /proc need not be read.
        return []
    children = _children()
    found = [pid for pid in children[os.getpid()] if "frida-helper" not in image(pid)]
    for pid in found:  # The list grows as it is read, by one generation after another.
        found += children[pid]
    return found


def kill_descendants() -> None:
    """Kill and reap them all, again and again, since one may fork meanwhile."""
    deadline = time.monotonic() + 30
    while (pids := descendants()) and time.monotonic() < deadline:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)
        for pid in pids:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
