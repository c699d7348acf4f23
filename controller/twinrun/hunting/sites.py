"""The places from which a run called the sources of variation."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from twinrun.arrays import Flags, Indices
from twinrun.captures.address_space import AddressSpace
from twinrun.captures.capture import Capture
from twinrun.captures.columns import by_space, typed
from twinrun.captures.log import (
    FIELDS,
    LINK,
    SEQ,
    UNREADABLE,
    EventLog,
    HookLog,
    Rows,
    status,
    threads_of,
)
from twinrun.hunting.catalogue import Catalogue


@dataclass(frozen=True)
class Site:
    """A function and its caller. For a pin of the probe's own, the hook's name and no caller."""

    source: str
    caller: str | None


@dataclass(frozen=True)
class SiteCalls:
    calls: int
    """The most in one run."""
    first: int
    """The `seq` of the first."""
    threads: int
    values: dict[str, list[int]]
    """The first value of each field that was there, as its numbers. Empty for random bytes."""


Hooks = Mapping[str, tuple[str, str]]
"""The source and the field of each hook that watches one."""


def sightings(capture: Capture, hooks: Hooks) -> dict[Site, SiteCalls]:
    """Leaves out what is not the program's own call: Frida's, and one that serves another source's."""
    log = EventLog(capture)
    called = [log.hook(name) for name in hooks if capture.calls.get(name)]
    seen: dict[Site, SiteCalls] = {}
    for calls in called:
        source, field = hooks[calls.name]
        outer = [other for other in called if other.hook["at"] != calls.hook["at"] and other.exits]
        for space, address, sighting in _by_caller(log, calls, field, outer):
            # Where Frida hides its own module, its calls seem to come from nowhere.
            module = space.module_at(address)
            if module and not module.name.startswith("frida-"):
                site = Site(source, space.name(address))
                known = seen.get(site, replace(sighting, calls=0))
                seen[site] = replace(
                    known,
                    calls=known.calls + sighting.calls * (field == next(iter(known.values))),
                    threads=max(known.threads, sighting.threads),
                    values=known.values | {field: known.values.get(field, sighting.values[field])},
                )
    return seen


def _callers(log: EventLog, entries: Rows, chosen: Flags) -> Iterator[tuple[AddressSpace, int, Indices]]:
    """Yield each caller of the chosen calls, with its address space and the positions of its calls."""
    for space, positions in by_space(log.notes, threads_of(entries)):
        here = np.arange(len(entries))[positions]
        here = here[chosen[here]]
        for address in np.unique(entries[here, LINK]).tolist():
            yield space, address, here[entries[here, LINK] == address]


def _by_caller(
    log: EventLog, calls: HookLog, field: str, outer: list[HookLog]
) -> Iterator[tuple[AddressSpace, int, SiteCalls]]:
    table = calls.exits or calls.entries
    for chunk in calls.calls():
        rows = chunk.exits if calls.exits else chunk.entries
        indices = chunk.exit_rows if calls.exits else chunk.start + np.arange(len(rows))
        own = (indices >= 0) & (status(rows, 0) != UNREADABLE) & ~_inside(chunk.entries, outer)
        for space, address, mine in _callers(log, chunk.entries, own):
            at, spec = int(mine[0]), table.fields[0]
            raw = int(rows[at, FIELDS]) if spec["ring"] is None else table.blob(0, int(indices[at]))
            value = typed(spec, raw, log.notes)
            numbers = [value] if isinstance(value, int) else value if isinstance(value, list) else []
            threads = len(np.unique(threads_of(chunk.entries[mine])))
            yield space, address, SiteCalls(len(mine), int(chunk.entries[at, SEQ]), threads, {field: numbers})


def _inside(entries: Rows, outer: list[HookLog]) -> np.ndarray:
    """Which of these calls a thread entered between its entry to one of `outer` and its exit."""
    inside = np.zeros(len(entries), bool)
    threads = threads_of(entries)
    for chunk in (chunk for other in outer for chunk in other.calls()):
        # An exit's `seq` counts the calls entered before it, so most calls enclose nothing.
        enclosing = np.flatnonzero(chunk.exits[:, SEQ] > chunk.entries[:, SEQ] + 1)
        owners = threads_of(chunk.entries[enclosing])
        for thread in np.unique(owners):
            spans = enclosing[owners == thread]
            last = np.searchsorted(chunk.entries[spans, SEQ], entries[:, SEQ]) - 1
            inside |= (threads == thread) & (last >= 0) & (entries[:, SEQ] < chunk.exits[spans[last], SEQ])
    return inside


def merged(runs: Iterable[Mapping[Site, SiteCalls]]) -> dict[Site, SiteCalls]:
    """The sites of several runs, in the order in which they were first reached."""
    seen: dict[Site, SiteCalls] = {}
    for run in runs:
        for site, new in sorted(run.items(), key=lambda item: item[1].first):
            old = seen.get(site, new)
            seen[site] = SiteCalls(
                max(old.calls, new.calls),
                old.first,
                max(old.threads, new.threads),
                new.values | old.values,
            )
    return seen


def objection(catalogue: Catalogue, site: Site, sighting: SiteCalls, pointer_size: int) -> str | None:
    """Why a site must never be pinned."""
    kind, module = catalogue.sources[site.source].kind, str(site.caller).rpartition("+")[0]
    if kind in ("process", "thread") and re.search(catalogue.libraries, module, re.I):
        return "a library may use the id to address a thread or a lock"
    if kind == "thread" and sighting.threads > 1:
        return "several threads would get one id"
    if kind == "clock" and catalogue.pointer_size not in (None, pointer_size):
        return f"its layout is known only for {8 * int(catalogue.pointer_size or 0)}-bit programs"
    return None
