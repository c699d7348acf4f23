"""Lists the walks of a capture and how they were recorded, which every view of it states."""

from typing import NamedTuple, TypedDict

from twinrun.captures.capture import Capture
from twinrun.captures.request import fields_of
from twinrun.runner.job import Field


class WalkName(NamedTuple):
    hook: str
    field: str

    def __str__(self) -> str:
        return f"{self.hook}.{self.field}"


class WalkSettings(TypedDict):
    """How one walk was recorded, as JSON gives it. `WalkSpec` describes the settings."""

    hook: str
    field: str
    words: int
    deep: bool
    compiler: str
    limit: int


def walk_fields(capture: Capture) -> dict[WalkName, Field]:
    """Return the fields of the capture's hooks that are walks."""
    instrument = capture.request.instrument
    if not instrument:
        return {}
    walks = {}
    for hook in instrument["hooks"]:
        for field in fields_of(hook):
            if field["kind"] == "walk":
                walks[WalkName(hook["name"], field["name"])] = field
    return walks


def walk_settings(capture: Capture) -> list[WalkSettings]:
    settings = []
    for name, field in walk_fields(capture).items():
        walk = field["walk"]
        settings.append(
            WalkSettings(
                hook=name.hook,
                field=name.field,
                words=walk["words"],
                deep=walk["deep"],
                compiler=walk["compiler"],
                limit=walk["limit"],
            )
        )
    return settings


def settings_text(capture: Capture) -> str:
    """Return the settings that limit what each walk saw, on one line. It is empty if there is no walk."""
    return "; ".join(
        f"{walk['hook']}.{walk['field']}: words {walk['words']}, deep {'on' if walk['deep'] else 'off'}"
        for walk in walk_settings(capture)
    )
