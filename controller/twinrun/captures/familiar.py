"""Spells pointers for sentences and tables as their user knows them. JSON keeps `module+0xRVA`."""

import re

from twinrun.captures.events import Event
from twinrun.captures.log import EventLog
from twinrun.wording import in_function

_RETURN_ADDRESS = re.compile(r"caller\d?")
"""The names under which events have the addresses that calls return to."""


def function_of(log: EventLog, event: Event, name: str) -> str | None:
    """Return the function that an event's caller, or one of its pointer fields, lies in. Other fields have none."""
    if name == "caller":
        return event.caller_function
    field, pointer = log.hooks[event.hook].fields.get(name), event.fields.get(name)
    if not field or field["type"] != "ptr" or not isinstance(pointer, str):
        return None
    return (
        log.notes.functions.calling(pointer) if is_return_address(name) else log.notes.functions.at(pointer)
    )


def is_return_address(field: str) -> bool:
    return bool(_RETURN_ADDRESS.fullmatch(field))


class FamiliarNames:
    """Spells the pointers of one run."""

    def __init__(self, log: EventLog) -> None:
        self._notes, self._named = log.notes, _named_places(log)

    def __call__(self, pointer: str, *, is_caller: bool = False) -> str:
        """Return the probe's name for that very place, or else a disassembler's address with its function's name."""
        notes = self._notes
        function = notes.functions.calling(pointer) if is_caller else notes.functions.at(pointer)
        if pointer in self._named:
            return in_function(self._named[pointer], function) if is_caller else self._named[pointer]
        module, _, offset = pointer.rpartition("+")
        if notes.main and module == notes.main.name:
            pointer = notes.disassembled(notes.main.base + int(offset, 16))
        return in_function(pointer, function)


def familiar_names(log: EventLog) -> FamiliarNames:
    return FamiliarNames(log)


def _named_places(log: EventLog) -> dict[str, str]:
    """Return the probe's text for each place that it names directly, by the place's `module+0xRVA`."""
    named = {}
    for space in log.notes.spaces():
        for number, place in enumerate(log.source.places):
            is_name = place["kind"] not in ("pattern", "callee") and not place.get("every")
            if is_name and number in space.places:
                named[space.name(space.places[number])] = place["text"]
    return named
