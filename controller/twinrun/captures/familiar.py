"""Pointers in sentences and tables. JSON keeps `module+0xRVA`."""

from collections.abc import Callable

from twinrun.captures.log import EventLog


def familiar_names(log: EventLog) -> Callable[[str], str]:
    """A pointer as its user knows it: by the probe's name for that very place, or as a disassembler shows it."""
    notes, instrument = log.notes, log.capture.request.instrument
    named: dict[str, str] = {
        space.name(space.places[number]): place["text"]
        for space in notes.spaces()
        for number, place in enumerate(instrument["places"] if instrument else [])
        if number in space.places and place["kind"] not in ("pattern", "callee") and not place.get("every")
    }

    def familiar(pointer: str) -> str:
        module, _, offset = pointer.rpartition("+")
        if pointer in named or not notes.main or module != notes.main.name:
            return named.get(pointer, pointer)
        return notes.disassembled(notes.main.base + int(offset, 16))

    return familiar
