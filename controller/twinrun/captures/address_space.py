"""What the addresses of one of a run's processes mean."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

Note = dict[str, Any]


@dataclass(frozen=True, order=True)
class Module:
    base: int
    size: int
    name: str


class AddressSpace:
    """The modules of one process, and where it had each of the probe's places."""

    def __init__(self, notes: list[Note]) -> None:
        loaded = [
            Module(int(each["base"], 16), int(each["size"]), str(each["name"]))
            for each in notes
            if each["note"] == "module"
        ]
        self.places: dict[int, int] = {
            each["place"]: int(each["address"], 16) for each in notes if each["note"] == "place"
        }
        program = next(
            (each for each in notes if each["note"] == "process"), {"arch": "", "linked_base": "0"}
        )
        self.linked_base = int(program["linked_base"], 16)
        self.pointer_size = 4 if program["arch"] == "ia32" else 8
        self.main = loaded[0] if loaded else None
        self.modules = sorted({module.base: module for module in loaded}.values())
        self._bases = [module.base for module in self.modules]

    def module_at(self, address: int) -> Module | None:
        index = bisect_right(self._bases, address) - 1
        module = self.modules[index] if index >= 0 else None
        return module if module and address < module.base + module.size else None

    def name(self, address: int) -> str:
        """`module+0xRVA`, which is the same in every process, or the plain address if it lies in no module."""
        module = self.module_at(address)
        return f"{module.name}+{address - module.base:#x}" if module else hex(address)

    def disassembled(self, address: int) -> str:
        """As a disassembler shows it, where that differs from `name`."""
        if self.main and self.linked_base and self.module_at(address) == self.main:
            return f"{address - self.main.base + self.linked_base:#010x}"
        return self.name(address)
