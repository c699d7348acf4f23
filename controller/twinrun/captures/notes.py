"""What the agent noted besides events: the processes, their modules and places, and what went wrong."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TypeVar

import msgspec

from twinrun.captures.address_space import AddressSpace
from twinrun.captures.capture import Capture, damaged
from twinrun.captures.function_names import FunctionNames
from twinrun.captures.note_kinds import ModuleNote, Note, ProgramNote, ThreadNote, decode_note
from twinrun.captures.stored_names import stored_names
from twinrun.runner.job import NOTES

NoteT = TypeVar("NoteT", bound=Note)


class Notes(AddressSpace):
    """All the notes of a run, sorted by process.

    As an address space it is the run's main program: the target, or else the one that has most of the places.
    Ask `space_of` or `space_in` for the address space of a particular thread or process.
    """

    def __init__(self, notes: list[Note]) -> None:
        self._notes = notes
        self.functions = FunctionNames()
        """The names of the functions that addresses lie in. Only the notes of a capture know any."""
        # Format 1 has one program, and its notes name none, so that is called by its executable.
        unnamed = next((note.name for note in self.of(ModuleNote)), "")
        self._processes = {note.thread: note.process or unnamed for note in self.of(ThreadNote)}
        self._by_process: dict[str, list[Note]] = defaultdict(list)
        for note in notes:
            if not isinstance(note, ThreadNote):
                self._by_process[note.process or unnamed].append(note)
        self._programs = {note.process or unnamed: note for note in self.of(ProgramNote)}
        self.first_process = next(iter(self._programs), unnamed).partition("/")[0]
        """The name of the process that the run began with."""
        self._spaces = {name: AddressSpace(self._notes_of(name)) for name in self._by_process}
        self.main_process = max(self._programs, key=self._importance, default=unnamed)
        super().__init__(self._notes_of(self.main_process))
        self._spaces[self.main_process] = self

    def _importance(self, process: str) -> tuple[bool, int]:
        return self._programs[process].is_target, len(self._spaces[process].places)

    def _lineage(self, process: str) -> Iterator[str]:
        """Yield a process's name, and for a forked one those of its ancestors back to the program's start."""
        while process:
            yield process
            if process in self._programs:
                return
            process = process.rpartition("/")[0]

    def _notes_of(self, process: str) -> list[Note]:
        lineage = reversed(list(self._lineage(process)))
        return [note for name in lineage for note in self._by_process.get(name, [])]

    def of(self, kind: type[NoteT]) -> list[NoteT]:
        """Return the notes of one kind, from all processes."""
        return [note for note in self._notes if type(note) is kind]

    @property
    def has_later_processes(self) -> bool:
        """Whether any event was made by another process than the one that the run began with."""
        return bool(self._processes)

    def process_of(self, thread: int) -> str:
        return self._processes.get(thread, self.first_process)

    def space_in(self, process: str) -> AddressSpace:
        """Return a process's address space. A forked one that loaded nothing itself has its parent's."""
        return next((self._spaces[name] for name in self._lineage(process) if name in self._spaces), self)

    def space_of(self, thread: int) -> AddressSpace:
        return self.space_in(self.process_of(thread))

    def disassembled_in(self, thread: int, address: int) -> str:
        """Return an address in a thread's process as a disassembler shows it."""
        return self.space_of(thread).disassembled(address)

    def caller_function(self, shown: str) -> str | None:
        """Return the function that made a call, from its return address as `name` or `disassembled` spells it."""
        if "+" in shown:
            return self.functions.calling(shown)
        pointers = set()
        for space in self.spaces():
            offset = int(shown, 16) - space.linked_base
            if space.main and space.linked_base and 0 <= offset < space.main.size:
                pointers.add(space.name(space.main.base + offset))
        # Two of the run's programs may have been linked for the same addresses.
        return self.functions.calling(pointers.pop()) if len(pointers) == 1 else None

    def spaces(self) -> list[AddressSpace]:
        """Return all address spaces, the main program's first."""
        return [self, *(space for space in self._spaces.values() if space is not self)]

    def space_with(self, place: int) -> AddressSpace | None:
        """Return an address space in which the place was found, if there is any."""
        return next((space for space in self.spaces() if place in space.places), None)


def read_notes(capture: Capture) -> Notes:
    """Return the notes of a capture. A run without hooks has none."""
    if not capture.request.instrument:
        return Notes([])
    try:
        # A kill can cut the last line short.
        *lines, _ = capture.file(f"events/{NOTES}").read_bytes().split(b"\n")
        notes = Notes([decode_note(line) for line in json.loads(b"[" + b",".join(lines) + b"]")])
    except (OSError, ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError):
        raise damaged(capture.folder, f"events/{NOTES} cannot be read") from None
    notes.functions = FunctionNames(partial(stored_names, capture, notes))
    return notes
