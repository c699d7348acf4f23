"""Moves the mouse for two kinds of program at once.

Most programs read where the system's pointer is. A game that reads DirectInput sees only how far the mouse has moved,
and adds that up to a cursor of its own. So the pointer is put in its place without a move, and then held there while
the mouse makes the moves that bring such a cursor to the same place.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int
from ctypes.wintypes import BOOL, DWORD, INT, LONG, LPVOID, POINT, RECT, UINT
from typing import NamedTuple

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.windows import api
from twinrun.runner.windows.desktop import Area, DesktopError, whole_desktop
from twinrun.runner.windows.pace import Pace

MOVE, WHEEL, NOTCH = 0x1, 0x800, 120
BUTTONS = {"left": (0x2, 0x4), "right": (0x8, 0x10), "middle": (0x20, 0x40)}
"""The flags for down and up."""
SPI_GETMOUSE, SPI_SETMOUSE = 3, 4
_FAR = 10_000
"""A move of this length takes a game's cursor to the edge of any window."""
_TRIES = 20

_mouse_event = api.bind("user32!mouse_event", None, DWORD, LONG, LONG, LONG, LPVOID)
_place_pointer = api.checked("user32!SetCursorPos", BOOL, INT, INT)
_pointer_position = api.checked("user32!GetCursorPos", BOOL, LPVOID)
_confine_pointer = api.checked("user32!ClipCursor", BOOL, LPVOID)
_confinement = api.checked("user32!GetClipCursor", BOOL, LPVOID)
_system_parameter = api.checked("user32!SystemParametersInfoW", BOOL, UINT, UINT, LPVOID, UINT)


class Point(NamedTuple):
    """A position, counted from the top left of the inside of a window."""

    x: int
    y: int


def point_at(pace: Pace, place: Point, hold: float) -> None:
    """Bring the pointer to `place` from wherever it is. A game's own cursor goes by way of the top left corner."""
    for _ in range(_TRIES):
        pace.window.focus()
        pixel = pace.window.part(*place)
        _place_pointer(pixel.left, pixel.top)
        pace.require_frames()  # Under Wine that reaches DirectInput a little later, as stray moves.
        if not _move_in_place(pixel, -_FAR, -_FAR):
            continue
        pace.require_frames(
            hold
        )  # A game adds up the moves of one frame before it stops its cursor at the edge.
        if _move_in_place(pixel, place.x, place.y):
            pace.require_frames(
                hold
            )  # A menu takes a click on what it saw under the pointer a frame earlier.
            return
    raise DesktopError("the pointer does not stay in its place; see that nobody moves the guest's mouse")


def move_on(pace: Pace, start: Point, end: Point, hold: float) -> None:
    """Move the pointer from `start`, where it is known to be, to `end`."""
    pixel = pace.window.part(*end)
    with _without_acceleration():
        _mouse_event(MOVE, end.x - start.x, end.y - start.y, 0, None)
    pace.require_frames(hold)
    if not _is_pointer_on(pixel):  # The system scales moves by the user's setting for the pointer's speed.
        with _pointer_held(pixel):
            pace.require_frames(hold)


@contextmanager
def button_down(pace: Pace, place: Point, button: str) -> Iterator[None]:
    """Press a button at `place`, where the pointer has been brought, and afterwards let go of it."""
    down, up = BUTTONS[button]
    with _pointer_held(pace.window.part(*place)):
        _mouse_event(down, 0, 0, 0, None)
    try:
        yield
    finally:
        _mouse_event(up, 0, 0, 0, None)


def turn_wheel(pace: Pace, place: Point, notches: int) -> None:
    with _pointer_held(pace.window.part(*place)):
        _mouse_event(WHEEL, 0, 0, notches * NOTCH, None)


def _move_in_place(pixel: Area, across: int, down: int) -> bool:
    """Move the mouse with the pointer held on `pixel`. Return whether it stayed: any program may free it meanwhile."""
    with _without_acceleration(), _pointer_held(pixel):
        _mouse_event(MOVE, across, down, 0, None)
        return _is_pointer_on(pixel)


def _is_pointer_on(pixel: Area) -> bool:
    position = POINT()
    _pointer_position(byref(position))
    return (position.x, position.y) == (pixel.left, pixel.top)


@contextmanager
def _pointer_held(pixel: Area) -> Iterator[None]:
    """Hold the system's pointer on one pixel of the screen. Afterwards it is as confined as the program had it."""
    before = RECT()
    _confinement(byref(before))
    _confine_pointer(byref(RECT(pixel.left, pixel.top, pixel.left + 1, pixel.top + 1)))
    try:
        yield
    finally:
        was_free = Area.of(before) == whole_desktop()
        _confine_pointer(None if was_free else byref(before))


@contextmanager
def _without_acceleration() -> Iterator[None]:
    """Turn the pointer's acceleration off, without storing that. Wine applies it to what DirectInput sees too."""
    before = (c_int * 3)()
    _system_parameter(SPI_GETMOUSE, 0, before, 0)
    _system_parameter(SPI_SETMOUSE, 0, (c_int * 3)(), 0)
    try:
        yield
    finally:
        _system_parameter(SPI_SETMOUSE, 0, before, 0)
