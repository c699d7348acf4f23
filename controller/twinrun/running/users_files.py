"""Looks after captures whose outputs were taken out of the user's own folders, and so may be the only copies."""

from twinrun.captures.capture import Capture
from twinrun.runner import disk
from twinrun.runner.job import STREAMS


def has_users_files(capture: Capture) -> bool:
    """Return whether the capture may hold the only copy of something from one of the user's folders."""
    for name in capture.run.files:
        top, _, output = name.partition("/")
        if top != "outputs" or output in STREAMS:
            continue
        if capture.request.workload.directory or "/outside/" in name:
            return True
    return False


def make_durable(capture: Capture) -> None:
    """Wait until the capture's outputs, and the folders that lead to them, would outlast a power cut."""
    for path in [*disk.walk(capture.folder / "outputs"), capture.folder, capture.folder.parent]:
        disk.sync(path)
