"""What the commands that read captures share."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from twinrun.captures.capture import Capture, damaged, open_capture
from twinrun.captures.verify import verify
from twinrun.errors import UsageError

Source = Capture | Path | str


def opened(source: Source, layouts: Path | str | None = None, *, verified: bool = False) -> Capture:
    """`layouts` is a probe or a file of layouts, to use in place of those that the capture was made with."""
    capture = source if isinstance(source, Capture) else open_capture(source)
    if verified:
        refuse_damaged(capture)
    if layouts is None:
        return capture
    from twinrun.captures.layouts import with_layouts  # Its schemas are slow to import.

    return with_layouts(capture, layouts)


def refuse_damaged(capture: Capture) -> None:
    if problems := verify(capture.folder):
        raise damaged(capture.folder, "; ".join(problems))


def same_layouts(capture: Capture, model: Capture) -> Capture:
    """`capture`, read with the layouts of `model`: under two layouts, equal bytes would differ."""
    probe = capture.manifest["probe"]
    declares = probe["declares"] | {"layouts": model.manifest["probe"]["declares"].get("layouts", {})}
    return replace(capture, manifest=capture.manifest | {"probe": probe | {"declares": declares}})


@contextmanager
def write_file(path: Path, sources: Iterable[Capture]) -> Iterator[BinaryIO]:
    """The file appears only once it is whole, so a failure leaves an earlier one as it was."""
    target = path.resolve()
    for capture in sources:
        if target.is_relative_to(capture.folder.resolve()):
            raise UsageError(f"{path} lies in a capture, which never changes.", "Name a file outside it.")
    # A device or a pipe cannot be replaced, only written to.
    special = path.exists() and not path.is_file()
    draft = path if special else target.with_name(f".twinrun-{os.urandom(4).hex()}")
    try:
        with draft.open("wb") as file:
            yield file
        if not special:
            draft.replace(target)
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}.", "Name a file in a folder of yours."
        ) from None
    finally:
        if not special and os.path.lexists(draft):
            draft.unlink()
