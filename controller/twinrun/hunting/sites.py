"""Finds the sites of a run: the places from which it called the sources of variation."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Flags, Indices, Rows
from twinrun.captures.address_space import AddressSpace
from twinrun.captures.capture import Capture
from twinrun.captures.columns import by_space, typed
from twinrun.captures.log import FIELDS, LINK, SEQ, UNREADABLE, EventLog, HookLog, status, threads_of
from twinrun.hunting.catalogue import Catalogue


@dataclass(frozen=True)
class Site:
    """A source and one of its callers. For a pin of the probe's own, it is the hook's name and no caller."""

    source: str
    caller: str | None
    in_system_dll: bool = dataclasses.field(default=False, compare=False)
    """Whether the caller belongs to Windows or to a C library there, rather than to the program."""


@dataclass(frozen=True)
class SiteCalls:
    """What has been seen of the calls from one site."""

    calls: int
    """The most calls in one run."""
    first: int
    """The `seq` of the first call."""
    threads: int
    values: dict[str, list[int]]
    """The first value of each field that was there, as its numbers. Random bytes have no numbers."""


class WatchedField(NamedTuple):
    """What one of a hunt's hooks records."""

    source: str
    field: str


def sites_called(capture: Capture, hooks: Mapping[str, WatchedField]) -> dict[Site, SiteCalls]:
    """Return the sites that a run called. Frida's own calls are left out, as are those that serve another source."""
    log = EventLog(capture)
    called = [log.hook(name) for name in hooks if capture.calls.get(name)]
    seen: dict[Site, SiteCalls] = {}
    for hook_log in called:
        source, field = hooks[hook_log.name]
        outer = [other for other in called if other.hook["at"] != hook_log.hook["at"] and other.exits]
        for space, address, calls in _by_caller(log, hook_log, field, outer):
            # Where Frida hides its own module, its calls seem to come from nowhere.
            module = space.module_at(address)
            if module and not module.name.startswith("frida-"):
                site = Site(source, space.name(address), module.is_system_dll)
                seen[site] = _added(seen[site], calls, field) if site in seen else calls
    return seen


def callers_of(capture: Capture, hook: str) -> set[str]:
    """Return the places from which a run called one of its hooks."""
    log = EventLog(capture)
    return {
        space.name(address)
        for _, entries in log.hook(hook).entries.chunks()
        for space, address, _ in _callers(log, entries, np.ones(len(entries), bool))
    }


def _added(known: SiteCalls, more: SiteCalls, field: str) -> SiteCalls:
    """Add calls that one field's hook saw in the same run. Each field sees the same calls, so only the first counts."""
    first_field = next(iter(known.values))
    return replace(
        known,
        calls=known.calls + more.calls if field == first_field else known.calls,
        threads=max(known.threads, more.threads),
        values=known.values if field in known.values else known.values | more.values,
    )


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
    """Yield each caller's address space and address, with its calls in one chunk of the hook's log."""
    table = calls.exits or calls.entries
    spec = table.fields[0]
    for chunk in calls.calls():
        rows = chunk.exits if calls.exits else chunk.entries
        indices = chunk.exit_rows if calls.exits else chunk.start + np.arange(len(rows))
        recorded = (indices >= 0) & (status(rows, 0) != UNREADABLE)
        programs_own = recorded & ~_inside(chunk.entries, outer)
        for space, address, positions in _callers(log, chunk.entries, programs_own):
            first = int(positions[0])
            raw = int(rows[first, FIELDS]) if spec["ring"] is None else table.blob(0, int(indices[first]))
            found = SiteCalls(
                calls=len(positions),
                first=int(chunk.entries[first, SEQ]),
                threads=len(np.unique(threads_of(chunk.entries[positions]))),
                values={field: _numbers_in(typed(spec, raw, log.notes))},
            )
            yield space, address, found


def _numbers_in(value: object) -> list[int]:
    if isinstance(value, int):
        return [value]
    return value if isinstance(value, list) else []


def _inside(entries: Rows, outer: list[HookLog]) -> np.ndarray:
    """Return which of these calls were made while their thread was inside a call of one of `outer`."""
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
    """Return the sites of several runs, in the order in which they were first reached."""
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


def objection(catalogue: Catalogue, site: Site, calls: SiteCalls, pointer_size: int) -> str | None:
    """Return why a site must never be pinned, or None if it may be."""
    kind = catalogue.sources[site.source].kind
    module = str(site.caller).rpartition("+")[0]
    in_library = site.in_system_dll or catalogue.is_library(module)
    if kind in ("process", "thread") and in_library:
        return "a library may use the id to address a thread or a lock"
    if kind == "thread" and calls.threads > 1:
        return "several threads would get one id"
    if kind == "clock" and catalogue.pointer_size not in (None, pointer_size):
        return f"its layout is known only for {8 * int(catalogue.pointer_size or 0)}-bit programs"
    return None
