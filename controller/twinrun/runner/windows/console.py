"""A pseudo-console for a program that needs a terminal. runner/linux/terminal.py is its counterpart."""

import ctypes
import msvcrt
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from ctypes import byref, c_size_t, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, LONG, LPCWSTR, LPVOID, LPWSTR, WORD
from pathlib import Path

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.job import TERMINAL_COLUMNS, TERMINAL_ROWS, RefusedError
from twinrun.runner.windows import api

CREATE_SUSPENDED, CREATE_UNICODE_ENVIRONMENT, EXTENDED_STARTUPINFO_PRESENT = 0x4, 0x400, 0x80000
STARTF_USESTDHANDLES, ATTRIBUTE_PSEUDOCONSOLE = 0x100, 0x20016
_PAUSE, _LONGEST_SETTLING = 0.25, 2.0

_start_attributes = api.bind("kernel32!InitializeProcThreadAttributeList", BOOL, LPVOID, DWORD, DWORD, LPVOID)
_set_attribute = api.checked(
    "kernel32!UpdateProcThreadAttribute", BOOL, LPVOID, DWORD, c_size_t, LPVOID, c_size_t, LPVOID, LPVOID
)
_delete_attributes = api.bind("kernel32!DeleteProcThreadAttributeList", None, LPVOID)
_create_process = api.checked(
    "kernel32!CreateProcessW",
    BOOL,
    LPCWSTR,
    LPWSTR,
    LPVOID,
    LPVOID,
    BOOL,
    DWORD,
    LPVOID,
    LPCWSTR,
    LPVOID,
    LPVOID,
)
_terminate = api.bind("kernel32!TerminateProcess", BOOL, HANDLE, DWORD)


class _StartupInfo(ctypes.Structure):
    _fields_ = (
        ("size", DWORD),
        ("texts", LPWSTR * 3),
        ("geometry", DWORD * 7),
        ("flags", DWORD),
        ("words", WORD * 2),
        ("reserved", LPVOID),
        ("standard_handles", HANDLE * 3),
        ("attributes", LPVOID),
    )


class _ProcessInfo(ctypes.Structure):
    _fields_ = (("process", HANDLE), ("thread", HANDLE), ("pid", DWORD), ("thread_id", DWORD))


class Console:
    """Like the pipe that it replaces, it takes the program's input through `write` and `close`."""

    def __init__(self, transcript: Path) -> None:
        try:
            create = api.bind("kernel32!CreatePseudoConsole", LONG, DWORD, HANDLE, HANDLE, DWORD, LPVOID)
        except AttributeError:
            raise RefusedError(
                "`terminal` needs Windows 10 version 1809 or later.", "Leave it out for this guest."
            ) from None
        console_input, keys = os.pipe()
        screen, console_output = os.pipe()
        self._keys = os.fdopen(keys, "wb", buffering=0)
        self._handle = HANDLE()
        size = TERMINAL_ROWS << 16 | TERMINAL_COLUMNS
        handles = map(msvcrt.get_osfhandle, (console_input, console_output))
        status = create(size, *handles, 0, byref(self._handle))
        os.close(console_input)
        os.close(console_output)
        self._last_shown = time.monotonic()
        self._thread = threading.Thread(target=self._copy, args=(screen, transcript), daemon=True)
        self._thread.start()
        if status < 0:
            self._keys.close()
            raise ctypes.WinError(status)
        self._started = _ProcessInfo()

    def start(self, executable: str | None, argv: list[str], cwd: str, env: dict[str, str]) -> int:
        """Starts a suspended process on the console, and gives its id."""
        needed = c_size_t()
        _start_attributes(None, 1, 0, byref(needed))
        attributes = ctypes.create_string_buffer(needed.value)
        _start_attributes(attributes, 1, 0, byref(needed))
        # Null standard handles become the console's. Left unset, they would be the runner's own pipes.
        startup = _StartupInfo(
            size=sizeof(_StartupInfo), flags=STARTF_USESTDHANDLES, attributes=ctypes.addressof(attributes)
        )
        line = ctypes.create_unicode_buffer(subprocess.list2cmdline(argv))
        block = ctypes.create_unicode_buffer("".join(f"{name}={env[name]}\0" for name in sorted(env)))
        flags = CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT
        try:
            _set_attribute(attributes, 0, ATTRIBUTE_PSEUDOCONSOLE, self._handle, sizeof(HANDLE), None, None)
            _create_process(
                executable, line, None, None, False, flags, block, cwd, byref(startup), byref(self._started)
            )
        except OSError:
            self.remove()
            raise
        finally:
            _delete_attributes(attributes)
        return int(self._started.pid)

    def write(self, data: bytes | memoryview, /) -> int:
        """Types some of `data`, and says how much. A line break is the Enter key."""
        return self._keys.write(bytes(data).replace(b"\n", b"\r"))

    def close(self) -> None:
        """Does nothing. Closing a console's input would close the console, and end the program."""

    def settle(self) -> None:
        """Waits for the console to draw what a program wrote just before it ended."""
        began = time.monotonic()
        while (now := time.monotonic()) < began + _LONGEST_SETTLING:
            if now >= max(began, self._last_shown) + _PAUSE:
                return
            time.sleep(0.01)

    def remove(self) -> None:
        """Ends the process that `start` started, if it still runs, and then the console."""
        if self._started.process:
            _terminate(self._started.process, 1)
            api.close_handle(self._started.process)
            api.close_handle(self._started.thread)
        api.bind("kernel32!ClosePseudoConsole", None, HANDLE)(self._handle)
        self._thread.join(10)
        with suppress(OSError):
            self._keys.close()

    def _copy(self, screen: int, transcript: Path) -> None:
        with os.fdopen(screen, "rb", buffering=0) as source, transcript.open("ab", buffering=0) as file:
            while shown := source.read(4096):
                file.write(shown)
                self._last_shown = time.monotonic()
