"""The steps that find the program's window and look at it."""

import base64
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.job import PRIVATE
from twinrun.runner.steps.desktop_terms import FRAMES, SCREENSHOTS
from twinrun.runner.steps.drive import Drive
from twinrun.runner.windows import desktop
from twinrun.runner.windows.pace import Pace
from twinrun.runner.windows.picture import Picture

T = TypeVar("T")

_REST, _LONGEST_REST = 3, 1.0
"""After a look at the desktop, the runner rests so many times as long, but for at most so many seconds."""
_STILL = 0.5
"""For how many seconds a picture that is an output must have stayed the same."""


def _watch(drive: Drive, look: Callable[[], T | None], state: Callable[[], str]) -> T:
    """Wait as `Drive.until` does. On a slow guest, constant looking would take the processor from the program."""

    def look_and_rest() -> T | None:
        began = time.monotonic()
        found = look()
        if not found:
            drive.cancelled.wait(min(_REST * (time.monotonic() - began), _LONGEST_REST))
        return found

    return drive.until(look_and_rest, state)


def _window(drive: Drive) -> desktop.DesktopWindow:
    """Wait for the window that the steps act on, and return it.

    It is found anew for each step, since a game replaces its window when it changes its display mode.
    """

    def others() -> str:
        titles = ", ".join(repr(window.title) for window in desktop.windows(drive.process.pids()))
        return f"the program's windows are {titles}" if titles else "the program has no window"

    return _watch(drive, lambda: desktop.find_window(drive.process.pids(), drive.title), others)


def pace_of(drive: Drive, frames: int) -> Pace:
    """Wait for the window, and return how to wait for its frames. Each such wait may take the step's whole time."""
    return Pace(_window(drive), frames, drive.timeout, drive.cancelled)


def wait_window(drive: Drive, title: str) -> None:
    drive.title = title
    _window(drive)


def focus(drive: Drive) -> None:
    _window(drive).focus()


def wait_picture(drive: Drive, at: list[int], size: list[int], pixels: str, tolerance: int) -> None:
    """Wait until a part of the window looks like the picture, whose `pixels` are compressed and in base 64."""
    picture = Picture(size[0], size[1], zlib.decompress(base64.b64decode(pixels)))
    state = ""

    def matches() -> bool:
        nonlocal state
        try:
            window = _window(drive)
            window.focus()  # The screen is read, so nothing may cover the window.
            difference = window.difference(at[0], at[1], picture)
        except OSError as error:  # A window that is still opening may be too small, or about to be replaced.
            state = str(error)
            return False
        state = f"a colour differs by {difference} of 255, and `tolerance` is {tolerance}"
        return difference <= tolerance

    _watch(drive, matches, lambda: state)


def screenshot(drive: Drive, name: str, region: list[int] | None = None, is_output: bool = False) -> None:
    if is_output:
        picture = _settled_picture(drive, region)
        drive.outputs.add(f"{SCREENSHOTS}/{name}.png", picture.canonical_png())
    else:
        window = _window(drive)
        window.focus()
        picture = desktop.grab(_area(window, region))
    _keep(drive.folder / SCREENSHOTS, name, desktop.png(picture))


def _area(window: desktop.DesktopWindow, region: list[int] | None) -> desktop.Area:
    return window.part(*region) if region else window.client_area()


def _settled_picture(drive: Drive, region: list[int] | None) -> Picture:
    """Wait for a picture that is evidence of what the program did.

    Two runs would also agree on a blank picture, on another program's window, or on a frame from before their work.
    """
    pace_of(drive, FRAMES).begin()
    last: Picture | None = None
    state = ""

    def settled() -> Picture | None:
        nonlocal last, state
        pace = pace_of(drive, FRAMES)
        pace.window.focus()
        area = _area(pace.window, region)
        picture = desktop.grab(area)
        if objection := pace.window.obstruction(area, drive.process.pids()) or picture.blankness():
            last, state = None, objection
        elif picture != last:
            state = "the picture keeps changing; give the step a `region` that leaves out what moves"
            last = picture
            pace.require_frames(_STILL)  # A program that is busy has not drawn its result yet.
        else:
            return picture
        return None

    return drive.until(settled, lambda: state)


def keep_failure(drive: Drive) -> None:
    """Put pictures of the desktop and of the window into the capture of a run that has failed.

    The desktop shows a dialog in the way, and the window has the positions that steps take.
    """
    with suppress(OSError):  # A locked desktop cannot be read, and the step's own failure matters more.
        # Anything may be open on the desktop, so its picture is not for sharing.
        _keep(drive.folder / PRIVATE, "failed-desktop", desktop.screenshot())
        if window := desktop.find_window(drive.process.pids(), drive.title):
            _keep(drive.folder / SCREENSHOTS, "failed-window", desktop.screenshot(window))


def _keep(folder: Path, name: str, image: bytes) -> None:
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.png").write_bytes(image)
