"""The kinds of note that the agent writes beside the events, one to a line of `notes.jsonl`."""

from typing import Any

import msgspec


class Note(msgspec.Struct, frozen=True, kw_only=True):
    """What every note has."""

    process: str | None = None
    """The name of the process that wrote it. Captures of format 1 have one process, and do not name it."""


class ProgramNote(Note, frozen=True):
    """A process has started to run a program."""

    arch: str
    linked_base: str
    """The address for which the program was linked, in hexadecimal."""
    is_target: bool = False


class ModuleNote(Note, frozen=True):
    """A module has been loaded. A program's first is its executable."""

    name: str
    base: str
    size: int
    is_system_dll: bool = False
    """Whether it belongs to Windows or to Microsoft's compiler, rather than to the program."""


class ThreadNote(Note, frozen=True):
    """A thread belongs to `process`. A thread without such a note belongs to the run's first process."""

    thread: int


class PlaceNote(Note, frozen=True):
    """One of the instrument's places was found."""

    place: int
    address: str
    matches: int = 1
    """How many functions a wildcard matched. The address is that of the first."""


class PatchNote(Note, frozen=True):
    """A place could not be hooked with the usual jump."""

    place: int
    way: str
    """How it was hooked instead."""


class UnresolvedNote(Note, frozen=True):
    """One of the instrument's places could not be used."""

    place: int
    similar: list[str] = []
    """The program's symbols that are spelled much like the place."""
    error: str = ""
    fix: str | None = None
    """What to do, if the place is ambiguous."""


class MisplacedNote(UnresolvedNote, frozen=True):
    """A place is wrong."""


class PendingNote(UnresolvedNote, frozen=True):
    """A place is in none of the modules that were loaded so far."""


class RefusedNote(Note, frozen=True):
    """A hook does not suit the target."""

    hook: str
    error: str


class UnsuitedNote(RefusedNote, frozen=True):
    """A hook does not suit a program other than the target, which matters only if that has the hook's place."""

    place: int


class ExceptionNote(Note, frozen=True):
    """The program had an exception, which it may have handled."""

    type: str
    address: str


class WatchedSecondNote(Note, frozen=True):
    """Watchpoints have taken another second of the run."""


class ScriptRanNote(Note, frozen=True):
    """The user's script was started."""


class ScriptFailedNote(Note, frozen=True):
    """The user's script threw an error that it did not catch, some time after it had started."""

    error: str
    """The error, after its file and its line."""


class TracedNote(Note, frozen=True):
    """A module's blocks are recorded in the run's trace."""

    name: str
    base: str
    size: int
    offset: int
    """Where it starts in the program's own code, which is all such modules one after another."""
    system: str


class UntracedNote(Note, frozen=True):
    """Something could not be traced."""

    what: str


class MemoryNote(Note, frozen=True):
    """A traced process has this memory."""

    ranges: list[tuple[str, int]]
    """The start of each piece, in hexadecimal, and its size."""


_KINDS: dict[str, type[Note]] = {
    "process": ProgramNote,
    "module": ModuleNote,
    "thread": ThreadNote,
    "place": PlaceNote,
    "patch": PatchNote,
    "misplaced": MisplacedNote,
    "pending": PendingNote,
    "refused": RefusedNote,
    "unsuited": UnsuitedNote,
    "exception": ExceptionNote,
    "watched_a_second": WatchedSecondNote,
    "script_ran": ScriptRanNote,
    "script_failed": ScriptFailedNote,
    "traced": TracedNote,
    "untraced": UntracedNote,
    "memory": MemoryNote,
}


def decode_note(line: dict[str, Any]) -> Note:
    """Return the typed form of a line. A kind that nothing here reads becomes a plain `Note`."""
    return msgspec.convert(line, _KINDS.get(line["note"], Note))
