"""Records what a run does with files and generators, and in which threads. The rules for those causes read this."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from twinrun.captures.capture import Capture
from twinrun.captures.events import Event, read_events
from twinrun.captures.log import EventLog
from twinrun.captures.values import Gap
from twinrun.hunting.catalogue import Catalogue, Observer, unused_name

_MOST_EVENTS = 1_000_000
_STREAMS = {1: "stdout", 2: "stderr"}


class Turn(NamedTuple):
    """One use of something that threads may share."""

    process: str
    thread: int
    caller: str


@dataclass
class Activity:
    """What one run did. Files go by the names under which the program opened them."""

    read: dict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    """The hash of each part that was read from a file before the run had written to it."""
    writes: dict[str, list[Turn]] = field(default_factory=lambda: defaultdict(list))
    """Who wrote to each file or stream, in order."""
    draws: dict[tuple[str, str], list[Turn]] = field(default_factory=lambda: defaultdict(list))
    """Who called each generator, or each hook of the probe's own, by its process and its name."""
    unhooked: Sequence[str] = ()
    """Sentences about the programs that ran without hooks, of which nothing more is known."""


def observers(catalogue: Catalogue, taken: Collection[str]) -> dict[str, Observer]:
    """Return the catalogue's observers by the names of their hooks, which are not among those `taken`."""
    return {unused_name(f"observe_{name}", taken): each for name, each in catalogue.observers.items()}


def activity_of(
    capture: Capture, catalogue: Catalogue, observed: Mapping[str, Observer], own_hooks: Collection[str]
) -> Activity:
    """Return what a run with these observers did."""
    activity, open_files = Activity(unhooked=capture.run.unhooked or ()), _OpenFiles()
    hooks = [name for name in (*observed, *own_hooks) if capture.calls.get(name)]
    if not hooks:
        return activity
    for event in islice(read_events(EventLog(capture), hooks), _MOST_EVENTS):
        module = event.caller.rpartition("+")[0]
        turn = Turn(event.process, event.thread, event.caller)
        observer = observed.get(event.hook)
        if observer is None:
            activity.draws[event.process, event.hook].append(turn)
        elif observer.does == "close":
            open_files.close(event)
        elif not module or module.startswith("frida-"):
            continue  # Frida reads files of its own.
        elif observer.does == "draw" and not catalogue.is_library(module):
            activity.draws[event.process, observer.generator].append(turn)
        elif observer.does == "open":
            open_files.open(event)
        elif observer.does == "write" and (name := open_files.name(event)):
            activity.writes[name].append(turn)
        elif observer.does == "read" and (name := open_files.name(event)):
            content = event.fields["content"]
            if name not in activity.writes and not isinstance(content, Gap):
                activity.read[name].append(content)
    return activity


class _OpenFiles:
    """Follows which file each descriptor or handle of each process stands for."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, int], str] = {}

    def open(self, event: Event) -> None:
        if not isinstance(event.fields["file"], Gap):
            self._names[event.process, event.fields["file"]] = _path(event.fields["path"])

    def close(self, event: Event) -> None:
        self._names.pop((event.process, event.fields["file"]), None)

    def name(self, event: Event) -> str | None:
        number = event.fields["file"]
        if isinstance(number, Gap):
            return None
        return self._names.get((event.process, number)) or _STREAMS.get(number)


def _path(recorded: Any) -> str:
    """Return a path as text. Windows gives it as UTF-16 with whatever follows its end."""
    value = recorded.part if isinstance(recorded, Gap) else recorded
    if isinstance(value, bytes):
        return value.decode("utf-16-le", "replace").partition("\0")[0]
    return value or ""
