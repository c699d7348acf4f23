"""A capture, decoded."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.events import Event, read_events
from twinrun.captures.log import EventLog

_SEARCHED = 200


def events(capture: Capture | Path | str, hooks: Iterable[str] | None = None) -> Iterator[Event]:
    """The events of all hooks, or of those named, in the order in which the calls were entered."""
    return read_events(EventLog(capture if isinstance(capture, Capture) else open_capture(capture)), hooks)


def first_seeds(capture: Capture, most: int) -> list[object]:
    """The first values of the fields that the probe pins or, if it pins none, of those named `seed`."""
    hooks = capture.manifest["instrument"]["hooks"] if capture.manifest["instrument"] else []
    log = EventLog(capture)
    if pinned := [hook["name"] for hook in hooks if hook["pin"]]:
        found = islice(read_events(log, pinned), _SEARCHED)
        values = [each.fields["used"] for each in found if each.fields["pinned"] or capture.arm != "pin"]
    else:
        values = [
            each.fields["seed"] for each in islice(read_events(log), _SEARCHED) if "seed" in each.fields
        ]
    return values[:most]
