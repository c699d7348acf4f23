"""A program and all that it starts, in a job object that ends them with the runner."""

import ctypes
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import byref, c_size_t, c_ssize_t, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, INT, LARGE_INTEGER, LONG, LPCWSTR, LPVOID, UINT
from pathlib import Path
from typing import IO, BinaryIO

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.job import RefusedError, RunFailedError
from twinrun.runner.windows import api
from twinrun.runner.windows.crash import CrashWatch, describe, is_fault

CREATE_SUSPENDED = 0x4
SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX = 0x1, 0x2
LIMIT_DIE_ON_UNHANDLED_EXCEPTION, LIMIT_KILL_ON_JOB_CLOSE = 0x400, 0x2000
JOB_PROCESS_ID_LIST, JOB_EXTENDED_LIMITS = 3, 9
MOST_PROCESSES = 4096
KILL_SECONDS = 60
FILE_READ_DATA, FILE_SHARE_READ_DELETE, OPEN_EXISTING, ERROR_SHARING_VIOLATION = 0x1, 0x5, 3, 32

_create_job = api.checked("kernel32!CreateJobObjectW", HANDLE, LPVOID, LPVOID)
_query_job = api.checked("kernel32!QueryInformationJobObject", BOOL, HANDLE, INT, LPVOID, DWORD, LPVOID)
_assign = api.checked("kernel32!AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
_terminate_job = api.checked("kernel32!TerminateJobObject", BOOL, HANDLE, UINT)
_exit_code = api.checked("kernel32!GetExitCodeProcess", BOOL, HANDLE, LPVOID)
_list_processes = api.checked("kernel32!K32EnumProcesses", BOOL, LPVOID, DWORD, LPVOID)
_set_error_mode = api.bind("kernel32!SetErrorMode", UINT, UINT)
_open_file = api.bind("kernel32!CreateFileW", c_ssize_t, LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE)
_suspend = api.bind("ntdll!NtSuspendProcess", LONG, HANDLE)
_resume = api.bind("ntdll!NtResumeProcess", LONG, HANDLE)


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (
        ("times", LARGE_INTEGER * 2),
        ("flags", DWORD),
        ("working_set", c_size_t * 2),
        ("process_limit", DWORD),
        ("affinity", c_size_t),
        ("classes", DWORD * 2),
        ("io", LARGE_INTEGER * 6),
        ("memory", c_size_t * 4),
    )


class _ProcessIds(ctypes.Structure):
    _fields_ = (("assigned", DWORD), ("listed", DWORD), ("ids", c_size_t * MOST_PROCESSES))


def account(user: str | None) -> str | None:
    """Return None, since only root switches to another user, and Windows has no root."""
    return None


def named(name: str) -> set[int]:
    """Return all processes whose executable has this file name. Steam, say, has a stranger start the game."""
    ids, used = (DWORD * MOST_PROCESSES)(), DWORD()
    _list_processes(ids, sizeof(ids), byref(used))
    found = set()
    for pid in ids[: used.value // sizeof(DWORD)]:
        with suppress(OSError):  # Gone by now, or the system's own.
            if Path(api.image(pid)).name.casefold() == name.casefold():
                found.add(pid)
    return found


@contextmanager
def kept_suspended(pid: int, *, for_good_on_failure: bool) -> Iterator[None]:
    """Keep a process's present threads from running, whoever else resumes them."""
    handle = api.open_process(api.PROCESS_ALL_ACCESS, False, pid)
    try:
        _suspend(handle)
        yield
    except BaseException:
        if not for_good_on_failure:
            _resume(handle)
        raise
    else:
        _resume(handle)
    finally:
        api.close_handle(handle)


def fix_addresses(fixed: bool) -> None:
    if fixed:
        raise RefusedError("`fixed_addresses` works only on Linux.", "Leave it out for this guest.")


class Process:
    """A started program. A held one runs no instruction of its own until `release`."""

    def __init__(
        self,
        argv: list[str],
        cwd: str,
        env: dict[str, str],
        stdout: BinaryIO,
        stderr: BinaryIO,
        held: bool,
        *,
        executable: str | None = None,
        user: str | None = None,
        on_terminal: tuple[str, ...] = (),
        before_exec: Callable[[], None] | None = None,
    ) -> None:
        if on_terminal:
            raise RefusedError(
                "`terminal` works only on Linux.", "Leave it out for this guest, or use a Linux guest."
            )
        # The program inherits this, so a crash or a missing DLL ends it with no dialog to wait on.
        _set_error_mode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX)
        self._child = subprocess.Popen(
            argv,
            executable=executable,
            bufsize=0,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            creationflags=CREATE_SUSPENDED,
        )
        assert self._child.stdin
        self.stdin: IO[bytes] = self._child.stdin
        self.pid = self._child.pid
        self._watch: CrashWatch | None = None
        self._handles: list[int] = []
        self._jobs: list[int] = []
        self._code: int | None = None
        self._held = True
        try:
            self.adopt(self.pid)
        except RunFailedError:
            self._child.kill()
            raise
        self.job = self._jobs[0]
        """The job object of the first process, and so of all that it starts."""
        if not held:
            self.release()

    def release(self) -> None:
        if self._held:
            self._held = False
            _resume(self._handles[0])

    def adopt(self, pid: int) -> None:
        """Make `pid`, which a launcher started, the process that `wait` waits for and `close` also ends."""
        try:
            self._handles.append(api.open_process(api.PROCESS_ALL_ACCESS, False, pid))
            # Asked in this order, a process that ends in between does not pass for a live one outside the jobs.
            is_in_a_job = pid in self.pids()
            has_ended = api.wait(self._handles[-1], 0) == 0
            if not self._jobs or not (is_in_a_job or has_ended):
                # A job of its own, since only an empty one can take a process that is in another's job.
                self._jobs.append(_create_job(None, None))
                limits = _ExtendedLimits(flags=LIMIT_KILL_ON_JOB_CLOSE | LIMIT_DIE_ON_UNHANDLED_EXCEPTION)
                api.set_job_information(self._jobs[-1], JOB_EXTENDED_LIMITS, byref(limits), sizeof(limits))
                _assign(self._jobs[-1], self._handles[-1])
        except OSError as error:
            raise RunFailedError(f"the program has ended, or runs elevated: {error.strerror}") from None
        self.pid, self._code = pid, None

    def watch_for_crash(self, dump: Path) -> None:
        """Keep evidence if the process crashes; see CrashWatch for what the program can notice."""
        with suppress(OSError):  # It has a debugger already. The exit code still tells of a crash.
            self._watch = CrashWatch(self.pid, dump)

    def reported_libraries(self) -> set[str]:
        """Return the paths of the DLLs that the watch for a crash has seen the process load."""
        return set(self._watch.libraries) if self._watch else set()

    def crash(self) -> str | None:
        """Return what ended the process, if it did not exit."""
        if self._code is None:
            return None
        if self._watch and (crash := self._watch.result()):
            return str(crash)
        return describe(self._code) if is_fault(self._code) else None

    def writing(self, path: Path) -> bool:
        """Return whether the file is open for writing. Asking reads nothing, and lets the file be renamed."""
        handle = _open_file(str(path), FILE_READ_DATA, FILE_SHARE_READ_DELETE, None, OPEN_EXISTING, 0, None)
        if handle == -1:
            return ctypes.get_last_error() == ERROR_SHARING_VIOLATION
        api.close_handle(handle)
        return False

    def wait(self, timeout: float) -> int | None:
        """Return the exit code (unsigned, so a crash reads 0xC0000005), or None if the time ran out."""
        if self._code is None and api.wait(self._handles[-1], round(timeout * 1000)) == 0:
            code = DWORD()
            _exit_code(self._handles[-1], byref(code))
            self._code = code.value
        return self._code

    def pids(self) -> list[int]:
        found: list[int] = []
        for job in self._jobs:
            listing = _ProcessIds()
            _query_job(job, JOB_PROCESS_ID_LIST, byref(listing), sizeof(listing), None)
            found += listing.ids[: listing.listed]
        return found

    def interrupt(self) -> None:
        """End the program. Unlike `close`, another thread may call it."""
        for job in self._jobs:
            _terminate_job(job, 1)

    def close(self) -> None:
        """End every process of the job, wait until they are gone, and give back the handles."""
        self.interrupt()
        deadline = time.monotonic() + KILL_SECONDS
        while self.pids() or self.wait(0) is None:
            if time.monotonic() > deadline:
                raise TimeoutError(f"processes {self.pids()} still run {KILL_SECONDS} s after being ended")
            time.sleep(0.005)
        self._child.wait()
        if self._watch:
            self._watch.result()  # Which deletes the dump of a fault that the program survived.
        with suppress(OSError):
            self.stdin.close()
        for handle in (*self._jobs, *self._handles):
            api.close_handle(handle)
        self._jobs, self._handles, self._held = [], [], False
