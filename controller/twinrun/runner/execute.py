"""Executes one job, from an empty folder to a capture."""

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
from twinrun.runner.functions.keep import keep_functions
from twinrun.runner.hooks.hooking import Hooking
from twinrun.runner.hooks.rings import Rings
from twinrun.runner.job import PRIVATE, STREAMS, CancelledError, Digest, Job
from twinrun.runner.program import Program
from twinrun.runner.program_run import ProgramRun
from twinrun.runner.record import Ending, RunRecord
from twinrun.runner.steps import desktop
from twinrun.runner.steps.basic import end_recording_at_last_call
from twinrun.runner.surroundings import watched
from twinrun.runner.surroundings.environment import record_environment
from twinrun.runner.surroundings.privileges import withheld_privilege
from twinrun.runner.surroundings.terminal_signs import sign_of_wanting_terminal
from twinrun.runner.system import account


class Execution:
    """One job, whose capture is written into `folder`. `say` tells the controller what is going on."""

    def __init__(
        self, job: Job, home: Path, folder: Path, cancelled: Event, say: Callable[[str], None]
    ) -> None:
        self._job, self._home, self._folder = job, home, folder
        self._cancelled, self._say = cancelled, say
        self._workload = job["workload"]
        self.workspace = Workspace(self._workload, home, account(self._workload["user"]), folder)
        self._program = Program(self._workload, self.workspace)
        self._streams = {name: folder / PRIVATE / name for name in STREAMS}
        self._next_word = 0.0

    def record(self) -> RunRecord:
        """Prepare the working directory, run the program, and gather all that it left into the capture."""
        desktop.require(self._workload["steps"])
        (self._folder / PRIVATE).mkdir()
        root, env, user = self.workspace.root, self._program.env, self.workspace.user
        with self.workspace.laid(self._wait_for) as outputs, ExitStack() as stack:
            executable = self._program.executable()
            before = self._identify(executable)
            rings, hooking = None, None
            if instrument := self._job["instrument"]:
                rings = stack.enter_context(closing(Rings(instrument, self._folder / "events", user)))
                end_recording_at_last_call(self._workload["steps"], instrument, rings)
                agent = blob_path(self._home, str(self._job["agent"]))
                hooking = Hooking(self._workload, root, instrument, rings, agent)
            run = ProgramRun(
                self._job, self._program, outputs, self._folder, self._streams, self._cancelled, self._say
            )

            started, clock = time.time(), time.perf_counter()
            ending = self._refuse_binary(before["binary"]) or run.run(executable, rings, hooking)
            ended, seconds = time.time(), time.perf_counter() - clock

            recording, logs = rings.finish() if rings else (None, {})
            collected = outputs.collect(self._folder / "outputs")
            if collected.missing or ending.exit_code != self._workload["exit_code"]:
                ending = replace(ending, wants_terminal=self._want_of_terminal(ending, executable))
                has_run_hooked = hooking and run.pid is not None and not self._workload["attach"]
                if has_run_hooked and ending.how != "stopped":
                    ending = replace(ending, lacks=withheld_privilege(executable, user))
            unlisted = unlisted_files(root, started, collected.names)
            after = self._identify(executable)
            if run.pid is not None:
                run.libraries.add_linked(executable, root, env, user)
            libraries = run.libraries.digests(executable)
            if instrument and hooking:
                keep_functions(self._folder / "events", instrument, hooking.programs, run.libraries.files)
        record_environment(env, self._folder)
        streams = self._keep_streams()
        return RunRecord(
            system=f"{platform.system()} {platform.machine()}",
            frida=frida.__version__,
            pid=run.pid,
            started=started,
            ended=ended,
            seconds=seconds,
            step_seconds=run.step_seconds,
            ending=ending,
            files_before=before,
            files_after=after,
            libraries=libraries,
            outputs=[*collected.names, *streams],
            missing=collected.missing,
            stale=collected.stale,
            shapes=outputs.shapes,
            unlisted=unlisted,
            recording=recording,
            unhooked=hooking.missed if hooking else [],
            files=self._digest_capture(logs),
        )

    def _wait_for(self, place: Path) -> None:
        """Pass a moment while another run has a place that this one needs."""
        if time.monotonic() > self._next_word:
            self._next_word = time.monotonic() + 1
            self._say(f"waiting for another run that uses {place}")
        if self._cancelled.wait(0.02):
            raise CancelledError

    def _identify(self, executable: Path) -> dict[str, str | None]:
        """Return the digests of the binary and of the watched files."""
        root = self.workspace.root
        found = {"binary": digests.current(root / (self._workload["binary"] or executable))}
        for pattern in self._workload["watch"]:
            found[pattern] = watched.identify(pattern, root)
        return found

    def _refuse_binary(self, found: str | None) -> Ending | None:
        """Return a failure if the binary is not the target's build, since hooks at its addresses would corrupt it."""
        wanted = self._workload["sha256"]
        if wanted in (None, found):
            return None
        return Ending("failed", f"the binary is not the target's: its SHA-256 is {found}, not {wanted}")

    def _want_of_terminal(self, ending: Ending, executable: Path) -> str | None:
        """Return what suggests that a run went wrong for lack of a terminal, if anything does."""
        if self._workload.get("terminal") or ending.how == "stopped":
            return None
        return sign_of_wanting_terminal(executable, self._streams.values())

    def _keep_streams(self) -> list[str]:
        """Move the streams that are outputs among the others, and return their names. The rest stay private."""
        kept = []
        for name, path in self._streams.items():
            if not path.exists():
                continue
            if name in self._workload["outputs"]:
                (self._folder / "outputs").mkdir(exist_ok=True)
                disk.rename(path, self._folder / "outputs" / name)
                kept.append(name)
            elif path.stat().st_size == 0:
                disk.unlink(path)
        return kept

    def _digest_capture(self, logs: dict[str, Digest]) -> dict[str, Digest]:
        """Return the digest of each file in the capture's folders. The `logs` were hashed as they were written."""
        files = {f"events/{name}": digest for name, digest in logs.items()}
        for path in sorted(self._folder.rglob("*")):
            name = path.relative_to(self._folder).as_posix()
            if name not in files and "/" in name and path.is_file():
                files[name] = digests.digest(path)
        return files
