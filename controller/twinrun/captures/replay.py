"""The values that a capture's calls had, as a pin's queues."""

from collections import defaultdict

import numpy as np

from twinrun.captures.log import FIELDS, FLAGS, LINK, PINNED, UNREADABLE, EventLog, Table, status
from twinrun.runner.job import Field, Hook, Instrument, Place
from twinrun.runner.rules import Rule
from twinrun.wording import count

_VARYING = "a buffer whose size varies"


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


def _recorded(log: EventLog, hook: Hook, name: str) -> tuple[Table, int]:
    """Return where a capture has one of the hook's fields. Raises ValueError unless it has it in the same size."""
    label = f"{hook['name']}.{name}"
    found = log.hook(hook["name"]).locate(name)
    if not found:
        raise ValueError(f"the capture did not record {label}: log with this probe")
    phases = filter(None, [hook["entry"], hook["exit"]])
    wanted = next(field for phase in phases for field in phase["fields"] if field["name"] == name)
    recorded = found[0].fields[found[1]]
    ours, theirs = (_extent(each, log.notes.pointer_size) for each in (wanted, recorded))
    if ours != theirs and not (wanted["kind"] == recorded["kind"] and _VARYING in (ours, theirs)):
        raise ValueError(f"the capture has {label} as {theirs}, and the probe as {ours}: log with this probe")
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
        raise ValueError(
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
        None if each["caller"] is None else _address(log, instrument["places"][each["caller"]])
        for each in [*hook["pin"]["rules"], rule]
    )
    found: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for chunk in calls.calls():
        at_entry = table is calls.entries
        rows = chunk.entries if at_entry else chunk.exits
        indices = chunk.start + np.arange(len(rows)) if at_entry else chunk.exit_rows
        words = rows[:, FIELDS + column]
        if whole:
            words = words | table.upper_halves(column, indices) << np.uint64(32)
        callers = chunk.entries[:, LINK]
        chosen = (indices >= 0) & (status(rows, column) != UNREADABLE)
        if "call" in hook:
            chosen &= rows[:, FLAGS] & np.uint64(PINNED) != 0
        for other in taken:
            chosen &= other is not None and callers != other
        for at in np.flatnonzero(chosen if caller is None else chosen & (callers == caller)).tolist():
            key = 0
            if keys:
                key = int((chunk.entries if keys[0] is calls.entries else chunk.exits)[at, FIELDS + keys[1]])
            if field["ring"] is None:
                value = int(words[at]).to_bytes(8, "little")[:size]
            else:
                value = table.blob(column, int(indices[at]))
            found[key].append((int(indices[at]), value.hex()))
    # Nested calls return in another order than they are entered, and a pin at exit takes its values in that one.
    rule["queues"] = [
        {"key": str(key), "repeat": False, "values": [value for _, value in sorted(values)]}
        for key, values in found.items()
    ]
    rule["any_key"] = True
    if whole:
        rule["whole_register"] = True
