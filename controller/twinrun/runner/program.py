"""Finds and starts a workload's program, alike in every arm."""

import os
import shutil
import sys
import time
from pathlib import Path

from twinrun.runner.files.workspace import Workspace
from twinrun.runner.hooks.hooking import Hooking
from twinrun.runner.job import STREAMS, RefusedError, Workload
from twinrun.runner.steps.drive import Drive
from twinrun.runner.system import Follower, Process, fix_addresses

_PER_CONNECTION = ("SSH_", "XDG_SESSION_", "TWINRUN_", "OLDPWD")
_OF_THE_USERS_TERMINAL = ("COLUMNS", "LINES", "COLORTERM", "TERMCAP")
_ATTACH_WITHOUT_STEPS = 60
"""Seconds, for `doctor`, which starts the program and runs no step."""
_WATCH = "TWINRUN_CRASH_WATCH"
"""A probe sets this to `off` in `env` for a program that will not run under a debugger."""
_FOLLOW = "TWINRUN_FOLLOW"
"""A probe sets this to `off` in `env` for a launcher that will not run while it is followed."""


class Program:
    def __init__(self, workload: Workload, workspace: Workspace) -> None:
        self.workload, self.workspace = workload, workspace
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_PER_CONNECTION)}
        self.env["PWD"] = str(workspace.root)
        if workspace.user:
            self.env["HOME"] = self.env["PWD"]
        if workload.get("terminal"):
            for name in _OF_THE_USERS_TERMINAL:
                self.env.pop(name, None)
            self.env["TERM"] = "xterm"
        fold = str.upper if sys.platform == "win32" else str
        self.env |= {fold(name): value for name, value in workload["env"].items()}

    def executable(self) -> Path:
        name = self.workload["command"][0]
        here = self.workspace.root / Path(name).expanduser()
        search = None if Path(name).name != name else shutil.which(name, path=self.env.get("PATH"))
        found = search or shutil.which(here) or shutil.which(f"{here}.exe")
        if not found:
            raise RefusedError(
                f"The program {name!r} is not on the guest's PATH, nor an executable file in the working directory.",
                "Install it there, give its whole path, or list it under `inputs`.",
            )
        return Path(found).absolute()

    def follower(self, hooking: Hooking | None) -> Follower:
        unable = f"{_FOLLOW} is off" if self.env.get(_FOLLOW) == "off" else None
        return Follower(hooking, self.workload["attach"], unable)

    def start(self, executable: Path, streams: dict[str, Path], follower: Follower) -> Process:
        fix_addresses(self.workload["fixed_addresses"])
        on_terminal = self._streams_on_terminal()
        with streams["stdout"].open("wb") as stdout, streams["stderr"].open("wb") as stderr:
            try:
                return Process(
                    self.workload["command"],
                    str(self.workspace.root),
                    self.env,
                    stdout,
                    stderr,
                    follower.holds_first,
                    executable=str(executable),
                    user=self.workspace.user,
                    on_terminal=on_terminal,
                    before_exec=follower.before_exec,
                )
            except OSError as error:
                raise RefusedError(
                    f"The guest cannot start {executable.name}: {error.strerror}.",
                    "Check that it is built for the guest, and that it runs there by hand.",
                ) from None

    def _streams_on_terminal(self) -> tuple[str, ...]:
        if not self.workload.get("terminal"):
            return ()
        # Standard error that is to be compared must stay apart.
        return ("stdout",) if "stderr" in self.workload["outputs"] else STREAMS

    def follow_launcher(self, drive: Drive, follower: Follower, name: str) -> None:
        """Make the process of that name, once the launcher has started it, the one that is driven."""
        steps = self.workload["steps"]
        seconds = steps[0]["attach_timeout"] if steps else _ATTACH_WITHOUT_STEPS
        drive.deadline = time.monotonic() + seconds
        state = f"no process named {name} was seen to start in {seconds:g} s"
        if follower.strangers():
            state += "; one was running already, so close it first"
        drive.process.adopt(drive.until(follower.launched, lambda: state, alive=False))

    def watch_for_crash(self, process: Process, dump: Path) -> None:
        if sys.platform == "win32" and self.env.get(_WATCH) != "off":
            process.watch_for_crash(dump)
