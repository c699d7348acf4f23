"""The program and everything that it starts. runner/windows/process.py is its counterpart."""

import contextlib
import os
import pwd
import select
import signal
import subprocess
import sys
from pathlib import Path
from typing import IO, BinaryIO

from twinrun.runner.job import RefusedError
from twinrun.runner.linux import hold, tree

assert sys.platform == "linux"

_ASK, _ADDR_NO_RANDOMIZE = 0xFFFFFFFF, 0x40000


def account(user: str | None) -> str | None:
    """The user to switch to. Only root has to, and only root can."""
    if user is None or os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam(user).pw_name
    except KeyError:
        raise RefusedError(
            f"The guest has no user {user!r}.", "Name one that it has, such as nobody."
        ) from None


def fix_addresses(fixed: bool) -> None:
    """For the programs that this thread starts. Always set, so that a capture says what was really so."""
    others = tree.libc.personality(_ASK) & ~_ADDR_NO_RANDOMIZE
    if tree.libc.personality(others | _ADDR_NO_RANDOMIZE * fixed) == -1 and fixed:
        raise RefusedError(
            "The guest does not allow `fixed_addresses`.", "A container may need to allow `personality`."
        )


class Process:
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
    ) -> None:
        def prepare() -> None:
            tree.belong_to_parent()
            if held:
                hold.trace_me()

        self._child = subprocess.Popen(
            argv,
            executable=executable,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            bufsize=0,
            start_new_session=True,
            preexec_fn=prepare,
            user=user,
            group=pwd.getpwnam(user).pw_gid if user else None,
            extra_groups=[] if user else None,
        )
        assert self._child.stdin
        self.stdin: IO[bytes] = self._child.stdin
        self.pid = self._child.pid
        self._handle = os.pidfd_open(self.pid)
        self._status: int | None = None
        try:
            self._hold = hold.Hold(self.pid) if held else None
        except BaseException:
            self.close()
            raise

    def release(self) -> None:
        if self._hold:
            self._hold.release()

    def adopt(self, pid: int) -> None:
        """Waits on a process that the first one started, in its place."""
        os.close(self._handle)
        self.pid, self._handle = pid, os.pidfd_open(pid)

    def wait(self, timeout: float) -> int | None:
        """The exit code, or minus the signal that ended it. None while it runs."""
        if self._status is None and select.select([self._handle], [], [], timeout)[0]:
            try:
                if self.pid == self._child.pid:
                    self._status = self._child.wait()
                else:
                    self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            except ChildProcessError:
                # A launcher that waits for the program has taken its status, and normally passes it on.
                self._status = self._child.poll()
        return self._status

    def crash(self) -> str | None:
        """What ended it, if it did not exit."""
        if self._status is None or self._status >= 0:
            return None
        return f"signal {-self._status} ({signal.strsignal(-self._status)})"

    def pids(self) -> list[int]:
        return [pid for pid in tree.descendants() if tree.image(pid)]

    def image(self, pid: int) -> str:
        return tree.image(pid)

    def writing(self, path: Path) -> bool:
        """Whether any of the run's processes has the file open for writing."""
        for pid in self.pids():
            for link in Path(f"/proc/{pid}/fd").glob("*"):
                with contextlib.suppress(OSError):
                    if link.samefile(path) and link.lstat().st_mode & 0o200:
                        return True
        return False

    def interrupt(self) -> None:
        """Ends the program. Unlike `kill`, another thread may call it."""
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handle, signal.SIGKILL)

    def kill(self) -> None:
        # All at once: a process that a sibling traces cannot be reaped while that sibling lives.
        tree.kill_descendants()
        self._child.poll()

    def close(self) -> None:
        self.kill()
        self.stdin.close()
        os.close(self._handle)
