"""The walks of a capture and how they were recorded, which every view of it states."""

from typing import Any

from twinrun.captures.capture import Capture
from twinrun.runner.job import Field


def walk_fields(capture: Capture) -> dict[tuple[str, str], Field]:
    """By hook and name."""
    instrument = capture.request.instrument
    return {
        (hook["name"], field["name"]): field
        for hook in (instrument["hooks"] if instrument else [])
        for phase in filter(None, [hook["entry"], hook["exit"]])
        for field in phase["fields"]
        if field["kind"] == "walk"
    }


def walk_settings(capture: Capture) -> list[dict[str, Any]]:
    return [
        {
            "hook": hook,
            "field": name,
            **{key: field["walk"][key] for key in ("words", "deep", "compiler", "limit")},
        }
        for (hook, name), field in walk_fields(capture).items()
    ]


def settings_text(capture: Capture) -> str:
    """Empty if it has no walk."""
    return "; ".join(
        f"{each['hook']}.{each['field']}: words {each['words']}, deep {'on' if each['deep'] else 'off'}"
        for each in walk_settings(capture)
    )
