"""Spells pointers for sentences and tables as their user knows them. JSON keeps `module+0xRVA`."""

from collections.abc import Callable

from twinrun.captures.log import EventLog


def familiar_names(log: EventLog) -> Callable[[str], str]:
    """Return a function that gives a pointer the probe's name for that very place, or else a disassembler's."""
    notes, named = log.notes, _named_places(log)

    def familiar(pointer: str) -> str:
        if pointer in named:
            return named[pointer]
        module, _, offset = pointer.rpartition("+")
        if notes.main and module == notes.main.name:
            return notes.disassembled(notes.main.base + int(offset, 16))
        return pointer

    return familiar


def _named_places(log: EventLog) -> dict[str, str]:
    """Return the probe's text for each place that it names directly, by the place's `module+0xRVA`."""
    named = {}
    for space in log.notes.spaces():
        for number, place in enumerate(log.source.places):
            is_name = place["kind"] not in ("pattern", "callee") and not place.get("every")
            if is_name and number in space.places:
                named[space.name(space.places[number])] = place["text"]
    return named
