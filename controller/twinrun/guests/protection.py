"""Finds out whether Windows' own protection has kept Frida from running. Frida's files are not signed."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree

_APP_CONTROL_ENFORCED = 1
_OURS = re.compile("frida|twinrun", re.IGNORECASE)


@dataclass(frozen=True)
class Obstacle:
    """A part of Windows that blocks the runner."""

    name: str
    found: str
    fix: str


def obstacles(app_control: int | None, defender_log: str, folder: str) -> list[Obstacle]:
    """Judge what `bootstrap.protection` has read on a guest whose runner is in `folder`."""
    found = []
    if app_control == _APP_CONTROL_ENFORCED:
        found.append(
            Obstacle(
                "Smart App Control",
                "it is on, and blocks unsigned files such as Frida's",
                "It allows no exceptions, so use a guest that has it off. To turn it off here, which Windows may not "
                "let you undo: Windows Security, App & browser control.",
            )
        )
    if detection := _latest_detection(defender_log):
        found.append(
            Obstacle(
                "Defender",
                detection,
                f"In Windows Security, under Virus & threat protection, add {folder} to the exclusions. "
                "Then delete the wheels-* folder in it, so that Frida is copied again.",
            )
        )
    return found


def _latest_detection(log: str) -> str | None:
    """Return what Defender last reported of twinrun's files. The log is XML, with the newest event first."""
    try:
        events = ElementTree.fromstring(log)
    except ElementTree.ParseError:  # The log is closed to this user, or Defender is not installed.
        return None
    for event in events:
        details = {item.get("Name"): item.text or "" for item in event.iterfind(".//{*}Data")}
        if _OURS.search(path := details.get("Path", "")):
            return f"it reported {path.removeprefix('file:_')} as {details.get('Threat Name', 'a threat')}"
    return None
