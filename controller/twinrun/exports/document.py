"""The one JSON file with a run's seeds, commands, settings and hashes."""

from dataclasses import asdict
from typing import Any

from twinrun.captures.batches import read_batches
from twinrun.captures.capture import Capture
from twinrun.captures.notes import Notes
from twinrun.captures.walk_settings import walk_settings
from twinrun.compare.counter import check_counter
from twinrun.exports.seeds import read_seeds, seed_list
from twinrun.verdicts.faults import faults

VERSION = 1
"""Rises when a key is removed or changes its meaning. Adding one does not raise it."""


def origin(capture: Capture) -> dict[str, Any]:
    """What any reader must know before relying on a run."""
    manifest = capture.manifest
    return {
        "format": "twinrun-export",
        "version": VERSION,
        "capture": manifest["id"],
        "arm": capture.arm,
        "pinned": capture.arm == "pin",
        "pins": (manifest["pins"] or {}).get("sources", {}),
        "faults": faults(capture),
        "settings": {
            "probe": manifest["probe"]["name"],
            "binary_sha256": capture.run["files_before"].get("binary"),
            "pointer_size": Notes(capture).pointer_size if capture.calls else None,
            "walks": walk_settings(capture),
        },
        "inputs": {each["path"]: {"sha256": each["sha256"]} for each in manifest["workload"]["inputs"]},
        "outputs": capture.outputs,
    }


def document(capture: Capture) -> dict[str, Any]:
    seeds, counter = read_seeds(capture), check_counter(capture)
    batches = list(read_batches(capture))
    return origin(capture) | {
        "seeds": None if seeds is None else list(map(asdict, seeds)),
        "seed_list": None if seeds is None else seed_list(seeds),
        "turns": [each.as_json() for each in batches if not each.load_time],
        "load_time": [each.as_json() for each in batches if each.load_time],
        "counter": counter and counter.as_json(),
    }
