"""Takes evidence of a crash from outside the process: the exception, its place and a minidump."""

import ctypes
import sys
import threading
from concurrent.futures import Future
from ctypes import addressof, byref, c_size_t, c_void_p, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, INT, LONG, LPVOID, LPWSTR
from dataclasses import dataclass
from pathlib import Path

# ruff: noqa: E402
assert sys.platform == "win32"

import msvcrt

from twinrun.runner.windows import api

EXCEPTION_EVENT, CREATE_PROCESS_EVENT, EXIT_PROCESS_EVENT, LOAD_DLL_EVENT = 1, 3, 5, 6
DBG_CONTINUE, DBG_EXCEPTION_NOT_HANDLED = 0x10002, 0x80010001
STATUS_INVALID_HANDLE = 0xC0000008
BREAKPOINTS = (0x80000003, 0x4000001F)
PROCESS_WOW64_INFORMATION = 26
PEB_BEING_DEBUGGED = 2
THREAD_GET_CONTEXT = 0x8
# This dump has threads, stacks and modules. Fuller dumps hold the environment block, and with it people's secrets.
MINIDUMP_NORMAL = 0
# Where CONTEXT keeps its flags, and the flags that ask for the registers, by the size of our pointers.
CONTEXT_FLAGS = {4: (0, 0x1000F), 8: (0x30, 0x10000F)}
CONTEXT_BYTES = 1232
# Wine reports exceptions only while the process's "being debugged" flag is set, so there it stays set.
UNDER_WINE = hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")

_NAMES = {
    0x80000003: "breakpoint",
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC0000094: "division by zero",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL is missing",
    0xC0000374: "heap corruption",
    0xC0000409: "stack overrun or abort",
    0xE06D7363: "uncaught C++ exception",
}

_become_debugger = api.bind("ntdll!DbgUiConnectToDbg", LONG)
_debug_object = api.bind("ntdll!DbgUiGetThreadDebugObject", HANDLE)
_attach = api.bind("ntdll!NtDebugActiveProcess", DWORD, HANDLE, HANDLE)
_next_event = api.checked("kernel32!WaitForDebugEvent", BOOL, LPVOID, DWORD)
_continue = api.bind("kernel32!ContinueDebugEvent", BOOL, DWORD, DWORD, DWORD)
_write = api.bind("kernel32!WriteProcessMemory", BOOL, HANDLE, LPVOID, LPVOID, c_size_t, LPVOID)
_query_memory = api.bind("kernel32!VirtualQueryEx", c_size_t, HANDLE, LPVOID, LPVOID, c_size_t)
_mapped_file = api.bind("kernel32!K32GetMappedFileNameW", DWORD, HANDLE, LPVOID, LPWSTR, DWORD)
_final_path = api.bind("kernel32!GetFinalPathNameByHandleW", DWORD, HANDLE, LPWSTR, DWORD, DWORD)
_open_thread = api.bind("kernel32!OpenThread", HANDLE, DWORD, BOOL, DWORD)
_get_context = api.bind("kernel32!GetThreadContext", BOOL, HANDLE, LPVOID)
_write_dump = api.bind("dbghelp!MiniDumpWriteDump", BOOL, HANDLE, DWORD, HANDLE, INT, LPVOID, LPVOID, LPVOID)


class _Exception(ctypes.Structure):
    _fields_ = (
        ("code", DWORD),
        ("flags", DWORD),
        ("nested", c_void_p),
        ("address", c_size_t),
        ("count", DWORD),
        ("parameters", c_size_t * 15),
        ("first_chance", DWORD),
    )


class _Detail(ctypes.Union):
    _fields_ = (("exception", _Exception), ("file", HANDLE), ("exit_code", DWORD))


class _Event(ctypes.Structure):
    _fields_ = (("kind", DWORD), ("pid", DWORD), ("thread", DWORD), ("detail", _Detail))


class _DumpException(ctypes.Structure):
    _pack_ = 4
    _layout_ = "ms"
    _fields_ = (("thread", DWORD), ("pointers", c_void_p), ("in_the_client", BOOL))


@dataclass(frozen=True)
class Crash:
    """An exception that a process met, and where."""

    code: int
    address: int
    module: str | None
    """None when the address is in no module; `offset` is then the address."""
    offset: int
    dump: Path | None

    def __str__(self) -> str:
        place = f"{self.module}+{self.offset:#x}" if self.module else f"{self.address:#x}, in no module"
        dump = f"; its minidump is {self.dump.parent.name}/{self.dump.name}" if self.dump else ""
        return f"{describe(self.code)} at {place}{dump}"


def is_fault(code: int) -> bool:
    """Return whether an exception's code, or the exit code that it becomes, is one of Windows' errors."""
    return code >> 28 == 0xC


def describe(code: int) -> str:
    """Return an exception's code in words, with its name if it is a common one."""
    if code in _NAMES:
        return f"exception {code:#010x} ({_NAMES[code]})"
    return f"exception {code:#010x}"


class CrashWatch:
    """Follows a process as a debugger that changes no code and hands every exception back.

    On Windows IsDebuggerPresent stays false and the debug heap off. A program that asks the kernel can
    still tell, and Windows skips a debugged program's own last-resort exception filter.
    """

    def __init__(self, pid: int, dump: Path) -> None:
        self._pid, self._dump = pid, dump
        self.libraries: list[str] = []
        """The path of each DLL that the process has loaded, which Windows tells a debugger anyway."""
        self._suspect: Crash | None = None
        self._just_saved = False
        self._attached: Future[None] = Future()
        self._ended: Future[Crash | None] = Future()
        # Windows gives debug events only to the thread that attached.
        threading.Thread(target=self._run, daemon=True).start()
        self._attached.result()

    def result(self) -> Crash | None:
        """Wait for the process to end, and return its crash if it had one."""
        return self._ended.result()

    def _run(self) -> None:
        """Attach, follow the process to its end, and keep the last fault only if it became the exit code."""
        try:
            self._process = api.open_process(api.PROCESS_ALL_ACCESS, False, self._pid)
            try:
                # Not DebugActiveProcess, whose extra thread would initialise a held process's DLLs.
                _become_debugger()
                if status := _attach(self._process, _debug_object()):
                    raise OSError(f"process {self._pid} cannot be watched for a crash: status {status:#x}")
                code = self._follow()
            finally:
                api.close_handle(self._process)
            if self._suspect and self._suspect.code != code:
                self._suspect = None
                self._dump.unlink(missing_ok=True)
            self._ended.set_result(self._suspect)
        except Exception as error:
            if self._attached.done():
                self._ended.set_exception(error)
            else:
                self._attached.set_exception(error)

    def _follow(self) -> int:
        """Answer the process's debug events until it exits, and return its exit code."""
        event = _Event()
        while True:
            _next_event(byref(event), api.INFINITE)
            if event.kind in (CREATE_PROCESS_EVENT, LOAD_DLL_EVENT) and event.detail.file:
                if event.kind == LOAD_DLL_EVENT:
                    self._note_library(event.detail.file)
                api.close_handle(event.detail.file)
            if event.kind == CREATE_PROCESS_EVENT and not UNDER_WINE:
                self._clear_debugged_flag()
            reply = self._on_exception(event) if event.kind == EXCEPTION_EVENT else DBG_CONTINUE
            _continue(event.pid, event.thread, reply)
            if event.kind == CREATE_PROCESS_EVENT:
                # Windows has a hold of its own on the first thread until that answer. `initialise_dlls` must not
                # count it among those to put back, or the thread would stay suspended for ever.
                self._attached.set_result(None)
            if event.kind == EXIT_PROCESS_EVENT:
                return int(event.detail.exit_code)

    def _note_library(self, file: int) -> None:
        path = ctypes.create_unicode_buffer(api.LONGEST_PATH)
        if _final_path(file, path, len(path), 0):
            # The path comes in the long form: \\?\C:\folder, or \\?\UNC\server\share.
            self.libraries.append(path.value.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\"))

    def _clear_debugged_flag(self) -> None:
        # The flag turns on the debug heap, whose fill patterns would make uninitialised memory agree.
        basic, peb32 = (c_size_t * 6)(), c_size_t()
        api.query_process(self._process, api.PROCESS_BASIC_INFORMATION, basic, sizeof(basic), None)
        api.query_process(self._process, PROCESS_WOW64_INFORMATION, byref(peb32), sizeof(peb32), None)
        for peb in filter(None, (basic[1], peb32.value)):
            _write(self._process, peb + PEB_BEING_DEBUGGED, b"\0", 1, None)

    def _on_exception(self, event: _Event) -> int:
        """Keep evidence of an exception that may be fatal, and return the debugger's answer to it."""
        exception = event.detail.exception
        if exception.first_chance and exception.code == STATUS_INVALID_HANDLE:
            return DBG_CONTINUE  # CloseHandle raises this only under a debugger.
        if exception.code in BREAKPOINTS and self._locate(exception.address)[0] == "ntdll.dll":
            return DBG_CONTINUE  # The loader's greeting to a debugger.
        # A program that catches its own fault and exits gives no second chance, so faults are noted at
        # the first. The exit code then says whether the last one was fatal.
        is_repeat = self._suspect is not None and self._suspect.address == exception.address
        if exception.first_chance:
            is_news = is_fault(exception.code) and not is_repeat
        else:
            is_news = not (is_repeat and self._just_saved)
        self._just_saved = False
        if is_news:
            module, offset = self._locate(exception.address)
            # The agent faults on purpose whenever it tries an unreadable pointer, either in Frida's module or in the
            # code that it generates, which lies in none. A wild jump that nothing handles gets its second chance.
            may_be_the_agents = module is None or module.startswith("frida-agent")
            if not (exception.first_chance and may_be_the_agents):
                self._suspect = Crash(exception.code, exception.address, module, offset, self._save(event))
                self._just_saved = True
        return DBG_EXCEPTION_NOT_HANDLED

    def _locate(self, address: int) -> tuple[str | None, int]:
        """Return the module that has the address and the offset in it, or else None and the address."""
        region, path = (c_size_t * 7)(), ctypes.create_unicode_buffer(1024)
        if not _mapped_file(self._process, address, path, len(path)):
            return None, address
        _query_memory(self._process, address, region, sizeof(region))
        return Path(path.value).name, address - region[1]

    def _save(self, event: _Event) -> Path | None:
        """Write a minidump of the exception, and return its path. Return None if Windows cannot."""
        room = ctypes.create_string_buffer(CONTEXT_BYTES + 15)
        context = (addressof(room) + 15) & ~15
        where, flags = CONTEXT_FLAGS[sizeof(c_void_p)]
        DWORD.from_address(context + where).value = flags
        thread = _open_thread(THREAD_GET_CONTEXT, False, event.thread)
        _get_context(thread, context)
        api.close_handle(thread)
        pointers = (c_void_p * 2)(addressof(event.detail), context)
        cause = _DumpException(event.thread, addressof(pointers), False)
        with self._dump.open("wb") as file:
            handle = msvcrt.get_osfhandle(file.fileno())
            if _write_dump(self._process, self._pid, handle, MINIDUMP_NORMAL, byref(cause), None, None):
                return self._dump
        self._dump.unlink()
        return None
