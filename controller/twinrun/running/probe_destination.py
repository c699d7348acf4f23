"""Refuses a bad place for a probe that a command is to write, at once and not after its runs."""

import os
from pathlib import Path

from twinrun.captures.capture import refuse_inside_capture
from twinrun.captures.output_file import in_the_way
from twinrun.errors import UsageError
from twinrun.probe.load import Probe
from twinrun.probe.plan import make_plan


def require_place_for_probe(path: Path, included: Probe, role: str, *, force: bool) -> None:
    """Raise an error unless a probe that includes another may go to `path`.

    Not even `force` replaces the included probe or its inputs. `role` is a word for that probe, such as "hunted".
    """
    refuse_inside_capture(path)
    if path.is_dir():
        raise UsageError(f"{path} is a folder.", "Name a file to write, such as new.yaml.")
    if path.exists():
        if any(map(path.samefile, [*included.sources, *make_plan(included).blobs.values()])):
            raise UsageError(f"{path} is part of the {role} probe.", "Name another file to write.")
        if not force:
            raise in_the_way(path)
    nearest = next(each for each in [path, *path.absolute().parents] if each.exists())
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise UsageError(f"Cannot write {path}: {nearest} is no place for it.", "Name another file.")
