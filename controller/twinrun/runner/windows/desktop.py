"""Finds the program's windows, and reads the desktop that they are on. Positions are in physical pixels."""

import ctypes
import struct
import sys
import time
from collections.abc import Collection
from ctypes import byref, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, HWND, INT, LPARAM, LPVOID, LPWSTR, POINT, RECT, UINT, WPARAM
from dataclasses import dataclass
from itertools import takewhile

# ruff: noqa: E402
assert sys.platform == "win32"

import mss
import mss.tools

from twinrun.runner.windows import api
from twinrun.runner.windows.foreground import focus_holder, foreground_window, window_owner
from twinrun.runner.windows.picture import Picture

SW_RESTORE = 9
WM_NULL = 0
GA_ROOT = 2
DESKTOP_LEFT_TOP_WIDTH_HEIGHT = (76, 77, 78, 79)
DESKTOP_SWITCHDESKTOP = 0x100
WTS_CURRENT_SESSION, WTS_SESSION_INFO_EX, WTS_ACTIVE, WTS_LOCKED = 0xFFFFFFFF, 25, 0, 0
DWMWA_CORNER_PREFERENCE, DWMWCP_DO_NOT_ROUND = 33, 1
_GRID_PIXELS = 64
"""The spacing of the points at which a picture is tested for a cover. A notification is larger than this."""

_Visitor = ctypes.WINFUNCTYPE(BOOL, HWND, LPARAM)
_each_window = api.bind("user32!EnumWindows", BOOL, _Visitor, LPARAM)
_title = api.bind("user32!InternalGetWindowText", INT, HWND, LPWSTR, INT)
_is_visible = api.bind("user32!IsWindowVisible", BOOL, HWND)
_is_minimised = api.bind("user32!IsIconic", BOOL, HWND)
_is_window = api.bind("user32!IsWindow", BOOL, HWND)
_send_message = api.bind("user32!SendMessageTimeoutW", LPARAM, HWND, UINT, WPARAM, LPARAM, UINT, UINT, LPVOID)
_window_rect = api.bind("user32!GetWindowRect", BOOL, HWND, LPVOID)
_window_at = api.bind("user32!WindowFromPoint", HWND, POINT)
_ancestor = api.bind("user32!GetAncestor", HWND, HWND, UINT)
_metric = api.bind("user32!GetSystemMetrics", INT, INT)
_show = api.bind("user32!ShowWindowAsync", BOOL, HWND, INT)
_set_foreground = api.bind("user32!SetForegroundWindow", BOOL, HWND)
_share_input = api.bind("user32!AttachThreadInput", BOOL, DWORD, DWORD, BOOL)
_client_rect = api.checked("user32!GetClientRect", BOOL, HWND, LPVOID)
_to_screen = api.checked("user32!ClientToScreen", BOOL, HWND, LPVOID)
_open_input_desktop = api.bind("user32!OpenInputDesktop", HANDLE, DWORD, BOOL, DWORD)
_close_desktop = api.bind("user32!CloseDesktop", BOOL, HANDLE)
_set_attribute = api.bind("dwmapi!DwmSetWindowAttribute", INT, HWND, DWORD, LPVOID, DWORD)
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

    @classmethod
    def of(cls, rect: RECT) -> "Area":
        return cls(rect.left, rect.top, rect.right - rect.left, rect.bottom - rect.top)

    def overlap(self, other: "Area") -> "Area | None":
        left, top = max(self.left, other.left), max(self.top, other.top)
        right = min(self.left + self.width, other.left + other.width)
        bottom = min(self.top + self.height, other.top + other.height)
        return Area(left, top, right - left, bottom - top) if left < right and top < bottom else None

    def middle(self) -> POINT:
        return POINT(self.left + self.width // 2, self.top + self.height // 2)

    def grid(self, spacing: int) -> list[POINT]:
        """Return points that are at most `spacing` apart, out to all four edges."""
        right, bottom = self.left + self.width - 1, self.top + self.height - 1
        columns, rows = (
            [*range(self.left, right, spacing), right],
            [*range(self.top, bottom, spacing), bottom],
        )
        return [POINT(x, y) for y in rows for x in columns]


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

    def exists(self) -> bool:
        return bool(_is_window(self.handle))

    def thread(self) -> int:
        return int(window_owner(self.handle, None))

    def answers(self) -> bool:
        """Return whether the window's thread reads an empty message within a quarter of a second."""
        return bool(_send_message(self.handle, WM_NULL, 0, 0, 0, 250, None))

    def obstruction(self, area: Area, pids: Collection[int]) -> str | None:
        """Return why the screen does not show `area` of this window, if it does not. Those of `pids` may cover it."""
        if area.overlap(whole_desktop()) != area:
            return f"a part of {self.title!r} is off the screen; give the guest a larger one, or the step a `region`"
        for point in self._points_to_test(area):
            other = window_on_top_at(point)
            if other and other.handle != self.handle and other.pid not in pids:
                return f"the window {other.title!r} of another program covers {self.title!r}; close it"
        return None

    def _points_to_test(self, area: Area) -> list[POINT]:
        """Return where to ask which window is on top. A list of windows does not say: many are visible only in name.

        The middle of each window in front finds even a small one. A grid finds the notifications and the other
        panels of Windows itself, which it leaves out of the list.
        """
        in_front = takewhile(lambda window: window.handle != self.handle, windows())
        overlaps = (area.overlap(window.frame()) for window in in_front)
        return [*(shared.middle() for shared in overlaps if shared), *area.grid(_GRID_PIXELS)]

    def frame(self) -> Area:
        """Return where the whole window is on the screen now."""
        frame = RECT()
        _window_rect(self.handle, byref(frame))
        return Area.of(frame)

    def has_focus(self) -> bool:
        return bool(foreground_window() == self.handle and not _is_minimised(self.handle))

    def focus(self, timeout: float = 10) -> None:
        """Bring all of the window to the front, or raise DesktopError."""
        # Windows 11 rounds a window's corners, and shows there what is behind it. Pictures would then depend on that,
        # and a black one would not be all black. Older systems refuse the attribute.
        _set_attribute(self.handle, DWMWA_CORNER_PREFERENCE, byref(DWORD(DWMWCP_DO_NOT_ROUND)), sizeof(DWORD))
        deadline = time.monotonic() + timeout
        while not self.has_focus():
            if time.monotonic() > deadline:
                raise DesktopError(f"{self.title!r} does not come to the front; {_focus_advice()}")
            if _is_minimised(self.handle):
                _show(self.handle, SW_RESTORE)
            # Only a thread that shares the input of the window in front may put another there.
            front = window_owner(foreground_window(), None)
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
        if _is_visible(handle):
            window = _described(handle)
            if pids is None or window.pid in pids:
                found.append(window)
        return True

    _each_window(_Visitor(visit), 0)
    return found


def window_on_top_at(point: POINT) -> DesktopWindow | None:
    """Return the top-level window that a click on this point of the screen would reach."""
    handle = _ancestor(_window_at(point), GA_ROOT)
    return _described(handle) if handle else None


def _described(handle: int) -> DesktopWindow:
    pid, title = DWORD(), ctypes.create_unicode_buffer(512)
    window_owner(handle, byref(pid))
    _title(handle, title, len(title))
    return DesktopWindow(handle, pid.value, title.value)


def find_window(pids: Collection[int] | None, title: str = "") -> DesktopWindow | None:
    """Return the frontmost of `windows(pids)` whose title contains `title`, in any case."""
    return next((window for window in windows(pids) if title.casefold() in window.title.casefold()), None)


def whole_desktop() -> Area:
    """Return the rectangle around all monitors."""
    return Area(*map(_metric, DESKTOP_LEFT_TOP_WIDTH_HEIGHT))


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
    return png(grab(window.client_area() if window else None))


def png(picture: Picture) -> bytes:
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
    if not is_unlocked():
        return "the desktop is locked or disconnected: unlock it at the guest's console"
    usual = "close whatever covers it on the guest, and run the program in a window"
    if holder := focus_holder():
        return f"the focus is held by {holder}: {holder.remedy() or usual}"
    return usual
