"""The steps that send keys and work the mouse. Each first brings the window to the front, so that no other gets them."""

import sys
import time
from pathlib import PureWindowsPath

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.job import RunFailedError
from twinrun.runner.steps.desktop_terms import FRAMES, AwaitedPicture
from twinrun.runner.steps.drive import Drive
from twinrun.runner.windows import keyboard, libraries, mouse
from twinrun.runner.windows.mouse import Point
from twinrun.runner.windows.pace import Pace
from twinrun.runner.windows.window_steps import pace_of, wait_picture

_BETWEEN_KEYS = 0.05
_DOUBLE_CLICK = 0.5
"""Windows' usual limit, in seconds."""
_DIRECT_INPUT = {"dinput.dll", "dinput8.dll"}


def press(
    drive: Drive, chords: list[str], hold: float, frames: int = FRAMES, until: AwaitedPicture | None = None
) -> None:
    for chord in chords:
        pace = pace_of(drive, frames)
        pace.begin()
        with keyboard.keys_down(keyboard.keys_of_chord(chord)):
            _hold(drive, pace, hold, until)
        pace.allow_frames(_BETWEEN_KEYS)


def type_text(drive: Drive, text: str, hold: float, frames: int = FRAMES, keys: bool = True) -> None:
    """Type each character by its keys. One that has none, or each without `keys`, is sent as a character alone."""
    pace = pace_of(drive, frames)
    pace.begin()
    chords = [keyboard.keys_of_character(pace.window, character) if keys else None for character in text]
    if keys and None in chords and _has_direct_input(drive):
        # The text may be a password, so the character is not named.
        raise RunFailedError(
            f"character {chords.index(None) + 1} of the text has no key on the guest's keyboard layout, and the "
            "program uses DirectInput, which sees only keys. Change the text or the layout, or give the step "
            "`keys: false` if the program reads text from its window's messages"
        )
    for character, chord in zip(text, chords, strict=True):
        pace.window.focus()
        with keyboard.keys_down(chord) if chord else keyboard.character_down(character):
            pace.allow_frames(hold)
        pace.allow_frames()


def _has_direct_input(drive: Drive) -> bool:
    loaded = libraries.loaded(drive.process, children=True)
    return any(PureWindowsPath(path).name.lower() in _DIRECT_INPUT for path in loaded)


def move(drive: Drive, at: list[int], hold: float, frames: int = FRAMES) -> None:
    _point_at(drive, pace_of(drive, frames), Point(*at), hold)


def click(
    drive: Drive,
    at: list[int],
    button: str,
    hold: float,
    frames: int = FRAMES,
    until: AwaitedPicture | None = None,
) -> None:
    pace, place = pace_of(drive, frames), Point(*at)
    # A second click on one place needs no move, whose time would keep the two from being a double click.
    is_second = drive.pointer == place and time.monotonic() - drive.clicked < _DOUBLE_CLICK
    if not (is_second and pace.window.has_focus()):
        _point_at(drive, pace, place, hold)
    with mouse.button_down(pace, place, button):
        drive.clicked = time.monotonic()
        _hold(drive, pace, hold, until)
    pace.allow_frames(hold)


def drag(
    drive: Drive,
    at: list[int],
    to: list[int],
    button: str,
    hold: float,
    frames: int = FRAMES,
    until: AwaitedPicture | None = None,
) -> None:
    pace, start, end = pace_of(drive, frames), Point(*at), Point(*to)
    pace.window.part(*end)  # An end outside the window is refused before anything is picked up.
    # Many programs take the first move as the start of a drag, and follow only the later ones.
    halfway = Point((start.x + end.x) // 2, (start.y + end.y) // 2)
    _point_at(drive, pace, start, hold)
    with mouse.button_down(pace, start, button):
        pace.require_frames(hold)
        mouse.move_on(pace, start, halfway, hold)
        mouse.move_on(pace, halfway, end, hold)
        drive.pointer = end
        if until:
            wait_picture(drive, **until)
    pace.allow_frames(hold)


def scroll(drive: Drive, notches: int, at: list[int] | None, hold: float, frames: int = FRAMES) -> None:
    """Turn the wheel a notch at a time: at `at`, where the last step left the pointer, or in the window's middle."""
    pace = pace_of(drive, frames)
    inside = pace.window.client_area()
    place = Point(*(at or drive.pointer or (inside.width // 2, inside.height // 2)))
    _point_at(drive, pace, place, hold)
    for _ in range(abs(notches)):
        mouse.turn_wheel(pace, place, 1 if notches > 0 else -1)
        pace.allow_frames(hold)


def _point_at(drive: Drive, pace: Pace, place: Point, hold: float) -> None:
    mouse.point_at(pace, place, hold)
    drive.pointer, drive.clicked = place, 0.0


def _hold(drive: Drive, pace: Pace, seconds: float, until: AwaitedPicture | None) -> None:
    """Wait while a key or a button is down: for the seconds and the frames, and then for the picture."""
    pace.allow_frames(seconds)
    if until:
        wait_picture(drive, **until)
