"""Has a program that is about to be stopped write out what it still buffers for its standard streams.

Frida attaches only now, when the program has done its work, so until then a bare run is still bare.
"""

import sys
import threading
import time
from pathlib import Path

import frida

from twinrun.runner.frida_calls import FRIDA_ERRORS, attach, let_go
from twinrun.runner.job import RunFailedError
from twinrun.runner.steps.drive import Drive

if sys.platform == "win32":
    from twinrun.runner.windows.api import image
else:
    from twinrun.runner.linux.proc import image
    from twinrun.runner.linux.static_stdio import buffered_bytes, buffering_runtime, flush_obstacle

_SCRIPT = Path(__file__).with_name("flush.js")
_LEAST_SECONDS = 10.0
"""Attaching is twinrun's own work, so it gets this long even when the step's time is nearly up."""


def flush_streams(drive: Drive) -> bool:
    """Flush every process of the run, since any of them may print, or feed one that does.

    Return whether they all use a runtime that can be flushed from outside.
    """
    workload = drive.job["workload"]
    reached = True
    for pid in drive.process.pids():
        try:
            name = Path(image(pid)).name
        except OSError:  # It has just ended.
            continue
        if name.lower() == "conhost.exe":
            continue
        if sys.platform == "linux" and (obstacle := flush_obstacle(pid)):
            reached = False
            if "stdout" not in workload["outputs"]:
                continue
            if held := buffered_bytes(pid, 1):
                raise RunFailedError(f"{name} {obstacle}, and still buffers {held} bytes")
            if not workload.get("terminal") and (runtime := buffering_runtime(pid)):
                raise RunFailedError(f"{name} {obstacle}, so the buffers of {runtime} cannot be flushed")
        elif not _flush_in_time(drive, pid, name):
            reached = False
    return reached


def _flush_in_time(drive: Drive, pid: int, name: str) -> bool:
    """Flush one process, and return whether its runtime allows that. Raise if it does not answer."""
    # Nothing may wait on the process meanwhile: on Linux that would take the stops that Frida's tracing needs.
    cancellable = frida.Cancellable()  # type: ignore[no-untyped-call]
    watchdog = threading.Timer(max(drive.deadline - time.monotonic(), _LEAST_SECONDS), cancellable.cancel)
    watchdog.start()
    try:
        with cancellable:
            return _flush(pid)
    except FRIDA_ERRORS as error:
        if pid in drive.process.pids():
            cause = "it did not answer" if watchdog.finished.is_set() else str(error)
            raise RunFailedError(f"{name} could not be made to write out its buffers ({cause})") from None
        return True  # It has exited, and so written everything.
    finally:
        watchdog.cancel()


def _flush(pid: int) -> bool:
    session = attach(pid)
    script = session.create_script(_SCRIPT.read_text("utf-8"))
    script.load()
    reached = bool(script.exports_sync.flush())
    # The session ends with the process. After a detach, Frida would trace it again at a moment of its own.
    script.unload()
    let_go(script)
    return reached
