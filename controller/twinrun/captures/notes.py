"""What the agent noted besides events: the modules, where each place was found, and what went wrong."""

import json
from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

from twinrun.captures.capture import Capture, damaged
from twinrun.runner.job import NOTES


@dataclass(frozen=True, order=True)
class Module:
    base: int
    size: int
    name: str


class Notes:
    def __init__(self, capture: Capture) -> None:
        self._notes: list[dict[str, Any]] = []
        try:
            if capture.manifest["instrument"]:
                # A kill can cut the last line short.
                *lines, _ = capture.file(f"events/{NOTES}").read_bytes().split(b"\n")
                self._notes = json.loads(b"[" + b",".join(lines) + b"]")
            loaded = [
                Module(int(each["base"], 16), int(each["size"]), str(each["name"]))
                for each in self.of("module")
            ]
            self.places = {each["place"]: int(each["address"], 16) for each in self.of("place")}
            process = next(iter(self.of("process")), {"arch": "", "linked_base": "0"})
            self.linked_base = int(process["linked_base"], 16)
            self.pointer_size = 4 if process["arch"] == "ia32" else 8
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            raise damaged(capture.folder, f"events/{NOTES} cannot be read") from None
        self.main = loaded[0] if loaded else None
        self.modules = sorted({module.base: module for module in loaded}.values())
        self._bases = [module.base for module in self.modules]

    def of(self, kind: str) -> list[dict[str, Any]]:
        return [note for note in self._notes if note["note"] == kind]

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
