"""Spells pointers for sentences and tables as their user knows them. JSON keeps `module+0xRVA`."""

from twinrun.captures.log import EventLog
from twinrun.wording import in_function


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
