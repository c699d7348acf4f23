"""Catches each program that a run starts, before its own code runs. runner/windows/follow.py is its counterpart."""

import os
import signal
import sys
import threading
from collections import defaultdict
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

# ruff: noqa: E402
assert sys.platform == "linux"

from twinrun.runner.hooks.hooking import Hooking, Started
from twinrun.runner.hooks.inject import DEADLINE, Injection
from twinrun.runner.job import ATTACHED_LATE, RunFailedError
from twinrun.runner.linux import gate, proc, trace
from twinrun.runner.linux.hold import Hold, UnhookableError
from twinrun.runner.linux.lookout import look_for
from twinrun.runner.linux.process import Process, named
from twinrun.runner.linux.trace import EndedError, Tracee

_GONE = (EndedError, ProcessLookupError, FileNotFoundError, ChildProcessError)
"""What acting on a process can raise when it has just ended."""


class ProcessFollower:
    """Finds the process to drive, and hooks it and every program that it starts.

    Without `hooking` this is the bare arm. `unable` says why no later program is to be followed.
    """

    def __init__(self, hooking: Hooking | None, attach: str | None, unable: str | None) -> None:
        self._hooking, self._attach, self._unable = hooking, attach, unable
        self._gate = gate.Gate() if hooking and not unable else None
        # A launcher is held so that it can be followed, and any other program so that it can be hooked.
        self.holds_first = not unable if attach else hooking is not None
        """Whether the run's first process must be started held."""
        self._first_is_held = self.holds_first
        self._launched: int | None = None
        self._first_name: str | None = None
        self._injections: dict[int, Injection] = {}
        """The agent in the program that each process runs now."""
        self._by_executable: dict[Path, list[Injection]] = defaultdict(list)
        self._unhooked_names: dict[int, str] = {}
        self._turns: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()
        self._workers: list[threading.Thread] = []
        self._lookout: threading.Thread | None = None

    def before_exec(self) -> None:
        """Put up the gate. This runs in the first process, before it becomes the program."""
        if self._gate:
            self._gate.install()

    def start(self, process: Process) -> None:
        """Begin to follow the run. If its command is only a launcher, let that run."""
        self._process = process
        if self._gate and self._gate.is_up():
            self._gate.on_exec = self._dispatch
        elif self._gate:
            self._unable = self._gate.trouble
        if self._hooking and self._unable:
            self._hooking.missed.append(f"Any program that it started ran without hooks: {self._unable}.")
        if not self.holds_first:
            return
        try:
            Tracee(process.pid).wait()
            if not self._attach:
                return
            if self._is_wanted(process.pid):
                self._launched = process.pid
                return
            self._first_is_held = False
            if self._hooking:
                Tracee(process.pid).detach()
            else:
                self._start_lookout(process.pid, self._attach)
        except _GONE:
            raise RunFailedError("the program ended before its first instruction") from None

    def launched(self) -> int | None:
        """Return the process with the name to attach to, once it has started. Raise if it no longer can."""
        is_over = not self._process.pids() and self._process.wait(0) is not None
        if self._attach and self._unable:
            return min(named(self._attach), default=None)
        if self._launched is None and is_over:
            # What caught it may still be about to say so.
            for thread in filter(None, [self._lookout, *self._workers]):
                thread.join(DEADLINE)
            if self._launched is None:
                raise RunFailedError(f"the launcher ended, and started no process named {self._attach}")
        return self._launched

    def has_strangers(self) -> bool:
        """Return whether a process with the name to attach to ran already. Only the run's own count here."""
        return False

    def take(self) -> None:
        """Hook the process that is to be driven, unless that has been done, and let it run."""
        pid = self._process.pid
        try:
            if self._first_is_held and self._hooking:
                self._hook(self._hooking, self._started(self._hooking, pid, None))
            elif self._first_is_held:
                Tracee(pid).detach()
            elif self._hooking and self._unable:
                self._hooking.missed.append(ATTACHED_LATE)
                self._hooking.hook(self._started(self._hooking, pid, None), self._process.interrupt)
        except _GONE:
            raise RunFailedError("the program ended before its first instruction") from None
        except OSError as error:
            raise RunFailedError(f"the system does not allow tracing the program: {error.strerror}") from None

    def stop(self) -> None:
        """Let no more programs start, and finish with those that are starting. Call it before killing them."""
        if self._gate:
            self._gate.shut()
        for worker in self._workers:
            worker.join(DEADLINE)

    def close(self) -> None:
        """Take down the gate and the lookout. Call it when every process is dead."""
        if self._gate:
            self._gate.close()
        if self._lookout:
            self._lookout.join(DEADLINE)

    def _is_wanted(self, pid: int) -> bool:
        return proc.is_named(pid, str(self._attach))

    def _start_lookout(self, pid: int, name: str) -> None:
        """Have a thread trace a held launcher until it starts the program of this name."""
        # Only a thread's end lets go of all that it traces, so the launcher sleeps while it changes hands.
        hold = Hold(pid)

        def look() -> None:
            with suppress(*_GONE), closing(hold):
                self._launched = look_for(name, hold.end())

        try:
            hold.begin(for_frida=False)
        except UnhookableError as error:
            raise RunFailedError(f"the launcher {error}, so it cannot be followed") from None
        self._lookout = threading.Thread(target=look, daemon=True)
        self._lookout.start()

    def _started(self, hooking: Hooking, pid: int, parent: str | None) -> Started:
        program = hooking.started(pid, proc.executable(pid).readlink(), parent)
        if program.is_first:
            self._first_name = program.name
        return program

    def _hook(self, hooking: Hooking, program: Started) -> None:
        """Hook a program that this thread traces and that has stopped after its exec, and let it run."""
        with closing(Hold(program.pid)) as hold:
            try:
                hold.begin()
            except UnhookableError as error:
                hooking.go_without(program, str(error))
                self._unhooked_names[program.pid] = program.name
                Tracee(program.pid).detach()
                return
            injection = hooking.hook(program, partial(_kill, program.pid))
            self._injections[program.pid] = injection
            self._by_executable[program.executable].append(injection)
            hold.end().detach()

    def _dispatch(self, waiting: gate.Exec) -> None:
        """Follow an exec on a thread of its own, so that the gate can take the next."""
        worker = threading.Thread(target=self._work, args=(waiting, self._turns[waiting.thread]), daemon=True)
        worker.start()
        self._workers = [*(other for other in self._workers if other.is_alive()), worker]

    def _work(self, waiting: gate.Exec, turn: threading.Lock) -> None:
        """Follow an exec, after any earlier one of the same thread. A failure ends the run."""
        assert self._hooking
        try:
            with turn, suppress(*_GONE):
                self._follow(self._hooking, waiting)
        except Exception as error:
            self._hooking.fail(f"a program that it started could not be followed: {error}")

    def _follow(self, hooking: Hooking, waiting: gate.Exec) -> None:
        """Trace a thread through its exec, and hook the new program unless it is still a launcher."""
        assert self._gate
        pid = proc.process_of(waiting.thread)
        parent = self._name_of(pid)
        tracee = Tracee(waiting.thread)
        try:
            tracee.seize(trace.REPORT_EXEC)
        except PermissionError:
            # A process that is ending cannot be traced either.
            if proc.image(pid):
                hooking.missed.append(
                    f"A program that {parent or 'the launcher'} started ran without hooks: "
                    "it could not be traced, perhaps because a debugger has it."
                )
            self._gate.let_through(waiting)
            return
        if not self._pass_gate(pid, tracee, waiting):
            return
        if parent is None and not self._is_first_wanted(pid):
            Tracee(pid).detach()
            return
        program = self._started(hooking, pid, parent)
        try:
            self._hook(hooking, program)
        except RunFailedError as error:
            if proc.image(pid) or pid == self._process.pid:
                hooking.fail(str(error))
                _kill(pid)
            else:
                hooking.missed.append(f"{program.name} was killed while it was being hooked.")
        finally:
            if program.is_first:
                self._launched = pid

    def _pass_gate(self, pid: int, tracee: Tracee, waiting: gate.Exec) -> bool:
        """Return whether the exec succeeded. If so the process is stopped, and if not it is let go."""
        assert self._gate
        old = self._injections.get(pid)
        if old:
            old.expects_exec = True
        # Only a successful exec is reported, so the interrupt is there to stop a thread whose exec has failed.
        if gate.STEADY:
            tracee.interrupt()
            self._gate.let_through(waiting)
        else:
            self._gate.let_through(waiting)
            with suppress(ProcessLookupError):  # An exec gives any thread the number of its process.
                tracee.interrupt()
        _, stop = trace.next_change()
        if stop is None:
            raise EndedError
        if stop.event != trace.EVENT_EXEC:
            if old:
                old.expects_exec = False
            tracee.detach(stop.pending)
            return False
        self._unhooked_names.pop(pid, None)
        if old:
            del self._injections[pid]
            old.wait_until_forgotten()
        return True

    def _is_first_wanted(self, pid: int) -> bool:
        """Return whether this is the program to attach to. Only one process ever is."""
        with self._lock:
            if self._first_name is not None or not self._is_wanted(pid):
                return False
            self._first_name = Path(proc.image(pid)).name
            return True

    def _name_of(self, pid: int) -> str | None:
        """Return a process's name, or that of its nearest named ancestor. A launcher to `attach` has none."""
        while pid not in (0, 1, os.getpid()):
            for injection in reversed(self._by_executable.get(Path(proc.image(pid)), [])):
                if name := _name_in_memory(pid, injection):
                    return name
            if name := self._unhooked_names.get(pid):
                return name
            pid = proc.parent_of(pid)
        return None if self._attach else self._first_name


def _name_in_memory(pid: int, injection: Injection) -> str | None:
    """Return the name that the agent keeps in this process, if it is the injected one or a fork of that."""
    with suppress(OSError), Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        return injection.name_in(partial(os.pread, memory.fileno()))
    return None


def _kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
