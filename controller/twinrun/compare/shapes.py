"""Compares the shapes of two captures' outputs: their links, empty folders and modes."""

from twinrun.captures.capture import Capture
from twinrun.formats.base import Difference


def shape_differences(a: Capture, b: Capture) -> list[Difference]:
    """Return the shapes that differ, or none if either capture did not record them."""
    if a.shapes is None or b.shapes is None:
        return []
    return [
        Difference(name, _shape(a, name), _shape(b, name))
        for name in sorted(a.shapes.keys() | b.shapes.keys())
        if a.shapes.get(name) != b.shapes.get(name)
    ]


def same_outputs(a: Capture, b: Capture) -> bool:
    """Return whether the results are equal in all that both captures recorded."""
    return a.contents == b.contents and not shape_differences(a, b)


def shape_notes(a: Capture, b: Capture) -> list[str]:
    """Return a note if one capture has shapes that could not be compared."""
    if (a.shapes is None or b.shapes is None) and (a.shapes or b.shapes):
        return ["Links, empty folders and modes were not compared, because one capture does not record them."]
    return []


def _shape(capture: Capture, name: str) -> str | None:
    """Return an output's shape in words, or None if the run has nothing of that name."""
    if capture.shapes and name in capture.shapes:
        return capture.shapes[name]
    if name in capture.outputs or any(output.startswith(f"{name}/") for output in capture.outputs):
        return "the usual mode"
    return None
