"""What any reader of an export must know before relying on a run."""

from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.notes import Notes
from twinrun.structures.walk_settings import walk_settings

VERSION = 1
"""Rises when a key is removed or changes its meaning. Adding one does not raise it."""


def origin(capture: Capture) -> dict[str, Any]:
    request = capture.request
    return {
        "format": "twinrun-export",
        "version": VERSION,
        "capture": request.id,
        "arm": capture.arm,
        "pinned": capture.arm == "pin",
        "pins": request.pin_sources,
        "faults": faults(capture),
        "settings": {
            "probe": request.probe.name,
            "binary_sha256": capture.run["files_before"].get("binary"),
            "pointer_size": Notes(capture).pointer_size if capture.calls else None,
            "walks": walk_settings(capture),
        },
        "inputs": {each["path"]: {"sha256": each["sha256"]} for each in request.workload.inputs},
        "outputs": capture.outputs,
    }
