"""Presses keys as a keyboard would, by scan code, which is all that DirectInput sees."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes.wintypes import DWORD, HANDLE, INT, LPVOID, LPWSTR, SHORT, UINT, WCHAR

# ruff: noqa: E402
assert sys.platform == "win32"

import pydirectinput

from twinrun.runner.windows import api
from twinrun.runner.windows.desktop import DesktopError, DesktopWindow

Key = str | int
"""A key's name on a US keyboard, or its scan code."""

VK_CAPITAL = 0x14
MAPVK_VK_TO_VSC = 0
LEAVE_KEYBOARD_STATE = 4
SHIFT = 1
_MODIFIERS = {SHIFT: ("shift", 0x10), 2: ("ctrl", 0x11), 4: ("alt", 0x12)}
"""For each bit of what VkKeyScanEx says must be held: the key's name and its virtual key."""
_NAMED_CHARACTERS = {"\n": "enter", "\t": "tab"}

_layout_of = api.bind("user32!GetKeyboardLayout", HANDLE, DWORD)
_find_key = api.bind("user32!VkKeyScanExW", SHORT, WCHAR, HANDLE)
_map_key = api.bind("user32!MapVirtualKeyExW", UINT, UINT, UINT, HANDLE)
_translate = api.bind("user32!ToUnicodeEx", INT, UINT, UINT, LPVOID, LPWSTR, INT, UINT, HANDLE)
_key_state = api.bind("user32!GetKeyState", SHORT, INT)

# By default the library refuses to work while the pointer is in a corner, where a fresh guest has it.
pydirectinput.FAILSAFE = False
pydirectinput.PAUSE = None


def keys_of_chord(chord: str) -> list[Key]:
    """Return the keys of a chord such as "ctrl+s", named by their place on a US keyboard."""
    names = [name.strip().lower() for name in chord.split("+")]
    for name in names:
        if not pydirectinput.is_valid_key(name):
            raise DesktopError(f"{chord!r} has no key named {name!r}; write keys like enter, f5 or ctrl+s")
    return list(names)


def keys_of_character(window: DesktopWindow, character: str) -> list[Key] | None:
    """Return the chord that gives this character on the window's keyboard layout, or None if there is none."""
    if character in _NAMED_CHARACTERS:
        return [_NAMED_CHARACTERS[character]]
    layout = _layout_of(window.thread())
    if ord(character) > 0xFFFF or (found := _find_key(character, layout)) == -1:
        return None
    modifiers, virtual_key = divmod(found, 0x100)
    scan_code = _map_key(virtual_key, MAPVK_VK_TO_VSC, layout)
    # Caps Lock turns Shift around for some keys, and a dead key gives nothing yet. So the layout is asked again.
    for bits in (modifiers, modifiers ^ SHIFT):
        held = [modifier for bit, modifier in _MODIFIERS.items() if bits & bit]
        state = (ctypes.c_ubyte * 256)()
        state[VK_CAPITAL] = _key_state(VK_CAPITAL) & 1
        for _, modifier_key in held:
            state[modifier_key] = 0x80
        typed = ctypes.create_unicode_buffer(8)
        length = _translate(virtual_key, scan_code, state, typed, len(typed), LEAVE_KEYBOARD_STATE, layout)
        if scan_code and length == 1 and typed[0] == character:
            return [*(name for name, _ in held), scan_code]
    return None


@contextmanager
def keys_down(keys: list[Key]) -> Iterator[None]:
    """Press the keys in order, and afterwards let go of them in reverse."""
    with ExitStack() as held:
        for key in keys:
            if isinstance(key, str):
                held.callback(pydirectinput.keyUp, key)
                _require_sent(pydirectinput.keyDown(key, auto_shift=False))
            else:
                held.callback(pydirectinput.scancode_keyUp, key)
                _require_sent(pydirectinput.scancode_keyDown(key))
        yield


@contextmanager
def character_down(character: str) -> Iterator[None]:
    """Send a character with no key. Only a program that reads its window's messages gets it."""
    if character in _NAMED_CHARACTERS:
        with keys_down([_NAMED_CHARACTERS[character]]):
            yield
        return
    _require_sent(pydirectinput.unicode_charDown(character))
    try:
        yield
    finally:
        pydirectinput.unicode_charUp(character)


def _require_sent(sent: bool) -> None:
    if not sent:
        raise DesktopError(
            "Windows refused the input; unlock the desktop, and do not run the program elevated"
        )
