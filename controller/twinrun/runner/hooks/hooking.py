"""Hooks each program of a run as it starts, gives it its name, and keeps account of those that were missed."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from twinrun.runner.hooks.inject import Identity, Injection
from twinrun.runner.hooks.rings import Rings
from twinrun.runner.hooks.target import find_target, is_same_file
from twinrun.runner.job import Instrument, RunFailedError, Workload


@dataclass(frozen=True)
class Started:
    """A program that a process has begun to run."""

    pid: int
    executable: Path
    name: str
    """Its place in the run's tree, such as `dash/game`, which is the same in twins."""
    is_first: bool


class Hooking:
    """The hooks in all the processes of one run. Several threads may use it at once."""

    def __init__(
        self, workload: Workload, root: Path, instrument: Instrument, rings: Rings, blob: Path
    ) -> None:
        self._workload, self._root = workload, root
        self._instrument, self._rings, self._blob = instrument, rings, blob
        self.missed: list[str] = []
        """Sentences about what ran without hooks, though the run could go on."""
        self.end_run: Callable[[], None] = lambda: None
        """Kills the program, so that a fault does not have to wait for a time-out."""
        self.has_ended_run = False
        self.programs: set[Path] = set()
        """The executables that got the agent."""
        self._faults: list[str] = []
        self._first_unhookable: str | None = None
        self._injections: list[Injection] = []
        self._siblings: Counter[str] = Counter()
        self._target: Path | None = None
        self._lock = threading.Lock()

    def started(self, pid: int, executable: Path, parent: str | None) -> Started:
        """Name a program after the process that started it. The first one has no `parent`."""
        name = executable.name if parent is None else f"{parent}/{executable.name}"
        with self._lock:
            self._siblings[name] += 1
            number = self._siblings[name]
        if number > 1:
            name += f"#{number}"
        return Started(pid, executable, name, is_first=parent is None)

    def hook(self, program: Started, kill: Callable[[], None]) -> Injection:
        """Put the agent into a program, or raise RunFailedError. `kill` ends the program, should Frida hang."""
        if program.is_first:
            self._target = find_target(self._workload, self._root, program.executable, hookable=True)
        identity = Identity(program.name, program.is_first, is_same_file(self._target, program.executable))
        injection = Injection(program.pid, identity)
        self._injections.append(injection)
        self.programs.add(program.executable)
        injection.start(self._blob, self._instrument, self._rings, kill)
        return injection

    def go_without(self, program: Started, kind: str) -> None:
        """Let a program that can never be hooked run, unless it is the target. `kind` is such as "is static"."""
        if program.is_first:
            self._target = find_target(self._workload, self._root, program.executable, hookable=False)
        fault = f"{program.name} {kind}, so it cannot be hooked: run it in the bare arm, or use another build"
        if is_same_file(self._target, program.executable):
            raise RunFailedError(fault)
        if program.is_first:
            self._first_unhookable = fault
        self.missed.append(f"{program.name} {kind}, so it ran without hooks.")

    def fail(self, fault: str) -> None:
        """End the run from another thread than the one that drives it."""
        self._faults.append(fault)
        self.has_ended_run = True
        self.end_run()

    def faults(self) -> list[str]:
        """Return why the run cannot count. Call it when every process is dead."""
        self.close()  # Frida may still have something to report.
        found = self._faults + [fault for injection in self._injections for fault in injection.faults]
        found += self._rings.faults()
        if self._first_unhookable and not self._injections:
            found.append(self._first_unhookable)
        return found

    def close(self) -> None:
        """Let go of every agent. Call it when every process is dead."""
        for injection in self._injections:
            injection.close()
