"""The JSON export: where a run came from, and what the games read in it."""

from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.notes import read_notes
from twinrun.plugins import Addition, combined, games
from twinrun.structures.walk_settings import walk_settings

VERSION = 1
"""This rises when a key is removed or changes its meaning. Adding one does not raise it."""


def origin(capture: Capture) -> dict[str, Any]:
    """Return the keys that any reader of an export must know before relying on a run."""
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
            "binary_sha256": capture.run.files_before.get("binary"),
            "pointer_size": read_notes(capture).pointer_size if capture.calls else None,
            "walks": walk_settings(capture),
        },
        "inputs": {file["path"]: {"sha256": file["sha256"]} for file in request.workload.inputs},
        "outputs": capture.outputs,
    }


def added_by_games(capture: Capture) -> Addition:
    """Return the keys that follow those of `origin`, with the games' notes and their exit status."""
    return combined([game.export_keys(capture) for game in games()])
