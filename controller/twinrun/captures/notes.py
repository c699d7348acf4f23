"""What the agent noted besides events: the processes, their modules and places, and what went wrong."""

import json
from collections import defaultdict
from collections.abc import Iterator

from twinrun.captures.address_space import AddressSpace, Note
from twinrun.captures.capture import Capture, damaged
from twinrun.runner.job import NOTES


class Notes(AddressSpace):
    """As an address space it is the run's main program: the target, or else the one that has most of the places.

    Ask `space_of` or `space_in` for the address space of a particular thread or process.
    """

    def __init__(self, capture: Capture) -> None:
        self._notes: list[Note] = []
        try:
            if capture.request.instrument:
                # A kill can cut the last line short.
                *lines, _ = capture.file(f"events/{NOTES}").read_bytes().split(b"\n")
                self._notes = json.loads(b"[" + b",".join(lines) + b"]")
            self._sort_by_process()
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise damaged(capture.folder, f"events/{NOTES} cannot be read") from None

    def _sort_by_process(self) -> None:
        # Twinrun 0.2.0 hooked one program, and its notes name none.
        unnamed = str(next((each["name"] for each in self.of("module")), ""))
        self._processes = {int(each["thread"]): str(each["process"]) for each in self.of("thread")}
        self._by_process: dict[str, list[Note]] = defaultdict(list)
        for note in self._notes:
            if note["note"] != "thread":
                self._by_process[str(note.get("process", unnamed))].append(note)
        programs = {str(each.get("process", unnamed)): each for each in self.of("process")}
        self._programs = set(programs)
        self.first_process = next(iter(programs), unnamed).partition("/")[0]
        """The name of the process that the run began with."""
        self._spaces = {name: AddressSpace(self._notes_of(name)) for name in self._by_process}

        def importance(name: str) -> tuple[bool, int]:
            return bool(programs[name].get("is_target")), len(self._spaces[name].places)

        self.main_process = max(programs, key=importance, default=unnamed)
        super().__init__(self._notes_of(self.main_process))
        self._spaces[self.main_process] = self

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

    def of(self, kind: str) -> list[Note]:
        """Return the notes of one kind, from all processes."""
        return [note for note in self._notes if note["note"] == kind]

    @property
    def has_later_processes(self) -> bool:
        """Whether any event was made by another process than the one that the run began with."""
        return bool(self._processes)

    def process_of(self, thread: int) -> str:
        return self._processes.get(thread, self.first_process)

    def space_in(self, process: str) -> AddressSpace:
        """A forked process that loaded nothing itself has the same one as its parent."""
        return next((self._spaces[name] for name in self._lineage(process) if name in self._spaces), self)

    def space_of(self, thread: int) -> AddressSpace:
        return self.space_in(self.process_of(thread))

    def disassembled_in(self, thread: int, address: int) -> str:
        """Return an address in a thread's process as a disassembler shows it."""
        return self.space_of(thread).disassembled(address)

    def spaces(self) -> list[AddressSpace]:
        """Return them all, the main program's first."""
        return [self, *(space for space in self._spaces.values() if space is not self)]

    def space_with(self, place: int) -> AddressSpace | None:
        """Return an address space in which the place was found, if there is any."""
        return next((space for space in self.spaces() if place in space.places), None)
