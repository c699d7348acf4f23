"""The parts of the runner that differ between systems."""

import sys

if sys.platform == "win32":
    from twinrun.runner.windows.process import Process, account
else:
    from twinrun.runner.linux.process import Process, account

__all__ = ["Process", "account"]
