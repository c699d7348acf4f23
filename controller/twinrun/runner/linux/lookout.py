"""Watches a launcher in the bare arm until it starts a certain program, however briefly that then runs.

The launcher is traced, and everything is let go before the program's first instruction, so the program is bare.
"""

import sys
import time
from contextlib import suppress

# ruff: noqa: E402
assert sys.platform == "linux"

from twinrun.runner.linux import proc, trace
from twinrun.runner.linux.trace import Tracee


def look_for(name: str, launcher: Tracee) -> int | None:
    """Return the process that comes to run the program of this name, or None if all have ended without one.

    Call it on the thread that traces the stopped launcher. Linux lets the other processes go when that thread ends.
    """
    launcher.set_options(trace.REPORT_CHILDREN | trace.REPORT_EXEC)
    launcher.resume()
    while True:
        try:
            thread, stop = trace.next_change()
        except ChildProcessError:
            return None
        with suppress(ProcessLookupError, ChildProcessError):  # It has been killed meanwhile.
            if stop is None and thread == launcher.thread:
                time.sleep(0.001)  # It is the runner's own child, whose status the runner is about to take.
            elif stop is None:
                trace.hand_over(thread)
            elif stop.event == trace.EVENT_EXEC and proc.is_named(thread, name):
                Tracee(thread).detach()
                return thread
            elif stop.is_suspension:
                Tracee(thread).stay_suspended()
            else:
                Tracee(thread).resume(stop.pending)
