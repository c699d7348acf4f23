"""What the addresses of one of a run's processes mean."""

from bisect import bisect_right
from dataclasses import dataclass

from twinrun.captures.note_kinds import ModuleNote, Note, PlaceNote, ProgramNote


@dataclass(frozen=True, order=True)
class Module:
    """An executable or a library, where one process loaded it."""

    base: int
    size: int
    name: str
    is_system_dll: bool = False


class AddressSpace:
    """The modules of one process, and where it had each of the probe's places."""

    def __init__(self, notes: list[Note]) -> None:
        loaded = [
            Module(int(note.base, 16), note.size, note.name, note.is_system_dll)
            for note in notes
            if isinstance(note, ModuleNote)
        ]
        self.places = {note.place: int(note.address, 16) for note in notes if isinstance(note, PlaceNote)}
        """The address of each place that was found, by its number in the instrument."""
        program = next((note for note in notes if isinstance(note, ProgramNote)), None)
        self.linked_base = int(program.linked_base, 16) if program else 0
        self.pointer_size = 4 if program and program.arch == "ia32" else 8
        self.main = loaded[0] if loaded else None
        # Of the modules that had the same base in turn, the last one counts.
        self.modules = sorted({module.base: module for module in loaded}.values())
        self._bases = [module.base for module in self.modules]

    def module_at(self, address: int) -> Module | None:
        index = bisect_right(self._bases, address) - 1
        module = self.modules[index] if index >= 0 else None
        return module if module and address < module.base + module.size else None

    def name(self, address: int) -> str:
        """Return `module+0xRVA`, which is the same in every process, or the plain address if it lies in no module."""
        module = self.module_at(address)
        return f"{module.name}+{address - module.base:#x}" if module else hex(address)

    def disassembled(self, address: int) -> str:
        """Return an address of the main module as a disassembler shows it, and any other as `name` does."""
        if self.main and self.linked_base and self.module_at(address) == self.main:
            return f"{address - self.main.base + self.linked_base:#010x}"
        return self.name(address)
