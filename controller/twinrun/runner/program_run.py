"""Starts a program with its hooks, takes it through its steps, and says how it ended."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from twinrun.runner.files.outputs import OutputFiles
from twinrun.runner.hooks.hooking import Hooking
from twinrun.runner.hooks.rings import Rings
from twinrun.runner.job import PRIVATE, Job, RunFailedError
from twinrun.runner.program import Program
from twinrun.runner.record import Ending
from twinrun.runner.steps import desktop, whole
from twinrun.runner.steps.basic import STEPS
from twinrun.runner.steps.drive import Drive
from twinrun.runner.steps.reload import RELOAD_STEPS
from twinrun.runner.surroundings.library_watch import LibraryWatch
from twinrun.runner.system import ProcessFollower

_STEPS = STEPS | RELOAD_STEPS | desktop.DESKTOP_STEPS


@dataclass
class ProgramRun:
    """The life of one job's processes, in a working directory that is ready for them."""

    job: Job
    program: Program
    outputs: OutputFiles
    folder: Path
    """The capture being written."""
    streams: dict[str, Path]
    cancelled: Event
    say: Callable[[str], None]
    pid: int | None = None
    """The process that the steps drive, once it has started."""
    step_seconds: list[float] = field(default_factory=list)
    libraries: LibraryWatch = field(default_factory=LibraryWatch)

    def run(self, executable: Path, rings: Rings | None, hooking: Hooking | None) -> Ending:
        """Run the program, and return when all its processes are dead. A bare run has no rings and no hooking."""
        with ExitStack() as stack:
            if hooking:
                stack.callback(hooking.close)
            follower = stack.enter_context(closing(self.program.follower(hooking)))
            process = self.program.start(executable, self.streams, follower)
            if hooking:
                hooking.end_run = process.interrupt
            drive = Drive(
                job=self.job,
                process=process,
                directory=self.program.workspace.root,
                outputs=self.outputs,
                env=self.program.env,
                folder=self.folder,
                streams=self.streams,
                rings=rings,
                cancelled=self.cancelled,
            )
            return self._drive_to_end(drive, follower, hooking)

    def _drive_to_end(self, drive: Drive, follower: ProcessFollower, hooking: Hooking | None) -> Ending:
        failure = None
        with closing(drive.process) as process:
            try:
                self._release(drive, follower)
                with self.libraries.watching(process):
                    self._perform_steps(drive)
                closed = whole.closed_outputs(drive)
            except RunFailedError as error:
                failure = str(error)
                desktop.keep_failure(drive)
            finally:
                follower.stop()
            code, crash = process.wait(0), process.crash()
        failure = failure or whole.changed_since(drive, closed)
        if failure and not crash and code not in (None, self.job["workload"]["exit_code"]):
            failure += f" (exit code {code})"
        return _ending(code, crash, failure, hooking)

    def _release(self, drive: Drive, follower: ProcessFollower) -> None:
        """Find the process to drive, which a launcher may have yet to start. Then hook it, and let it run."""
        process = drive.process
        follower.start(process)
        if name := self.job["workload"]["attach"]:
            self.say(f"waiting for {name}")
            self.program.follow_launcher(drive, follower, name)
        self.pid = process.pid
        self.program.watch_for_crash(process, self.folder / PRIVATE / "crash.dmp")
        follower.take()

    def _perform_steps(self, drive: Drive) -> None:
        for step in self.job["workload"]["steps"]:
            self.say(step["label"])
            began = time.monotonic()
            drive.timeout, drive.deadline = step["timeout"], began + step["timeout"]
            try:
                _STEPS[step["do"]](drive, **step["settings"])
            except RunFailedError as error:
                cause = str(error).replace("timed out", f"timed out after {step['timeout']:g} s")
                raise RunFailedError(f"{step['label']}: {cause}") from None
            self.step_seconds.append(time.monotonic() - began)


def _ending(code: int | None, crash: str | None, failure: str | None, hooking: Hooking | None) -> Ending:
    """Choose what to report of a run. A fault in hooking comes first, since it can look like a crash."""
    faults = hooking.faults() if hooking else []
    if faults:
        if failure and not (hooking and hooking.has_ended_run):
            return Ending("failed", f"{faults[0]}; {failure}")
        return Ending("failed", faults[0])
    if crash:
        return Ending("crashed", f"the program crashed: {crash}")
    if failure:
        return Ending("failed", failure)
    if code is None:
        return Ending("stopped", "stopped by the workload")
    return Ending("exited", f"exited with {code}", exit_code=code)
