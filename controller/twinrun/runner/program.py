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
from twinrun.runner.system import Process, ProcessFollower, fix_addresses

_PER_CONNECTION = ("SSH_", "XDG_SESSION_", "TWINRUN_", "OLDPWD")
_OF_THE_USERS_TERMINAL = ("COLUMNS", "LINES", "COLORTERM", "TERMCAP")
_ATTACH_WITHOUT_STEPS = 60
"""How many seconds `doctor` waits for a launcher's program. It runs no step that could give the time."""
_WATCH = "TWINRUN_CRASH_WATCH"
"""A probe sets this to `off` in `env` for a program that will not run under a debugger."""
_FOLLOW = "TWINRUN_FOLLOW"
"""A probe sets this to `off` in `env` for a launcher that will not run while it is followed."""


def _environment(workload: Workload, workspace: Workspace) -> dict[str, str]:
    """Return the runner's variables without those that vary between connections, and with the probe's own."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(_PER_CONNECTION)}
    env["PWD"] = str(workspace.root)
    if workspace.user:
        env["HOME"] = env["PWD"]
    if workload.get("terminal"):
        for name in _OF_THE_USERS_TERMINAL:
            env.pop(name, None)
        env["TERM"] = "xterm"
    for name, value in workload["env"].items():
        # Windows ignores the case of a name, and Python gives those that are inherited in capitals.
        env[name.upper() if sys.platform == "win32" else name] = value
    return env


class Program:
    """A workload's command, with the environment that it gets on this guest."""

    def __init__(self, workload: Workload, workspace: Workspace) -> None:
        self.workload, self.workspace = workload, workspace
        self.env = _environment(workload, workspace)

    def executable(self) -> Path:
        """Find the program on the PATH if it has a bare name, or else from the working directory."""
        name = self.workload["command"][0]
        here = self.workspace.root / Path(name).expanduser()
        is_bare_name = Path(name).name == name
        on_path = shutil.which(name, path=self.env.get("PATH")) if is_bare_name else None
        found = on_path or shutil.which(here) or shutil.which(f"{here}.exe")
        if not found:
            raise RefusedError(
                f"The program {name!r} is not on the guest's PATH, nor an executable file in the working directory.",
                "Install it there, give its whole path, or list it under `inputs`.",
            )
        return Path(found).absolute()

    def follower(self, hooking: Hooking | None) -> ProcessFollower:
        unable = f"{_FOLLOW} is off" if self.env.get(_FOLLOW) == "off" else None
        return ProcessFollower(hooking, self.workload["attach"], unable)

    def start(self, executable: Path, streams: dict[str, Path], follower: ProcessFollower) -> Process:
        """Start the first process. If the follower wants it held, it runs none of its code yet."""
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

    def follow_launcher(self, drive: Drive, follower: ProcessFollower, name: str) -> None:
        """Make the process of that name, once the launcher has started it, the one that is driven."""
        steps = self.workload["steps"]
        seconds = steps[0]["attach_timeout"] if steps else _ATTACH_WITHOUT_STEPS
        drive.deadline = time.monotonic() + seconds
        state = f"no process named {name} was seen to start in {seconds:g} s"
        if follower.has_strangers():
            state += "; one was running already, so close it first"
        drive.process.adopt(drive.until(follower.launched, lambda: state, alive=False))

    def watch_for_crash(self, process: Process, dump: Path) -> None:
        if sys.platform == "win32" and self.env.get(_WATCH) != "off":
            process.watch_for_crash(dump)
