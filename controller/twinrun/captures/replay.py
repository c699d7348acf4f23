"""The values that a capture's calls had, as a pin's queues."""

from collections import defaultdict

import numpy as np

from twinrun.captures.capture import Capture
from twinrun.captures.log import FIELDS, LINK, UNREADABLE, EventLog, HookLog, Table, status
from twinrun.runner.job import Hook, Instrument, Place
from twinrun.runner.rules import Queue, Rule


def _address(log: EventLog, place: Place) -> int:
    """Where a place was in the capture's process."""
    instrument, notes = log.capture.manifest["instrument"], log.notes
    assert instrument
    for index, other in enumerate(instrument["places"]):
        if other | {"text": ""} == place | {"text": ""} and index in notes.places:
            return notes.places[index]
    name = (place.get("module") or (place.get("name") if place["offset"] else "") or "").lower()
    module = next((each for each in notes.modules if each.name.lower() == name), None) if name else notes.main
    if module and place["kind"] == "address" and (place["base"] or module == notes.main):
        linked = int(place["base"], 16) if place["base"] else notes.linked_base
        return module.base + int(place["address"], 16) - linked + int(place["offset"])
    if module and (place["kind"] == "rva" or (place["kind"] == "symbol" and name and not place["module"])):
        return module.base + int(place["offset"])
    raise ValueError(
        f"{log.capture.folder} does not say where the caller {place['text']} was: log with this probe"
    )


def _find(log: HookLog, name: str) -> tuple[Table, int]:
    for table in filter(None, [log.entries, log.exits]):
        if (column := table.column(name)) is not None:
            return table, column
    raise ValueError(f"the capture did not record {log.name}.{name}: log with this probe")


def replayed(capture: Capture, instrument: Instrument, hook: Hook, rule: Rule) -> list[Queue]:
    """The values of the calls that `rule` would apply to, after the hook's rules so far have had theirs."""
    assert hook["pin"]
    log = EventLog(capture)
    calls = log.hook(hook["name"])
    table, column = _find(calls, hook["pin"]["field"])
    keys = _find(calls, rule["by"]) if rule["by"] else None
    field = table.fields[column]
    *taken, caller = (
        None if each["caller"] is None else _address(log, instrument["places"][each["caller"]])
        for each in [*hook["pin"]["rules"], rule]
    )
    found: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for chunk in calls.calls():
        at_entry = table is calls.entries
        rows = chunk.entries if at_entry else chunk.exits
        indices = chunk.start + np.arange(len(rows)) if at_entry else chunk.exit_rows
        callers = chunk.entries[:, LINK]
        chosen = (indices >= 0) & (status(rows, column) != UNREADABLE)
        for other in taken:
            chosen &= other is not None and callers != other
        for at in np.flatnonzero(chosen if caller is None else chosen & (callers == caller)).tolist():
            key = (
                int((chunk.entries if keys[0] is calls.entries else chunk.exits)[at, FIELDS + keys[1]])
                if keys
                else 0
            )
            if field["ring"] is None:
                value = int(rows[at, FIELDS + column]).to_bytes(8, "little")[: field["size"] or 8]
            else:
                value = table.blob(column, int(indices[at]))
            found[key].append((int(indices[at]), value.hex()))
    # Nested calls return in another order than they are entered, and a pin at exit takes its values in that one.
    return [
        {"key": str(key), "repeat": False, "values": [value for _, value in sorted(values)]}
        for key, values in found.items()
    ]
