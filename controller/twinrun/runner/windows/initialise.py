"""Has a new process initialise its DLLs on its own first thread, as it does when nothing hooks it.

Windows runs every linked DLL's `DllMain` on the first thread that runs at all. In a process that was started
suspended, that would be the thread which brings Frida in, and what a DLL keeps for its thread would be lost.
"""

import ctypes
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import addressof, byref, c_size_t, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, INT, LONG, LPVOID
from dataclasses import dataclass

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.job import RunFailedError
from twinrun.runner.windows import api

THREAD_ALL_ACCESS = 0x1FFFFF
COMMIT_AND_RESERVE, PAGE_READWRITE, PAGE_EXECUTE_READ = 0x3000, 0x4, 0x20
CONTEXT_BYTES = 1232
_WAITING_LOOP = b"\x90\xeb\xfe"
"""A `nop`, and then a jump to itself. A thread that has not run yet seems to be at the `nop`, but never at the jump."""
_FIRST_PAUSE_MS, _LONGEST_PAUSE_MS = 10, 250
"""Each look at the thread interrupts it, so looks become rarer while it is at work."""
_ENDING_MS = 5000

_is_wow64 = api.checked("kernel32!IsWow64Process", BOOL, HANDLE, LPVOID)
_next_thread = api.bind("ntdll!NtGetNextThread", LONG, HANDLE, HANDLE, DWORD, DWORD, DWORD, LPVOID)
_suspend_thread = api.bind("kernel32!SuspendThread", INT, HANDLE)
_resume_thread = api.bind("kernel32!ResumeThread", INT, HANDLE)
_allocate = api.checked("kernel32!VirtualAllocEx", LPVOID, HANDLE, LPVOID, c_size_t, DWORD, DWORD)
_write = api.checked("kernel32!WriteProcessMemory", BOOL, HANDLE, LPVOID, LPVOID, c_size_t, LPVOID)
_protect = api.checked("kernel32!VirtualProtectEx", BOOL, HANDLE, LPVOID, c_size_t, DWORD, LPVOID)


@dataclass(frozen=True)
class _ContextKind:
    """How to get and set the registers of a thread, and where a CONTEXT has what is needed here."""

    prefix: str
    """What comes before `GetThreadContext` in the function's name."""
    flags_offset: int
    control_flags: int
    counter_offset: int
    counter_type: type[ctypes.c_uint32 | ctypes.c_uint64]


_X86 = _ContextKind("", 0, 0x10001, 0xB8, ctypes.c_uint32)
_X86_FROM_64_BITS = _ContextKind("Wow64", 0, 0x10001, 0xB8, ctypes.c_uint32)
_X64 = _ContextKind("", 0x30, 0x100001, 0xF8, ctypes.c_uint64)


class _ProgramCounter:
    """The address at which a suspended thread will go on."""

    def __init__(self, thread: int, kind: _ContextKind) -> None:
        self._thread = thread
        self._get = api.checked(f"kernel32!{kind.prefix}GetThreadContext", BOOL, HANDLE, LPVOID)
        self._set = api.checked(f"kernel32!{kind.prefix}SetThreadContext", BOOL, HANDLE, LPVOID)
        self._room = ctypes.create_string_buffer(CONTEXT_BYTES + 15)
        self._context = (addressof(self._room) + 15) & ~15
        DWORD.from_address(self._context + kind.flags_offset).value = kind.control_flags
        self._counter = kind.counter_type.from_address(self._context + kind.counter_offset)

    def read(self) -> int:
        self._get(self._thread, self._context)
        return self._counter.value

    def move(self, address: int) -> None:
        self.read()
        self._counter.value = address
        self._set(self._thread, self._context)


def initialise_dlls(pid: int, seconds: float) -> None:
    """Run a held process until its DLLs are initialised, and leave it held just before its entry point.

    A process that is not held is left alone. Raise RunFailedError if it ends first, or takes over `seconds`.
    """
    with _opened(pid) as (process, thread):
        if _suspend_thread(thread) > 0:
            try:
                _run_until_entry(process, thread, time.monotonic() + seconds)
            except OSError as error:
                # Calls fail a moment before a process that is ending is seen to have ended.
                if api.wait(process, _ENDING_MS) == 0:
                    raise RunFailedError("the program ended while its DLLs were loading") from None
                raise RunFailedError(f"the program could not be held: {error.strerror}") from None
        _resume_thread(thread)


def _run_until_entry(process: int, thread: int, deadline: float) -> None:
    """Let a thread that has yet to start do the loader's work. It is as often suspended afterwards as before."""
    counter = _ProgramCounter(thread, _context_kind(process))
    start, loop = counter.read(), _write_waiting_loop(process)
    counter.move(loop)
    holds_of_others, pause = 0, _FIRST_PAUSE_MS
    while counter.read() != loop + 1:
        if time.monotonic() > deadline:
            raise RunFailedError("the program's DLLs did not finish loading, so it could not be hooked")
        # Each call takes one hold off the thread, and returns how many it had.
        while _resume_thread(thread) > 1:
            holds_of_others += 1
        if api.wait(process, pause) == 0 or _suspend_thread(thread) < 0:
            raise ctypes.WinError(ctypes.get_last_error())
        pause = min(pause + pause // 2, _LONGEST_PAUSE_MS)
    counter.move(start)
    for _ in range(holds_of_others):
        _suspend_thread(thread)


@contextmanager
def _opened(pid: int) -> Iterator[tuple[int, int]]:
    """Yield handles to a process and to its first thread."""
    with ExitStack() as stack:
        process = api.open_process(api.PROCESS_ALL_ACCESS, False, pid)
        stack.callback(api.close_handle, process)
        thread = HANDLE()
        _next_thread(process, None, THREAD_ALL_ACCESS, 0, 0, byref(thread))
        if thread.value is None:
            raise RunFailedError("the program had ended before it could be hooked")
        stack.callback(api.close_handle, thread)
        yield process, thread.value


def _context_kind(process: int) -> _ContextKind:
    if sizeof(LPVOID) == 4:
        return _X86
    is_32_bit = BOOL()
    _is_wow64(process, byref(is_32_bit))
    return _X86_FROM_64_BITS if is_32_bit else _X64


def _write_waiting_loop(process: int) -> int:
    """Put `_WAITING_LOOP` into a page of its own, so that no code of the program is changed, and return its address."""
    size = len(_WAITING_LOOP)
    page: int = _allocate(process, None, size, COMMIT_AND_RESERVE, PAGE_READWRITE)
    _write(process, page, _WAITING_LOOP, size, None)
    _protect(process, page, size, PAGE_EXECUTE_READ, byref(DWORD()))
    return page
