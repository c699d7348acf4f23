"""The scheduled task that gets from sshd's session 0 to the desktop of the logged-on user."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.windows.task_result import failure_in

NAME = "twinrun"

# Given as XML because schtasks' /TR takes 262 characters at most, and its defaults are wrong for a game:
# no start on battery, a stop after 72 hours, one instance, and a priority below normal.
# With no UserId the task belongs to whoever registers it.
DEFINITION = """<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Principals>
    <Principal id="Author">
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>Parallel</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>4</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec>
      <Command>{command}</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


def register(argv: list[str], scratch: Path) -> None:
    """Create or replace the task. It has no trigger, so only `run` starts it."""
    definition = scratch / "task.xml"
    text = DEFINITION.format(command=escape(argv[0]), arguments=escape(subprocess.list2cmdline(argv[1:])))
    definition.write_text(text, encoding="utf-16")
    try:
        _schtasks("/Create", "/TN", NAME, "/XML", str(definition), "/F")
    except OSError as error:
        raise OSError(
            f"{error} If this user may not register tasks, or another user owns the task `{NAME}`, "
            "log in as an administrator."
        ) from None


def run() -> None:
    _schtasks("/Run", "/TN", NAME)


def failure() -> str | None:
    """Return why the task did not start, if the scheduler says."""
    try:
        return failure_in(_schtasks("/Query", "/TN", NAME, "/V", "/FO", "CSV"))
    except OSError:
        return None


def remove() -> None:
    """Delete the task, if there is one."""
    try:
        _schtasks("/Delete", "/TN", NAME, "/F")
    except OSError:
        with suppress(OSError):
            _schtasks("/Query", "/TN", NAME)
            raise RuntimeError(f"the scheduled task {NAME} cannot be deleted") from None


def _schtasks(*arguments: str) -> str:
    done = subprocess.run(
        ["schtasks", *arguments], stdin=subprocess.DEVNULL, capture_output=True, encoding="oem", timeout=120
    )
    if done.returncode:
        raise OSError(f"schtasks {arguments[0]} failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout
