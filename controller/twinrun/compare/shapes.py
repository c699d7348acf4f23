"""Where the links, empty folders and modes of two captures' outputs differ."""

from twinrun.captures.capture import Capture
from twinrun.formats.base import Difference


def shape_differences(a: Capture, b: Capture) -> list[Difference]:
    """Return none if either capture did not record them."""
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
    if (a.shapes is None or b.shapes is None) and (a.shapes or b.shapes):
        return ["Links, empty folders and modes were not compared, because one capture does not record them."]
    return []


def _shape(capture: Capture, name: str) -> str | None:
    if capture.shapes and name in capture.shapes:
        return capture.shapes[name]
    if name in capture.outputs or any(each.startswith(f"{name}/") for each in capture.outputs):
        return "the usual mode"
    return None
