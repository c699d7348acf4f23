"""Chooses between the runner's parts for Linux and those for Windows, which have the same names."""

import sys

if sys.platform == "win32":
    from twinrun.runner.windows import libraries
    from twinrun.runner.windows.follow import ProcessFollower
    from twinrun.runner.windows.process import Process, account, fix_addresses

    # Looking at a file opens it, which can refuse a rename onto it, so look less often.
    POLL = 0.05
else:
    from twinrun.runner.linux import libraries
    from twinrun.runner.linux.follow import ProcessFollower
    from twinrun.runner.linux.process import Process, account, fix_addresses

    POLL = 0.005

__all__ = ["POLL", "Process", "ProcessFollower", "account", "fix_addresses", "libraries"]
