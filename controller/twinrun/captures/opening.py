"""Opens a capture that the user named, with the checks and the layouts that its command asks for."""

from pathlib import Path

from twinrun.captures.capture import Capture, damaged, open_capture
from twinrun.captures.verify import problems_of

CaptureOrPath = Capture | Path | str
"""A capture as the Python API takes it: already open, or its folder."""


def opened(source: CaptureOrPath, layouts: Path | str | None = None, *, verified: bool = False) -> Capture:
    """Return the capture, after checking its files against their hashes.

    `layouts` is a probe or a file of layouts, to use in place of those that the capture was made with. With `verified`,
    the capture must pass all of `verify`: it has lost no events and gained no files.
    """
    capture = source if isinstance(source, Capture) else open_capture(source)
    problems = problems_of(capture) if verified else capture.file_problems()
    if problems:
        raise damaged(capture.folder, "; ".join(problems))
    if layouts is None:
        return capture
    from twinrun.captures.declared import with_layouts  # Its schemas are slow to import.

    return with_layouts(capture, layouts)


def same_layouts(capture: Capture, model: Capture) -> Capture:
    """Return `capture` as it reads with the layouts of `model`. Under two layouts, equal bytes would differ."""
    layouts = model.request.probe.declares.get("layouts", {})
    return capture.declaring(capture.request.probe.declares | {"layouts": layouts})
