"""One job, from an empty folder to a capture."""

import platform
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from threading import Event

import frida

from twinrun.runner import digests, disk
from twinrun.runner.blobs import blob_path
from twinrun.runner.files.unlisted import unlisted_files
from twinrun.runner.files.workspace import Workspace
from twinrun.runner.hooks.hooking import Hooking
from twinrun.runner.hooks.rings import Rings
from twinrun.runner.job import PRIVATE, STREAMS, CancelledError, Job, RunFailedError
from twinrun.runner.program import Program
from twinrun.runner.record import Ending, RunRecord
from twinrun.runner.steps import desktop, whole
from twinrun.runner.steps.basic import STEPS, end_recording_at_last_call
from twinrun.runner.steps.drive import Drive
from twinrun.runner.steps.reload import RELOAD_STEPS
from twinrun.runner.surroundings.library_watch import LibraryWatch, record_environment
from twinrun.runner.surroundings.terminal_signs import sign_of_wanting_terminal
from twinrun.runner.system import Follower, account

_STEPS = STEPS | RELOAD_STEPS | desktop.DESKTOP_STEPS


class Execution:
    def __init__(
        self, job: Job, home: Path, folder: Path, cancelled: Event, say: Callable[[str], None]
    ) -> None:
        self.job, self.home, self.folder, self.cancelled, self.say = job, home, folder, cancelled, say
        self.workload = job["workload"]
        self.workspace = Workspace(self.workload, home, account(self.workload["user"]), folder)
        self.streams = {name: folder / PRIVATE / name for name in STREAMS}
        self.program = Program(self.workload, self.workspace)
        self.libraries = LibraryWatch()
        self.pid: int | None = None
        self.step_seconds: list[float] = []
        self.unhooked: list[str] = []
        self._next_word = 0.0

    def record(self) -> RunRecord:
        desktop.require(self.workload["steps"])
        (self.folder / PRIVATE).mkdir()
        with self.workspace.laid(self._wait_for), ExitStack() as stack:
            executable = self.program.executable()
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
            if missing or ending.exit_code != self.workload["exit_code"]:
                ending = replace(ending, wants_terminal=self._want_of_terminal(ending, executable))
            unlisted = unlisted_files(self.workspace.root, started, outputs)
            after = self._identify(executable)
            if self.pid is not None:
                self.libraries.add_linked(
                    executable, self.workspace.root, self.program.env, self.workspace.user
                )
            libraries = self.libraries.digests(executable)
        record_environment(self.program.env, self.folder)
        outputs += self._keep_streams()
        files = {f"events/{name}": digest for name, digest in logs.items()}
        for path in sorted(self.folder.rglob("*")):
            name = path.relative_to(self.folder).as_posix()
            if name not in files and "/" in name and path.is_file():
                files[name] = digests.digest(path)
        return RunRecord(
            system=f"{platform.system()} {platform.machine()}",
            frida=frida.__version__,
            pid=self.pid,
            started=started,
            ended=ended,
            seconds=seconds,
            step_seconds=self.step_seconds,
            ending=ending,
            files_before=before,
            files_after=after,
            libraries=libraries,
            outputs=outputs,
            missing=missing,
            stale=stale,
            shapes=self.workspace.shapes,
            unlisted=unlisted,
            recording=recording,
            unhooked=self.unhooked,
            files=files,
        )

    def _want_of_terminal(self, ending: Ending, executable: Path) -> str | None:
        """Return what suggests that a run went wrong for lack of a terminal, if anything does."""
        if self.workload.get("terminal") or ending.how == "stopped":
            return None
        return sign_of_wanting_terminal(executable, self.streams.values()) or None

    def _wait_for(self, place: Path) -> None:
        """Pass a moment while another run has a place that this one needs."""
        if time.monotonic() > self._next_word:
            self._next_word = time.monotonic() + 1
            self.say(f"waiting for another run that uses {place}")
        if self.cancelled.wait(0.02):
            raise CancelledError

    def _identify(self, executable: Path) -> dict[str, str | None]:
        binary = digests.current(self.workspace.root / (self.workload["binary"] or executable))
        return {"binary": binary} | {name: self.workspace.identify(name) for name in self.workload["watch"]}

    def _refuse_binary(self, found: str | None) -> Ending | None:
        """Hooks at another build's addresses would corrupt this one, so it is never started."""
        wanted = self.workload["sha256"]
        if wanted in (None, found):
            return None
        return Ending("failed", f"the binary is not the target's: its SHA-256 is {found}, not {wanted}")

    def _run(self, executable: Path, rings: Rings | None) -> Ending:
        with ExitStack() as stack:
            hooking = None
            if rings and (instrument := self.job["instrument"]):
                end_recording_at_last_call(self.workload["steps"], instrument, rings)
                blob = blob_path(self.home, str(self.job["agent"]))
                hooking = Hooking(self.workload, self.workspace.root, instrument, rings, blob)
                stack.callback(hooking.close)
                self.unhooked = hooking.missed
            follower = stack.enter_context(closing(self.program.follower(hooking)))
            return self._run_followed(executable, rings, hooking, follower)

    def _run_followed(
        self, executable: Path, rings: Rings | None, hooking: Hooking | None, follower: Follower
    ) -> Ending:
        process = self.program.start(executable, self.streams, follower)
        if hooking:
            hooking.end_run = process.interrupt
        drive = Drive(
            self.job,
            process,
            self.workspace,
            self.program.env,
            self.folder,
            self.streams,
            rings,
            self.cancelled,
        )
        with closing(process):
            failure = None
            try:
                self._prepare(drive, follower)
                with self.libraries.watching(process):
                    self._drive(drive)
                closed = whole.closed_outputs(drive)
            except RunFailedError as error:
                failure = str(error)
                desktop.keep_failure(drive)
            finally:
                follower.stop()
            code, crash = process.wait(0), process.crash()
        failure = failure or whole.changed_since(drive, closed)
        if failure and not crash and code not in (None, self.workload["exit_code"]):
            failure += f" (exit code {code})"
        # A fault in hooking comes first: the runner ends the program for one, which looks like a crash.
        if hooking and hooking.has_ended_run:
            return Ending("failed", hooking.faults()[0])
        faults = hooking.faults() if hooking else []
        if crash and not faults:
            return Ending("crashed", f"the program crashed: {crash}")
        if failure or faults:
            return Ending("failed", "; ".join(filter(None, [*faults[:1], failure])))
        if code is None:
            return Ending("stopped", "stopped by the workload")
        return Ending("exited", f"exited with {code}", exit_code=code)

    def _prepare(self, drive: Drive, follower: Follower) -> None:
        process = drive.process
        follower.start(process)
        if name := self.workload["attach"]:
            self.say(f"waiting for {name}")
            self.program.follow_launcher(drive, follower, name)
        self.pid = process.pid
        self.program.watch_for_crash(process, self.folder / PRIVATE / "crash.dmp")
        follower.take()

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
                disk.rename(path, self.folder / "outputs" / name)
            elif path.exists() and path.stat().st_size == 0:
                disk.unlink(path)
        return declared
