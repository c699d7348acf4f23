"""The parts of the runner that differ between systems."""

import sys
from pathlib import Path

if sys.platform == "win32":
    from twinrun.runner.windows.process import Process, account, find, fix_addresses

    # Looking at a file opens it, which can refuse a rename onto it, so look less often.
    POLL = 0.05
else:
    from twinrun.runner.linux.process import Process, account, fix_addresses

    POLL = 0.005

__all__ = ["POLL", "Process", "account", "fix_addresses", "named"]


def named(name: str, launcher: Process | None) -> set[int]:
    """The processes with this name that a launcher may have started.

    On Windows those are all, since a launcher such as Steam has another process start the game.
    """
    if sys.platform == "win32":
        return set(find(name))
    pids = launcher.pids() if launcher else []
    return {pid for pid in pids if launcher and Path(launcher.image(pid)).name.lower() == name.lower()}
