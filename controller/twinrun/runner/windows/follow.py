"""Catches each program that a run starts, before its own code runs. runner/linux/follow.py is its counterpart.

Frida has a hooked program create its children suspended, and tells the runner of each. The job object tells of all
processes, which shows those that were started in some other way.
"""

import os
import sys
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import frida

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner import frida_calls
from twinrun.runner.hooks.hooking import Hooking
from twinrun.runner.hooks.inject import DEADLINE
from twinrun.runner.job import ATTACHED_LATE, RunFailedError
from twinrun.runner.windows import api
from twinrun.runner.windows.crash import UNDER_WINE
from twinrun.runner.windows.initialise import initialise_dlls
from twinrun.runner.windows.newcomers import Newcomers
from twinrun.runner.windows.process import Process, kept_suspended, named

_THE_SYSTEMS = {"conhost.exe", "werfault.exe"}
"""Windows starts these on a program's behalf, and they are no part of it."""
if UNDER_WINE:
    _THE_SYSTEMS |= {"explorer.exe", "winedbg.exe"}


class ProcessFollower:
    """Finds the process to drive, and hooks it and every program that it starts.

    Without `hooking` this is the bare arm. `unable` says why no later program is to be followed.
    """

    holds_first = True
    """The first process is always held, since the watch for a crash has to be in place first too."""

    def __init__(self, hooking: Hooking | None, attach: str | None, unable: str | None) -> None:
        self._hooking, self._attach = hooking, attach
        self._follows = bool(hooking and not unable)
        self._strangers = named(attach) if attach else set()
        self._newcomers = Newcomers()
        self._names: dict[int, str] = {}
        """The names of the processes that are hooked."""
        self._launchers: set[int] = set()
        """The processes that come before the one to attach to. They get no hooks, but their children are seen."""
        self._sessions: list[frida.Session] = []
        """Frida's sessions in those launchers, which must last as long as the run."""
        self._launched: int | None = None
        self._was_held = False
        """Whether the process that is driven had run none of its code when it was hooked."""
        self._taken = threading.Event()
        self._lock = threading.Lock()
        self._workers: list[threading.Thread] = []
        self._is_listening = False

    @cached_property
    def _device(self) -> frida.Device:
        """Return Frida's device. Its handlers belong to one Python object, and go with it, so that one is kept."""
        return frida.get_local_device()

    def before_exec(self) -> None:
        """Do nothing, since Windows runs nothing of ours in a new process."""

    def start(self, process: Process) -> None:
        """Begin to follow the run. If its command is only a launcher, let that run."""
        self._process = process
        self._newcomers.watch(process.job)
        if self._follows:
            self._device.on("child-added", self._dispatch)
            self._is_listening = True
        if not self._attach or self._is_wanted(Path(api.image(process.pid)).name):
            self._launched, self._was_held = process.pid, True
            return
        if self._follows:
            self._see_children_of(process.pid)
        process.release()

    def launched(self) -> int | None:
        """Return the process with the name to attach to, once it has started."""
        assert self._attach
        # A launcher such as Steam has another process start the game, outside the job.
        found = [pid for pid, name in self._newcomers.names().items() if self._is_wanted(name)]
        found += sorted(named(self._attach) - self._strangers)
        with self._lock:
            if self._launched is None and found:
                self._launched = found[0]
            return self._launched

    def has_strangers(self) -> bool:
        """Return whether a process with the name to attach to ran already. It is never taken: it is not fresh."""
        return bool(self._strangers)

    def take(self) -> None:
        """Hook the process that is to be driven, and let it run."""
        if self._hooking:
            if self._process.wait(0) is not None:
                raise RunFailedError(f"{self._attach} ran, but had ended before it could be hooked")
            self._hook(self._hooking, self._process.pid, None)
        self._taken.set()
        self._process.release()

    def stop(self) -> None:
        """Let no more programs start, and finish with those that are starting. Call it before killing them."""
        if self._is_listening:
            self._is_listening = False
            self._device.off("child-added", self._dispatch)
        was_taken = self._taken.is_set()
        self._taken.set()
        for worker in self._workers:
            worker.join(DEADLINE)
        if self._hooking and was_taken:
            self._note_missed(self._hooking)

    def close(self) -> None:
        """Stop listening for new processes. Call it when every process is dead."""
        self._newcomers.close()

    def _note_missed(self, hooking: Hooking) -> None:
        """Tell `hooking` of every program that ran without hooks, or got them late."""
        if not self._was_held:
            hooking.missed.append(ATTACHED_LATE)
        seen = self._newcomers.names()
        waiting = {child.pid for child in self._device.enumerate_pending_children()}
        for pid in seen.keys() - self._names.keys() - self._launchers - waiting:
            name = seen[pid] or "A process"
            # With `attach`, what was not seen to start may as well be the launcher's.
            if name.lower() not in _THE_SYSTEMS and (self._follows or not self._attach):
                hooking.missed.append(f"{name} ran without hooks: its start could not be followed.")

    def _is_wanted(self, name: str | None) -> bool:
        return name is not None and name.casefold() == str(self._attach).casefold()

    def _see_children_of(self, launcher: int) -> None:
        """Have Frida hold and announce what a launcher starts, without hooking the launcher."""
        self._launchers.add(launcher)
        # After a failure the program is found by its name, and is said to be hooked late.
        with suppress(OSError, RunFailedError, *frida_calls.FRIDA_ERRORS):
            self._initialise_dlls(launcher)
            session = frida_calls.attach(launcher)
            self._sessions.append(session)
            session.enable_child_gating()

    def _initialise_dlls(self, pid: int) -> None:
        """Have a process that the runner or Frida holds initialise its DLLs. Call it before Frida attaches."""
        parent = api.parent(pid)
        if parent == os.getpid():
            initialise_dlls(pid, DEADLINE)
        elif parent in self._names or parent in self._launchers:
            # Frida's agent in the parent resumes the child when it tires of waiting. That must not come while
            # the child is running anyway, since the hold that it was meant to end would then last for ever.
            with kept_suspended(parent, for_good_on_failure=False):
                initialise_dlls(pid, DEADLINE)

    def _hook(self, hooking: Hooking, pid: int, parent: str | None) -> None:
        try:
            program = hooking.started(pid, Path(api.image(pid)), parent)
            self._initialise_dlls(pid)
        except OSError as error:
            raise RunFailedError(f"a program has ended, or runs elevated: {error.strerror}") from None
        self._names[pid] = program.name
        injection = hooking.hook(program, self._process.interrupt)
        if self._follows:
            injection.hold_children()

    def _dispatch(self, child: Any) -> None:
        """Follow a new child on a thread of its own. This runs on Frida's, which must not wait for Frida."""
        if child.parent_pid in self._names or child.parent_pid in self._launchers:
            worker = threading.Thread(target=self._work, args=(child.pid, child.parent_pid), daemon=True)
            worker.start()
            self._workers.append(worker)

    def _work(self, pid: int, parent: int) -> None:
        """Follow a held child and let it run. A failure ends the run."""
        assert self._hooking
        try:
            # Frida holds a child for only about 25 s, and hooking one can take longer on a busy guest.
            with kept_suspended(pid, for_good_on_failure=True):
                self._follow(self._hooking, pid, parent)
            self._device.resume(pid)
        except RunFailedError as error:
            self._hooking.fail(str(error))
        except Exception as error:
            self._hooking.fail(f"a program that it started could not be followed: {error}")

    def _follow(self, hooking: Hooking, pid: int, parent: int) -> None:
        """Hook the child of a hooked program. A launcher's child is the one to drive, or a launcher too."""
        name = Path(api.image(pid)).name
        if name.lower() in _THE_SYSTEMS:
            return
        if parent in self._names:
            self._hook(hooking, pid, self._names[parent])
            return
        with self._lock:
            is_launched = self._is_wanted(name) and self._launched in (None, pid)
            if is_launched:
                self._launched, self._was_held = pid, True
        if is_launched:
            self._taken.wait()  # The thread that drives the run hooks it.
        else:
            self._see_children_of(pid)
