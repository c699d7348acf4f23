"""Sends keys and clicks as a keyboard and a mouse would.

Each call first brings the window to the front, so that nothing is typed into another program.
"""

import sys
import time
from contextlib import ExitStack
from ctypes.wintypes import DWORD, INT, LPVOID

# ruff: noqa: E402
assert sys.platform == "win32"

import pydirectinput

from twinrun.runner.windows import api
from twinrun.runner.windows.desktop import DesktopError, DesktopWindow

_BETWEEN_CHORDS = 0.05
BUTTONS = {"left": (0x2, 0x4), "right": (0x8, 0x10), "middle": (0x20, 0x40)}
"""The flags for down and up."""
MOVE_ON_THE_WHOLE_DESKTOP = 0xC001
DESKTOP_LEFT_TOP_WIDTH_HEIGHT = (76, 77, 78, 79)

_mouse_event = api.bind("user32!mouse_event", None, DWORD, DWORD, DWORD, DWORD, LPVOID)
_metric = api.bind("user32!GetSystemMetrics", INT, INT)

# By default the library refuses to work while the pointer is in a corner, where a fresh guest has it.
pydirectinput.FAILSAFE = False
pydirectinput.PAUSE = None


def key_names(chord: str) -> list[str]:
    """Return the keys of a chord such as "ctrl+s", named by their place on a US keyboard."""
    names = [name.strip().lower() for name in chord.split("+")]
    for name in names:
        if not pydirectinput.is_valid_key(name):
            raise DesktopError(f"{chord!r} has no key named {name!r}; write keys like enter, f5 or ctrl+s")
    return names


def press(window: DesktopWindow, chord: str, hold: float) -> None:
    """Press the keys of `chord` in order, by scan code, hold them, and let go in reverse."""
    names = key_names(chord)
    window.focus()
    with ExitStack() as held:
        for name in names:
            held.callback(pydirectinput.keyUp, name)
            _require_sent(pydirectinput.keyDown(name, auto_shift=False))
        time.sleep(hold)
    time.sleep(_BETWEEN_CHORDS)


def type_text(window: DesktopWindow, text: str, hold: float) -> None:
    """Type characters, the same ones on any keyboard layout. A program that reads keys needs `press`."""
    for character in text:
        if character in "\n\t":
            press(window, "enter" if character == "\n" else "tab", hold)
            continue
        window.focus()
        _require_sent(pydirectinput.unicode_charDown(character))
        time.sleep(hold)
        pydirectinput.unicode_charUp(character)


def click(window: DesktopWindow, x: int, y: int, button: str, hold: float) -> None:
    """Click at (x, y), counted from the top left of the window's client area."""
    window.focus()
    place = window.part(x, y)
    left, top, width, height = map(_metric, DESKTOP_LEFT_TOP_WIDTH_HEIGHT)
    # The middle of the pixel, in 65,536ths of the desktop.
    across = (2 * (place.left - left) + 1) * 0x8000 // width
    down = (2 * (place.top - top) + 1) * 0x8000 // height
    # A move comes first, since a menu takes a click on what it saw under the pointer a frame earlier.
    # The button's events carry the position too, so nothing that moves the pointer meanwhile misplaces them.
    for flags in (0, *BUTTONS[button]):
        _mouse_event(MOVE_ON_THE_WHOLE_DESKTOP | flags, across, down, 0, None)
        time.sleep(hold)


def _require_sent(sent: bool) -> None:
    if not sent:
        raise DesktopError(
            "Windows refused the input; unlock the desktop, and do not run the program elevated"
        )
