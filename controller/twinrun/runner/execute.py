"""One job, from an empty folder to a capture."""

import os
import platform
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

import frida

from twinrun.runner import desktop, digests
from twinrun.runner.drive import Drive
from twinrun.runner.inject import Injection
from twinrun.runner.job import PRIVATE, STREAMS, Ending, Job, Record, RefusedError, RunFailedError
from twinrun.runner.reload import RELOAD_STEPS
from twinrun.runner.rings import Rings
from twinrun.runner.steps import STEPS
from twinrun.runner.system import Process, account, fix_addresses, named
from twinrun.runner.workspace import Workspace

_PER_CONNECTION = ("SSH_", "XDG_SESSION_", "TWINRUN_", "OLDPWD")
_ATTACH_DEADLINE = 120
_WATCH = "TWINRUN_CRASH_WATCH"
"""A probe sets this to `off` in `env` for a program that will not run under a debugger."""
_STEPS = STEPS | RELOAD_STEPS | desktop.DESKTOP_STEPS


class Execution:
    def __init__(
        self, job: Job, home: Path, folder: Path, cancelled: Event, say: Callable[[str], None]
    ) -> None:
        self.job, self.home, self.folder, self.cancelled, self.say = job, home, folder, cancelled, say
        self.workload = job["workload"]
        self.workspace = Workspace(self.workload, home, account(self.workload["user"]))
        self.streams = {name: folder / PRIVATE / name for name in STREAMS}
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_PER_CONNECTION)}
        self.env["PWD"] = str(self.workspace.root)
        if self.workspace.user:
            self.env["HOME"] = self.env["PWD"]
        fold = str.upper if sys.platform == "win32" else str
        self.env |= {fold(name): value for name, value in self.workload["env"].items()}
        self.strangers: set[int] = set()
        """Processes with the name to attach to that were there before the run, and so are not fresh."""
        self.pid: int | None = None
        self.step_seconds: list[float] = []

    def record(self) -> Record:
        desktop.require(self.workload["steps"])
        (self.folder / PRIVATE).mkdir()
        with self.workspace.laid(), ExitStack() as stack:
            executable = self._executable()
            before = self._identify(executable)
            rings = None
            if instrument := self.job["instrument"]:
                rings = stack.enter_context(
                    closing(Rings(instrument, self.folder / "events", self.workspace.user))
                )
            started, clock = time.time(), time.perf_counter()
            ending = self._refuse_binary(before["binary"]) or self._run(executable, rings)
            ended, seconds = time.time(), time.perf_counter() - clock
            recording, logs = rings.finish() if rings else (None, {})
            outputs, missing, stale = self.workspace.collect(self.folder / "outputs")
            after = self._identify(executable)
        outputs += self._keep_streams()
        files = {f"events/{name}": digest for name, digest in logs.items()}
        for path in sorted(self.folder.rglob("*")):
            name = path.relative_to(self.folder).as_posix()
            if name not in files and "/" in name and path.is_file():
                files[name] = digests.digest(path)
        return {
            "system": f"{platform.system()} {platform.machine()}",
            "frida": frida.__version__,
            "pid": self.pid,
            "started": started,
            "ended": ended,
            "seconds": seconds,
            "step_seconds": self.step_seconds,
            "ending": ending,
            "files_before": before,
            "files_after": after,
            "outputs": outputs,
            "missing": missing,
            "stale": stale,
            "recording": recording,
            "files": files,
        }

    def _executable(self) -> Path:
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

    def _identify(self, executable: Path) -> dict[str, str | None]:
        named = {"binary": self.workload["binary"] or executable} | {
            name: name for name in self.workload["watch"]
        }
        return {name: digests.current(self.workspace.root / path) for name, path in named.items()}

    def _refuse_binary(self, found: str | None) -> Ending | None:
        """Hooks at another build's addresses would corrupt this one, so it is never started."""
        wanted = self.workload["sha256"]
        if wanted in (None, found):
            return None
        return {
            "how": "failed",
            "detail": f"the binary is not the target's: its SHA-256 is {found}, not {wanted}",
        }

    def _start(self, executable: Path) -> Process:
        fix_addresses(self.workload["fixed_addresses"])
        attach = self.workload["attach"]
        self.strangers = named(attach, None) if attach else set()
        # On Windows the watch for a crash also has to be in place first.
        held = not attach and (self.job["instrument"] is not None or sys.platform == "win32")
        with self.streams["stdout"].open("wb") as stdout, self.streams["stderr"].open("wb") as stderr:
            try:
                return Process(
                    self.workload["command"],
                    str(self.workspace.root),
                    self.env,
                    stdout,
                    stderr,
                    held,
                    executable=str(executable),
                    user=self.workspace.user,
                )
            except OSError as error:
                raise RefusedError(
                    f"The guest cannot start {executable.name}: {error.strerror}.",
                    "Check that it is built for the guest, and that it runs there by hand.",
                ) from None

    def _run(self, executable: Path, rings: Rings | None) -> Ending:
        try:
            process = self._start(executable)
        except RunFailedError as error:
            return {"how": "failed", "detail": str(error)}
        drive = Drive(
            self.job, process, self.workspace, self.env, self.folder, self.streams, rings, self.cancelled
        )
        injection = Injection()
        with closing(injection), closing(process):
            failure = None
            try:
                self._prepare(drive, injection)
                self._drive(drive)
            except RunFailedError as error:
                failure = str(error)
                desktop.keep_failure(drive)
            code, crash = process.wait(0), process.crash()
        if failure and not crash and code not in (None, self.workload["exit_code"]):
            failure += f" (exit code {code})"
        # After an exec, Frida tidies up in the new program, which can crash it: the exec is then the cause.
        if crash and not injection.faults:
            return {"how": "crashed", "detail": f"the program crashed: {crash}"}
        if failure or injection.faults:
            return {"how": "failed", "detail": "; ".join(filter(None, [*injection.faults[:1], failure]))}
        if code is None:
            return {"how": "stopped", "detail": "stopped by the workload"}
        return {"how": "exited", "detail": f"exited with {code}", "exit_code": code}

    def _prepare(self, drive: Drive, injection: Injection) -> None:
        process = drive.process
        if name := self.workload["attach"]:
            self.say(f"waiting for {name}")
            drive.deadline = time.monotonic() + _ATTACH_DEADLINE
            found: list[int] = []

            def launched() -> bool:
                found[:] = sorted(named(name, process) - self.strangers)
                return bool(found)

            advice = "; one was running already, so close it first" if self.strangers else ""
            drive.until(
                launched, lambda: f"the launcher started no process named {name}{advice}", alive=False
            )
            process.adopt(found[0])
        self.pid = process.pid
        if sys.platform == "win32" and self.env.get(_WATCH) != "off":
            process.watch_for_crash(self.folder / PRIVATE / "crash.dmp")
        if (instrument := self.job["instrument"]) and drive.rings:
            blob = self.home / "blobs" / str(self.job["agent"])
            injection.start(process.pid, blob, instrument, drive.rings, process.interrupt)
        process.release()

    def _drive(self, drive: Drive) -> None:
        for step in self.workload["steps"]:
            self.say(step["label"])
            began = time.monotonic()
            drive.deadline = began + step["timeout"]
            try:
                _STEPS[step["do"]](drive, **step["settings"])
            except RunFailedError as error:
                cause = str(error).replace("timed out", f"timed out after {step['timeout']:g} s")
                raise RunFailedError(f"{step['label']}: {cause}") from None
            self.step_seconds.append(time.monotonic() - began)

    def _keep_streams(self) -> list[str]:
        declared = [
            name for name in STREAMS if name in self.workload["outputs"] and self.streams[name].exists()
        ]
        for name, path in self.streams.items():
            if name in declared:
                (self.folder / "outputs").mkdir(exist_ok=True)
                path.rename(self.folder / "outputs" / name)
            elif path.exists() and path.stat().st_size == 0:
                path.unlink()
        return declared
