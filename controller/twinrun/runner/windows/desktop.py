"""Finds the program's windows, and reads the desktop that they are on. Positions are in physical pixels."""

import ctypes
import struct
import sys
import time
from collections.abc import Collection
from ctypes import byref
from ctypes.wintypes import BOOL, DWORD, HANDLE, HWND, INT, LPARAM, LPVOID, LPWSTR, POINT, RECT
from dataclasses import dataclass

# ruff: noqa: E402
assert sys.platform == "win32"

import mss
import mss.tools

from twinrun.runner.windows import api
from twinrun.runner.windows.picture import Picture

SW_RESTORE = 9
DESKTOP_SWITCHDESKTOP = 0x100
WTS_CURRENT_SESSION, WTS_SESSION_INFO_EX, WTS_ACTIVE, WTS_LOCKED = 0xFFFFFFFF, 25, 0, 0

_Visitor = ctypes.WINFUNCTYPE(BOOL, HWND, LPARAM)
_each_window = api.bind("user32!EnumWindows", BOOL, _Visitor, LPARAM)
_owner = api.bind("user32!GetWindowThreadProcessId", DWORD, HWND, LPVOID)
_title = api.bind("user32!InternalGetWindowText", INT, HWND, LPWSTR, INT)
_is_visible = api.bind("user32!IsWindowVisible", BOOL, HWND)
_is_minimised = api.bind("user32!IsIconic", BOOL, HWND)
_show = api.bind("user32!ShowWindowAsync", BOOL, HWND, INT)
_foreground = api.bind("user32!GetForegroundWindow", HWND)
_set_foreground = api.bind("user32!SetForegroundWindow", BOOL, HWND)
_share_input = api.bind("user32!AttachThreadInput", BOOL, DWORD, DWORD, BOOL)
_client_rect = api.checked("user32!GetClientRect", BOOL, HWND, LPVOID)
_to_screen = api.checked("user32!ClientToScreen", BOOL, HWND, LPVOID)
_open_input_desktop = api.bind("user32!OpenInputDesktop", HANDLE, DWORD, BOOL, DWORD)
_close_desktop = api.bind("user32!CloseDesktop", BOOL, HANDLE)
_this_thread = api.bind("kernel32!GetCurrentThreadId", DWORD)
_query_session = api.bind("wtsapi32!WTSQuerySessionInformationW", BOOL, HANDLE, DWORD, INT, LPVOID, LPVOID)
_free_session = api.bind("wtsapi32!WTSFreeMemory", None, LPVOID)

# This makes the process DPI-aware, which must happen before any position is read.
mss.MSS().close()


class DesktopError(OSError):
    """The desktop did not do what a step asked. The message says why and what to do."""


@dataclass(frozen=True)
class Area:
    """A rectangle on the screen."""

    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class DesktopWindow:
    handle: int
    pid: int
    title: str

    def client_area(self) -> Area:
        """Return where the inside of the window is on the screen now."""
        size, corner = RECT(), POINT()
        _client_rect(self.handle, byref(size))
        _to_screen(self.handle, byref(corner))
        return Area(corner.x, corner.y, size.right, size.bottom)

    def part(self, x: int, y: int, width: int = 1, height: int = 1) -> Area:
        """Return where a part of the client area is on the screen now."""
        client = self.client_area()
        if not (0 <= x <= client.width - width and 0 <= y <= client.height - height):
            raise DesktopError(
                f"{width}x{height} at ({x}, {y}) is outside {self.title!r}, which is "
                f"{client.width}x{client.height} inside; read the position off a screenshot of the window"
            )
        return Area(client.left + x, client.top + y, width, height)

    def has_focus(self) -> bool:
        return bool(_foreground() == self.handle and not _is_minimised(self.handle))

    def focus(self, timeout: float = 10) -> None:
        """Bring the window to the front, or raise DesktopError."""
        deadline = time.monotonic() + timeout
        while not self.has_focus():
            if time.monotonic() > deadline:
                raise DesktopError(f"{self.title!r} does not come to the front; {_focus_advice()}")
            if _is_minimised(self.handle):
                _show(self.handle, SW_RESTORE)
            # Only a thread that shares the input of the window in front may put another there.
            front = _owner(_foreground(), None)
            _share_input(_this_thread(), front, True)
            _set_foreground(self.handle)
            _share_input(_this_thread(), front, False)
            time.sleep(0.05)

    def difference(self, x: int, y: int, picture: Picture) -> int:
        """Return how far the part of the window whose top left is (x, y) is from `picture`: 0 to 255."""
        return picture.difference(grab(self.part(x, y, picture.width, picture.height)))


def windows(pids: Collection[int] | None = None) -> list[DesktopWindow]:
    """Return the visible top-level windows of these processes, or of all, front to back."""
    found = []

    def visit(handle: int, _: int) -> bool:
        pid, title = DWORD(), ctypes.create_unicode_buffer(512)
        _owner(handle, byref(pid))
        if _is_visible(handle) and (pids is None or pid.value in pids):
            _title(handle, title, len(title))
            found.append(DesktopWindow(handle, pid.value, title.value))
        return True

    _each_window(_Visitor(visit), 0)
    return found


def find_window(pids: Collection[int] | None, title: str = "") -> DesktopWindow | None:
    """Return the frontmost of `windows(pids)` whose title contains `title`, in any case."""
    return next((window for window in windows(pids) if title.casefold() in window.title.casefold()), None)


def grab(area: Area | None = None) -> Picture:
    """Return what the screen shows in `area`, or on all monitors."""
    try:
        with mss.MSS() as screen:
            shot = screen.grab(vars(area) if area else screen.monitors[0])
    except mss.ScreenShotError as error:
        raise DesktopError(f"the screen cannot be read ({error}); {_focus_advice()}") from error
    return Picture(shot.width, shot.height, shot.rgb)


def screenshot(window: DesktopWindow | None = None) -> bytes:
    """Return a PNG of the whole desktop, or of a window's client area, whose pixels are the positions of steps."""
    picture = grab(window.client_area() if window else None)
    return mss.tools.to_png(picture.rgb, (picture.width, picture.height), level=1) or b""


def is_unlocked() -> bool:
    """Return whether this session's desktop takes input: not locked, disconnected or behind a UAC prompt."""
    desktop = _open_input_desktop(0, False, DESKTOP_SWITCHDESKTOP)
    if not desktop:
        return False
    _close_desktop(desktop)
    # Since Windows 10 the lock screen is drawn on the user's own desktop, so ask the session too.
    info, size = LPVOID(), DWORD()
    if not _query_session(None, WTS_CURRENT_SESSION, WTS_SESSION_INFO_EX, byref(info), byref(size)):
        return True
    state, lock = struct.unpack_from("<ii", ctypes.string_at(info, size.value), 12)
    _free_session(info)
    return bool(state == WTS_ACTIVE and lock != WTS_LOCKED)


def _focus_advice() -> str:
    if is_unlocked():
        return "close whatever covers it on the guest, and run the program in a window"
    return "the desktop is locked or disconnected: unlock it at the guest's console"
