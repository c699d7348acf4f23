"""Turns the values that a logged run's calls had into a pin's queues, so that another run gets the same ones."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Flags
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
    RowTable,
    status,
    threads_of,
)
from twinrun.captures.request import fields_of
from twinrun.runner.job import Field, Hook, Instrument, Place
from twinrun.runner.rules import Queue, Rule
from twinrun.wording import count

_VARYING = "a buffer whose size varies"
_Caller = dict[AddressSpace, int]
"""The address of a rule's caller in each process that had it."""


class NotReplayableError(Exception):
    """The capture does not have the values that a pin needs. The message says why, and what to do."""


class _LoggedValue(NamedTuple):
    """The value that the pinned field had in one call."""

    row: int
    process: str
    key: int
    """The value of the rule's `by` field, or 0 if it has none."""
    data: bytes


def _addresses(log: EventLog, place: Place) -> _Caller:
    """Return where a place was in each of the capture's processes that had it."""
    found = {space: _address(log, space, place) for space in log.notes.spaces()}
    if known := {space: address for space, address in found.items() if address is not None}:
        return known
    raise NotReplayableError(
        f"{log.source.name} does not say where the caller {place['text']} was: log with this probe"
    )


def _come_from(log: EventLog, calls: Calls, caller: _Caller | None) -> Flags:
    """Return which of the calls came from this caller. With none, they all count."""
    found = np.full(len(calls.entries), caller is None)
    for space, positions in by_space(log.notes, threads_of(calls.entries)):
        if caller and space in caller:
            found[positions] = calls.entries[positions, LINK] == caller[space]
    return found


def _address(log: EventLog, space: AddressSpace, place: Place) -> int | None:
    """Return where one process had a place, if the logged run looked for it too or it follows from a module's base."""
    for number, logged in enumerate(log.source.places):
        # Two places are the same however the probes spell them.
        if logged | {"text": ""} == place | {"text": ""} and number in space.places:
            return space.places[number]
    name = _module_name(place)
    if name:
        module = next((loaded for loaded in space.modules if loaded.name.lower() == name), None)
    else:
        module = log.notes.main
    if module is None or module not in space.modules:
        return None
    if place["kind"] == "address" and (place["base"] or module == space.main):
        linked = int(place["base"], 16) if place["base"] else space.linked_base
        return module.base + int(place["address"], 16) - linked + int(place["offset"])
    if place["kind"] == "rva" or (place["kind"] == "symbol" and name and not place["module"]):
        return module.base + int(place["offset"])
    return None


def _module_name(place: Place) -> str:
    """Return the name, in lower case, of the module that a place may be in. In `NAME+OFFSET`, it may be the name."""
    if place.get("module"):
        return str(place["module"]).lower()
    if place["offset"] and place.get("name"):
        return str(place["name"]).lower()
    return ""


def _field_named(hook: Hook, name: str) -> Field:
    return next(field for field in fields_of(hook) if field["name"] == name)


def _recorded(log: EventLog, hook: Hook, name: str) -> tuple[RowTable, int]:
    """Return where a capture has one of the hook's fields. It must have it in the same size."""
    label = f"{hook['name']}.{name}"
    found = log.hook(hook["name"]).locate(name)
    if not found:
        raise NotReplayableError(f"the capture did not record {label}: log with this probe")
    wanted, recorded = _field_named(hook, name), log.hook(hook["name"]).fields[name]
    ours, theirs = _extent(wanted, log.notes.pointer_size), _extent(recorded, log.notes.pointer_size)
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
            f"{log.source.name} did not make this call, so it has no argument to replay: "
            "replay a pinned run, or give the argument with --seeds"
        )
    table, column = _recorded(log, hook, name)
    # Whether the upper half is garbage or part of the number, giving it back is what the program had.
    whole_register = bool(_field_named(hook, name).get("untyped")) and table.has_upper_half(column)
    rule["queues"] = _queues(list(_logged_values(log, instrument, hook, rule, whole_register=whole_register)))
    rule["any_key"] = True
    if whole_register:
        rule["whole_register"] = True


def _logged_values(
    log: EventLog, instrument: Instrument, hook: Hook, rule: Rule, *, whole_register: bool
) -> Iterator[_LoggedValue]:
    """Yield the pinned field's value in each logged call that `rule` would apply to."""
    assert hook["pin"]
    logged = log.hook(hook["name"])
    table, column = _recorded(log, hook, hook["pin"]["field"])
    field = table.fields[column]
    size = 8 if whole_register else field["size"] or 8
    key_field = _recorded(log, hook, rule["by"]) if rule["by"] else None
    earlier_callers = [_caller_of(log, instrument, earlier) for earlier in hook["pin"]["rules"]]
    caller = _caller_of(log, instrument, rule)
    for calls in logged.calls():
        rows, row_numbers = calls.rows_at(entry=table is logged.entries)
        applies = (row_numbers >= 0) & (status(rows, column) != UNREADABLE) & _come_from(log, calls, caller)
        if "call" in hook:
            applies &= rows[:, FLAGS] & np.uint64(PINNED) != 0
        for earlier_caller in earlier_callers:
            applies &= ~_come_from(log, calls, earlier_caller)
        words = rows[:, FIELDS + column]
        if whole_register:
            words = words | table.upper_halves(column, row_numbers) << np.uint64(32)
        keys = np.zeros(len(rows), np.uint64)
        if key_field:
            key_table, key_column = key_field
            key_rows, _ = calls.rows_at(entry=key_table is logged.entries)
            keys = key_rows[:, FIELDS + key_column]
        threads = threads_of(calls.entries).tolist()
        for at in np.flatnonzero(applies).tolist():
            row = int(row_numbers[at])
            if field["ring"] is None:
                data = int(words[at]).to_bytes(8, "little")[:size]
            else:
                data = table.blob(column, row)
            yield _LoggedValue(row, log.notes.process_of(threads[at]), int(keys[at]), data)


def _caller_of(log: EventLog, instrument: Instrument, rule: Rule) -> _Caller | None:
    """Return where the logged run had a rule's caller, or None if the rule applies to every caller."""
    return None if rule["caller"] is None else _addresses(log, instrument["places"][rule["caller"]])


def _queues(values: list[_LoggedValue]) -> list[Queue]:
    """Make a queue for each process and key."""
    by_process: dict[str, dict[int, list[_LoggedValue]]] = defaultdict(lambda: defaultdict(list))
    for value in values:
        by_process[value.process][value.key].append(value)
    queues = []
    for process in sorted(by_process):
        for key, of_key in by_process[process].items():
            # Nested calls return in another order than they are entered. A pin takes its values in that of the rows.
            in_order = [value.data.hex() for value in sorted(of_key)]
            queue: Queue = {"key": str(key), "repeat": False, "values": in_order}
            # Processes run side by side, so each must get its own values whichever of them asks first.
            if len(by_process) > 1:
                queue["process"] = process
            queues.append(queue)
    return queues
