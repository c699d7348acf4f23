"""A capture, decoded."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from twinrun.captures.capture import Capture
from twinrun.captures.events import Event, read_events
from twinrun.captures.log import EventLog
from twinrun.captures.opening import Source, opened

if TYPE_CHECKING:
    from twinrun.captures.batches import Batch
    from twinrun.compare.counter import CounterCheck


def events(
    capture: Source, hooks: Iterable[str] | None = None, *, layouts: Path | str | None = None
) -> Iterator[Event]:
    """The events of all hooks, or of those named, in the order in which the calls were entered."""
    return read_events(EventLog(opened(capture, layouts)), hooks)


def batches(capture: Source, *, layouts: Path | str | None = None) -> Iterator["Batch"]:
    """The batches of commands, if the probe declares `commands`."""
    run = opened(capture, layouts)
    if not _has_commands(run):
        return iter(())
    from twinrun.captures.batches import read_batches

    return read_batches(run)


def check_commands(capture: Source, *, layouts: Path | str | None = None) -> "CounterCheck | None":
    """Whether the commands account for the rise of the saves' counter. None if the probe declares no counter."""
    run = opened(capture, layouts)
    if not _has_commands(run):
        return None
    from twinrun.compare.counter import check_counter

    return check_counter(run)


def _has_commands(capture: Capture) -> bool:
    """Asked first, since reading them imports the probe's schemas, which is slow."""
    return "commands" in capture.request.probe.declares
