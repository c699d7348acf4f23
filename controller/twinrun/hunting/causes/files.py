"""Names the files that give each run something else to read, and the state that one run leaves for the next."""

import re
from collections.abc import Sequence

from twinrun.hunting.causes.activity import Activity
from twinrun.hunting.finding import Cause
from twinrun.wording import count

_RANDOM_DEVICES = ("/dev/random", "/dev/urandom")
"""Their reads are inputs, which the search pins."""
_PROCESS_NUMBER = re.compile(r"^/proc/\d+/")
_OF_THE_SYSTEM = re.compile(r"/(usr|etc|lib\w*|proc|sys|dev)/|(\\\\\?\\)?[a-z]:\\windows\\", re.IGNORECASE)
_ABSOLUTE = re.compile(r"[/\\]|[a-z]:", re.IGNORECASE)
_NAMED_FILES = 5


def changing_files(runs: Sequence[Activity]) -> list[Cause]:
    """Return a cause for each file that runs read different bytes from. It is state if the runs also write to it."""
    contents = [_contents(run) for run in runs]
    causes = []
    for name in dict.fromkeys(name for read in contents for name in read):
        versions = [read[name] for read in contents if name in read]
        if name in _RANDOM_DEVICES or not _conflict(versions):
            continue
        if any(name in run.writes for run in runs):
            seen = f"One run leaves state for the next: each reads {name}, finds other bytes there, and rewrites it."
            causes.append(Cause("state", seen, _protect(name), subject=name))
        else:
            seen = f"It reads {name}, which gave different bytes from run to run."
            remedy = "Hook the function that uses what was read, give it a `pin`, and hunt again."
            causes.append(Cause("file", seen, remedy, subject=name))
    return sorted(causes, key=lambda cause: cause.kind != "state")


def only_first_differs(results: Sequence[str]) -> bool:
    """Return whether the first result is unlike the others, which are several and agree."""
    first, *others = results
    return len(others) > 1 and len(set(others)) == 1 and first not in others


def left_by_first_run(later: Activity, later_runs: int, *, has_own_folder: bool) -> list[Cause]:
    """Return a cause for a first run that is unlike the later ones, if one of those reads a file that outlives it.

    Unless the probe `has_own_folder`, the working directory is laid afresh, so nothing in it outlives a run.
    """
    kept = [
        name
        for name in later.read
        if not _OF_THE_SYSTEM.match(name) and (has_own_folder or _ABSOLUTE.match(name))
    ]
    if not kept:
        return []
    seen = (
        f"The first run gave one result and the {count(later_runs, 'run')} after it another, as when a run leaves "
        f"state for the next. Of the files that outlive a run, it reads {', '.join(kept[:_NAMED_FILES])}."
    )
    return [Cause("state", seen, _protect(kept[0] if len(kept) == 1 else "that file"), subject=kept[0])]


def _protect(name: str) -> str:
    return f"List {name} under `protect`, so that every run finds it as it is now, and hunt again."


def _contents(run: Activity) -> dict[str, list[bytes]]:
    return {_PROCESS_NUMBER.sub("/proc/self/", name): parts for name, parts in run.read.items()}


def _conflict(versions: Sequence[list[bytes]]) -> bool:
    """Return whether two runs read different bytes. One that only read further, or in another order, did not."""
    sets = sorted(map(set, versions), key=len)
    return any(not parts <= sets[-1] for parts in sets)
