"""Cleans up after a runner that is killed."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from twinrun.runner import aside, lock
from twinrun.runner.linux import tree

assert sys.platform == "linux"


def supervise(home: Path, work: Callable[[], int]) -> int:
    """Does `work` in a child, in a session of its own so that no one signal ends both."""
    tree.adopt_orphans()
    worker = os.fork()
    if worker == 0:
        os.setsid()
        tree.adopt_orphans()
        return work()
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    tree.kill_descendants()
    if status != 0 and (held := lock.try_lock(home / "lock")):
        with held:
            # The journal is ours only if our worker was the last to hold the guest.
            aside.put_back(home, late=(home / "lock").read_text() != str(worker))
    return abs(status)
