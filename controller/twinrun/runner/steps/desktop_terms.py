"""What the controller and the runner must both know of the desktop steps."""

from typing import TypedDict

VERBS = (
    "wait_window",
    "focus",
    "press",
    "type",
    "move",
    "click",
    "drag",
    "scroll",
    "wait_picture",
    "screenshot",
)
"""The steps that use the desktop."""
SCREENSHOTS = "screenshots"
"""The folder of the screenshots, in a capture and among its outputs."""
FRAMES = 3
"""For how many of the program's frames an input lasts, unless its step says otherwise."""


class AwaitedPicture(TypedDict):
    """A picture that a step waits for, and where in the window it belongs."""

    at: list[int]
    size: list[int]
    pixels: str
    """Three bytes a pixel, compressed and in base 64."""
    tolerance: int
