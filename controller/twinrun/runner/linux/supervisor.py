"""Cleans up after a runner that is killed."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from twinrun.runner import lock
from twinrun.runner.files import displaced, put_back
from twinrun.runner.hooks.rings import remove_leftovers
from twinrun.runner.linux import tree

assert sys.platform == "linux"

_PATIENCE = 10.0
"""Seconds to wait for another runner that has meanwhile taken the directory."""


def supervise(home: Path, work: Callable[[], int]) -> int:
    """Do `work` in a child, and clean up when it ends. Return its exit status.

    The child has a session of its own, so that no one signal ends both.
    """
    tree.adopt_orphans()
    worker = os.fork()
    if worker == 0:
        os.setsid()
        tree.adopt_orphans()
        return work()
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    tree.kill_descendants()
    remove_leftovers(worker)
    if status != 0 and (held := lock.try_lock(home / "lock")):
        with held:
            # The journal is ours only if our worker was the last to hold the guest.
            _put_back(home, late=(home / "lock").read_text() != str(worker))
    return abs(status)


def _put_back(home: Path, *, late: bool) -> None:
    """Put the user's files back. What cannot be done now stays in the journal, for the next run."""
    deadline = time.monotonic() + _PATIENCE

    def wait(_: Path) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)

    try:
        put_back.recover(home, wait, late=late)
    except put_back.NotRestoredError as error:
        displaced.tell(home, error.args[0])
    except TimeoutError:
        pass
