"""The values that a capture's calls had, as a pin's queues."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from twinrun.captures.address_space import AddressSpace
from twinrun.captures.columns import by_space
from twinrun.captures.log import (
    FIELDS,
    FLAGS,
    LINK,
    PINNED,
    UNREADABLE,
    Calls,
    EventLog,
    Table,
    status,
    threads_of,
)
from twinrun.runner.job import Field, Hook, Instrument, Place
from twinrun.runner.rules import Queue, Rule
from twinrun.wording import count

_VARYING = "a buffer whose size varies"


class NotReplayableError(Exception):
    """The capture does not have the values that a pin needs. The message says why, and what to do."""


def _addresses(log: EventLog, place: Place) -> dict[AddressSpace, int]:
    """Return where a place was in each of the capture's processes that had it."""
    found = {space: _address(log, space, place) for space in log.notes.spaces()}
    if known := {space: address for space, address in found.items() if address is not None}:
        return known
    raise NotReplayableError(
        f"{log.capture.folder} does not say where the caller {place['text']} was: log with this probe"
    )


def _come_from(log: EventLog, calls: Calls, caller: dict[AddressSpace, int] | None) -> NDArray[np.bool_]:
    """Return which of the calls came from this caller. With none, they all count."""
    found = np.full(len(calls.entries), caller is None)
    for space, positions in by_space(log.notes, threads_of(calls.entries)):
        if caller and space in caller:
            found[positions] = calls.entries[positions, LINK] == caller[space]
    return found


def _address(log: EventLog, notes: AddressSpace, place: Place) -> int | None:
    instrument = log.capture.request.instrument
    assert instrument
    for index, other in enumerate(instrument["places"]):
        if other | {"text": ""} == place | {"text": ""} and index in notes.places:
            return notes.places[index]
    name = (place.get("module") or (place.get("name") if place["offset"] else "") or "").lower()
    module = (
        next((each for each in notes.modules if each.name.lower() == name), None) if name else log.notes.main
    )
    if module not in notes.modules:
        return None
    if module and place["kind"] == "address" and (place["base"] or module == notes.main):
        linked = int(place["base"], 16) if place["base"] else notes.linked_base
        return module.base + int(place["address"], 16) - linked + int(place["offset"])
    if module and (place["kind"] == "rva" or (place["kind"] == "symbol" and name and not place["module"])):
        return module.base + int(place["offset"])
    return None


def _recorded(log: EventLog, hook: Hook, name: str) -> tuple[Table, int]:
    """Return where a capture has one of the hook's fields. It must have it in the same size."""
    label = f"{hook['name']}.{name}"
    found = log.hook(hook["name"]).locate(name)
    if not found:
        raise NotReplayableError(f"the capture did not record {label}: log with this probe")
    phases = filter(None, [hook["entry"], hook["exit"]])
    wanted = next(field for phase in phases for field in phase["fields"] if field["name"] == name)
    recorded = found[0].fields[found[1]]
    ours, theirs = (_extent(each, log.notes.pointer_size) for each in (wanted, recorded))
    if ours != theirs and not (wanted["kind"] == recorded["kind"] and _VARYING in (ours, theirs)):
        raise NotReplayableError(
            f"the capture has {label} as {theirs}, and the probe as {ours}: log with this probe"
        )
    return found


def _extent(field: Field, pointer_size: int) -> str:
    """Return a field's kind and size in words. The recorder checks a size that varies, call by call."""
    if field["kind"] == "value":
        return f"a number of {8 * (field['size'] or pointer_size)} bits"
    if field["kind"] != "bytes":
        return f"a {field['kind']}"
    length = field["length"]
    if length and length["op"] == "number":
        return f"a buffer of {count(int(length['value'], 16), 'byte')}"
    return _VARYING


def replay(log: EventLog, instrument: Instrument, hook: Hook, rule: Rule) -> None:
    """Give `rule` the values of the calls that it would apply to, after the hook's rules so far have had theirs."""
    assert hook["pin"]
    name = hook["pin"]["field"]
    calls = log.hook(hook["name"])
    if "call" in hook and not (calls.hook["pin"] and calls.hook["pin"]["rules"] and "call" in calls.hook):
        raise NotReplayableError(
            f"{log.capture.folder} did not make this call, so it has no argument to replay: "
            "replay a pinned run, or give the argument with --seeds"
        )
    table, column = _recorded(log, hook, name)
    keys = _recorded(log, hook, rule["by"]) if rule["by"] else None
    field = table.fields[column]
    # Whether the upper half is garbage or part of the number, giving it back is what the program had.
    phases = filter(None, [hook["entry"], hook["exit"]])
    untyped = any(each.get("untyped") for phase in phases for each in phase["fields"] if each["name"] == name)
    whole = untyped and table.has_upper_half(column)
    size = 8 if whole else field["size"] or 8
    *taken, caller = (
        None if each["caller"] is None else _addresses(log, instrument["places"][each["caller"]])
        for each in [*hook["pin"]["rules"], rule]
    )
    found: dict[tuple[str, int], list[tuple[int, str]]] = defaultdict(list)
    for chunk in calls.calls():
        at_entry = table is calls.entries
        rows = chunk.entries if at_entry else chunk.exits
        indices = chunk.start + np.arange(len(rows)) if at_entry else chunk.exit_rows
        words = rows[:, FIELDS + column]
        if whole:
            words = words | table.upper_halves(column, indices) << np.uint64(32)
        threads = threads_of(chunk.entries).tolist()
        chosen = (indices >= 0) & (status(rows, column) != UNREADABLE)
        if "call" in hook:
            chosen &= rows[:, FLAGS] & np.uint64(PINNED) != 0
        for other in taken:
            chosen &= ~_come_from(log, chunk, other)
        for at in np.flatnonzero(chosen & _come_from(log, chunk, caller)).tolist():
            key = 0
            if keys:
                key = int((chunk.entries if keys[0] is calls.entries else chunk.exits)[at, FIELDS + keys[1]])
            if field["ring"] is None:
                value = int(words[at]).to_bytes(8, "little")[:size]
            else:
                value = table.blob(column, int(indices[at]))
            found[log.notes.process_of(threads[at]), key].append((int(indices[at]), value.hex()))
    rule["queues"] = _queues(found)
    rule["any_key"] = True
    if whole:
        rule["whole_register"] = True


def _queues(found: dict[tuple[str, int], list[tuple[int, str]]]) -> list[Queue]:
    """Make a queue for each process and key, from the values with the numbers of their rows."""
    processes = {process for process, _ in found}
    queues = []
    for (process, key), values in sorted(found.items(), key=lambda each: each[0][0]):
        # Nested calls return in another order than they are entered, and a pin at exit takes its values in that one.
        queue: Queue = {"key": str(key), "repeat": False, "values": [value for _, value in sorted(values)]}
        # Processes run side by side, so each must get its own values whichever of them asks first.
        if len(processes) > 1:
            queue["process"] = process
        queues.append(queue)
    return queues
