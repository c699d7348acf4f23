"""Finds what refers to an address anywhere in a file: instructions, and pointers in its data."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinrun.binaries.arm64_references import Arm64References
from twinrun.binaries.image import Image
from twinrun.binaries.search import Reference
from twinrun.binaries.x86_references import X86References

_RELOCATION = np.dtype([("address", "<u8"), ("kind", "<u4"), ("symbol", "<u4"), ("addend", "<u8")])
_GLOBAL_OFFSET_TABLE = ".got"
"""Position-independent code loads the addresses of many variables from this section."""
_BEYOND_THE_LAST_SECTION = 1 << 30
"""Variables that begin as zeros have no bytes in the file, and may lie this far after those that have."""


class _Pointers(NamedTuple):
    addresses: NDArray[np.uint64]
    targets: NDArray[np.uint64]


class References:
    """The references in one file."""

    def __init__(self, image: Image) -> None:
        self._image = image
        kind = Arm64References if image.architecture == "arm64" else X86References
        self.code: dict[int, Arm64References | X86References] = {
            section.address: kind(image, section) for section in image.sections if section.executable
        }
        """The references of each section of code, by its address."""

    def to(self, target: int) -> list[Reference]:
        """Return the references to an address, in order. Loading it from the global offset table is taking it."""
        found = {reference for code in self.code.values() for reference in code.to(target)}
        for pointer in self.pointers_to(target):
            if self._is_in_the_offset_table(pointer):
                loads = (reference for code in self.code.values() for reference in code.to(pointer))
                found.update(load._replace(target=target, access="address") for load in loads)
            else:
                found.add(Reference(pointer, target, "pointer", None))
        return sorted(found)

    def within(self, code: range) -> list[Reference]:
        """Return the references that a stretch of code makes, in order."""
        section = self._image.section_at(code.start)
        if section is None or not section.executable:
            return []
        return sorted(set(self.code[section.address].within(code)))

    def is_called(self, target: int) -> bool:
        return any(code.is_called(target) for code in self.code.values())

    def pointers_to(self, target: int) -> list[int]:
        """Return the addresses of the aligned words of data that hold an address."""
        return [
            int(address) for address in np.unique(self._pointers.addresses[self._pointers.targets == target])
        ]

    def pointed_at(self, among: range) -> list[int]:
        """Return those of these addresses that a word of data holds."""
        targets = self._pointers.targets
        return [
            int(target) for target in np.unique(targets[(targets >= among.start) & (targets < among.stop)])
        ]

    def _is_in_the_offset_table(self, address: int) -> bool:
        section = self._image.section_at(address)
        return section is not None and section.name == _GLOBAL_OFFSET_TABLE and self._image.pointer_size == 8

    @cached_property
    def _pointers(self) -> _Pointers:
        image = self._image
        if image.relocations and not image.base:
            # The loader moves such a file, so every pointer in it has a relocation, and no other number is one.
            records, symbols = image.relocations
            table = np.frombuffer(records, _RELOCATION, len(records) // _RELOCATION.itemsize)
            values = np.array([*symbols, 0], np.uint64).take(table["symbol"], mode="clip")
            is_own = (table["symbol"] == 0) | (values != 0)
            return _Pointers(table["address"][is_own], (values + table["addend"])[is_own])
        size = image.pointer_size
        end = max((section.address for section in image.sections), default=0) + _BEYOND_THE_LAST_SECTION
        addresses, targets = [np.empty(0, np.uint64)], [np.empty(0, np.uint64)]
        for section in image.sections:
            if not section.executable:
                data = section.data[-section.address % size :]
                words = np.frombuffer(data, f"<u{size}", len(data) // size)
                indices = np.flatnonzero((words > image.base) & (words < end)).astype(np.uint64)
                addresses.append(
                    indices * np.uint64(size) + np.uint64(section.address + -section.address % size)
                )
                targets.append(words[indices].astype(np.uint64))
        return _Pointers(np.concatenate(addresses), np.concatenate(targets))
