"""Ends a process that was started on this machine in a session of its own."""

import contextlib
import os
import signal
import subprocess
import sys


def end_with_children(process: "subprocess.Popen[bytes]") -> None:
    """Kill a process and those that it started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
        process.kill()
    else:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
