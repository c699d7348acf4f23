"""Starts and watches the program and all that it starts. runner/windows/process.py is its counterpart."""

import contextlib
import os
import pwd
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, BinaryIO

from twinrun.runner.job import RefusedError
from twinrun.runner.linux import proc, terminal, trace, tree

assert sys.platform == "linux"

_ASK, _ADDR_NO_RANDOMIZE = 0xFFFFFFFF, 0x40000


def account(user: str | None) -> str | None:
    """Return the user to switch to, if any. Only root has to switch, and only root can."""
    if user is None or os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam(user).pw_name
    except KeyError:
        raise RefusedError(
            f"The guest has no user {user!r}.", "Name one that it has, such as nobody."
        ) from None


def named(name: str) -> set[int]:
    """Return the runner's descendants whose executable has this file name."""
    return {pid for pid in tree.descendants() if proc.is_named(pid, name)}


def fix_addresses(fixed: bool) -> None:
    """Turn random addresses off or on for the programs that this thread starts.

    It is set either way, so that a capture says what was really so.
    """
    personality = tree.libc.personality(_ASK) & ~_ADDR_NO_RANDOMIZE
    if fixed:
        personality |= _ADDR_NO_RANDOMIZE
    if tree.libc.personality(personality) == -1 and fixed:
        raise RefusedError(
            "The guest does not allow `fixed_addresses`.", "A container may need to allow `personality`."
        )


def _has_ended(child: int) -> bool:
    """Return whether a child has ended, without reaping it.

    A plain wait would also take the stops of a process that another thread traces.
    """
    state = os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    return state is not None and state.si_code != os.CLD_TRAPPED


class Process:
    """A started program, with every process below the runner counted as its own."""

    def __init__(
        self,
        argv: list[str],
        cwd: str,
        env: dict[str, str],
        stdout: BinaryIO,
        stderr: BinaryIO,
        held: bool,
        *,
        executable: str,
        user: str | None,
        on_terminal: tuple[str, ...] = (),
        before_exec: Callable[[], None] = lambda: None,
    ) -> None:
        """A `held` process is traced, and stops after its exec. It runs `before_exec` first.

        The streams named in `on_terminal` go to a terminal, and from there into `stdout`.
        """
        self._terminal = terminal.Terminal(Path(stdout.name), user) if on_terminal else None

        def prepare() -> None:
            tree.belong_to_parent()
            if on_terminal:
                terminal.take_terminal()
            before_exec()
            if held:
                trace.trace_me()

        try:
            self._child = subprocess.Popen(
                argv,
                executable=executable,
                cwd=cwd,
                env=env,
                stdin=self._terminal.device if self._terminal else subprocess.PIPE,
                stdout=self._terminal.device if self._terminal else stdout,
                stderr=subprocess.STDOUT if "stderr" in on_terminal else stderr,
                bufsize=0,
                start_new_session=True,
                preexec_fn=prepare,
                user=user,
                group=pwd.getpwnam(user).pw_gid if user else None,
                extra_groups=[] if user else None,
            )
        except BaseException:
            if self._terminal:
                self._terminal.remove()
            raise
        stdin = self._terminal or self._child.stdin
        assert stdin
        self.stdin: IO[bytes] | terminal.Terminal = stdin
        self.pid = self._child.pid
        self._status: int | None = None

    def adopt(self, pid: int) -> None:
        """Make `pid`, which a launcher started, the process that `wait` waits for."""
        if pid != self.pid:
            self.pid, self._status = pid, None

    def wait(self, timeout: float) -> int | None:
        """Return the exit code, or minus the signal that ended the process. Return None if the time ran out."""
        # Polled, because many builds of Python, uv's and conda's among them, have no pidfd_open.
        deadline = time.monotonic() + timeout
        while self._status is None:
            self._status = self._poll()
            if self._status is None:
                if time.monotonic() >= deadline:
                    break
                time.sleep(0.001)
        if self._terminal:
            self._terminal.drain()
        return self._status

    def _poll(self) -> int | None:
        if self.pid == self._child.pid:
            return self._poll_first()
        try:
            if not _has_ended(self.pid):
                return None
            return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        except ChildProcessError:
            # A launcher that waits for the program takes its status, and normally passes it on.
            return None if proc.image(self.pid) else self._poll_first()

    def _poll_first(self) -> int | None:
        with contextlib.suppress(ChildProcessError):  # Its status has been taken already.
            if not _has_ended(self._child.pid):
                return None
        return self._child.poll()

    def crash(self) -> str | None:
        """Return what ended the process, if it did not exit."""
        if self._status is None or self._status >= 0:
            return None
        return f"signal {-self._status} ({signal.strsignal(-self._status)})"

    def pids(self) -> list[int]:
        """Return the run's processes that are still alive."""
        return [pid for pid in tree.descendants() if proc.image(pid)]

    def writing(self, path: Path) -> bool:
        """Return whether any of the run's processes has the file open for writing, or mapped for it."""
        if self._terminal and path == self._terminal.transcript:
            path = self._terminal.path
        for pid in self.pids():
            for link in Path(f"/proc/{pid}/fd").glob("*"):
                with contextlib.suppress(OSError):
                    if link.samefile(path) and link.lstat().st_mode & stat.S_IWUSR:
                        return True
            if proc.maps_for_writing(pid, path):
                return True
        return False

    def interrupt(self) -> None:
        """End the program. Unlike `close`, another thread may call it."""
        with contextlib.suppress(ProcessLookupError):
            if self._status is None:
                os.kill(self.pid, signal.SIGKILL)

    def close(self) -> None:
        # All at once: a process that a sibling traces cannot be reaped while that sibling lives.
        tree.kill_descendants()
        self._child.poll()
        self.stdin.close()
        if self._terminal:
            self._terminal.remove()
