"""The steps that drive a program through its window. They need nothing inside its process."""

import base64
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.job import PRIVATE, RunFailedError
from twinrun.runner.steps.drive import Drive
from twinrun.runner.windows import desktop, inputs
from twinrun.runner.windows.picture import Picture

SCREENSHOTS = "screenshots"


def _window(drive: Drive) -> desktop.DesktopWindow:
    """Wait for the window that the steps act on, and return it.

    It is found anew for window step, since a game replaces its window when it changes its display mode.
    """

    def others() -> str:
        titles = ", ".join(repr(window.title) for window in desktop.windows(drive.process.pids()))
        return f"the program's windows are {titles}" if titles else "the program has no window"

    return drive.until(lambda: desktop.find_window(drive.process.pids(), drive.title), others)


def wait_window(drive: Drive, title: str) -> None:
    drive.title = title
    _window(drive)


def focus(drive: Drive) -> None:
    _window(drive).focus()


def press(drive: Drive, chords: list[str], hold: float) -> None:
    for chord in chords:
        inputs.press(_window(drive), chord, hold)


def type_text(drive: Drive, text: str, hold: float) -> None:
    inputs.type_text(_window(drive), text, hold)


def click(drive: Drive, at: list[int], button: str, hold: float) -> None:
    inputs.click(_window(drive), at[0], at[1], button, hold)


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

    drive.until(matches, lambda: state)


def screenshot(drive: Drive, name: str) -> None:
    window = _window(drive)
    window.focus()
    _keep(drive.folder / SCREENSHOTS, name, window)


def keep_failure(drive: Drive) -> None:
    """Put pictures of the desktop and of the window into the capture of a run that has failed.

    The desktop shows a dialog in the way, and the window has the positions that steps take.
    """
    with suppress(OSError):  # A locked desktop cannot be read, and the step's own failure matters more.
        # Anything may be open on the desktop, so its picture is not for sharing.
        _keep(drive.folder / PRIVATE, "failed-desktop", None)
        if window := desktop.find_window(drive.process.pids(), drive.title):
            _keep(drive.folder / SCREENSHOTS, "failed-window", window)


def _keep(folder: Path, name: str, window: desktop.DesktopWindow | None) -> None:
    image = desktop.screenshot(window)
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.png").write_bytes(image)


_STEPS: dict[str, Callable[..., None]] = {
    "type": type_text,
    **{step.__name__: step for step in (wait_window, focus, press, click, wait_picture, screenshot)},
}


def perform(verb: str, drive: Drive, **settings: object) -> None:
    try:
        _STEPS[verb](drive, **settings)
    except OSError as error:
        raise RunFailedError(str(error)) from None
