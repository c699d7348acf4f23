"""The steps that drive a program through its window. They need nothing inside its process."""

import sys
from collections.abc import Callable

# ruff: noqa: E402
assert sys.platform == "win32"

from twinrun.runner.job import RunFailedError
from twinrun.runner.steps.drive import Drive
from twinrun.runner.windows import input_steps, window_steps

_STEPS: dict[str, Callable[..., None]] = {
    "wait_window": window_steps.wait_window,
    "focus": window_steps.focus,
    "wait_picture": window_steps.wait_picture,
    "screenshot": window_steps.screenshot,
    "press": input_steps.press,
    "type": input_steps.type_text,
    "move": input_steps.move,
    "click": input_steps.click,
    "drag": input_steps.drag,
    "scroll": input_steps.scroll,
}


def perform(verb: str, drive: Drive, **settings: object) -> None:
    try:
        _STEPS[verb](drive, **settings)
    except OSError as error:
        raise RunFailedError(str(error)) from None
