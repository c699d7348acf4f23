"""Tells which function of a file holds an address, and whether that is sure."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from twinrun.binaries.image import Function, Image, ImageSection
from twinrun.binaries.references import References
from twinrun.binaries.x86_references import X86References
from twinrun.binaries.x86_starts import X86Starts
from twinrun.probe.places.addresses import Address, Addresses

_MADE_UP_LABELS = ("LAB_", "DAT_", "caseD_", "switchD", "loc_", "locret_")
"""The names that Ghidra and IDA make up for places that are not functions begin with these."""


class Enclosing(NamedTuple):
    """The function around an address."""

    start: int
    name: str
    is_sure: bool


class FileFunctions:
    """The functions that a file and the user's address files list, and those that its code gives away."""

    def __init__(self, image: Image, references: References, addresses: Addresses) -> None:
        self._image, self._references = image, references
        self._listed: dict[int, Function] = {}
        for function in (*image.functions, *_named_by_user(image, addresses)):
            known = self._listed.get(function.address, function)
            self._listed[function.address] = Function(
                function.address, function.size or known.size, function.name or known.name, known.piece_of
            )
        self._starts = sorted(self._listed)
        self._is_entered = cache(self._find_entry)
        self._x86_starts = cache(self._make_x86_starts)

    def around(self, address: int) -> Enclosing | None:
        """Return the function that holds an instruction. Failing that, it is the nearest name before, and not sure."""
        section = self._image.section_at(address)
        if section is None:
            return None
        nearest = self._nearest(section, address)
        if nearest and address < nearest.address + nearest.size:
            start = nearest.piece_of or nearest.address
            return Enclosing(start, self._name(start), bool(self._name(start)) or self._is_entered(start))
        starts = self._x86_starts(section.address)
        traced = starts.around(address) if starts else None
        is_open_ended = nearest is not None and not nearest.size and bool(nearest.name)
        if (
            nearest
            and is_open_ended
            and not (traced and (traced.is_sure or traced.address > nearest.address))
        ):
            return Enclosing(nearest.address, nearest.name, is_sure=False)
        # A function whose size is listed ends before the address, wherever its branches lead.
        if traced and not (nearest and nearest.size and traced.address <= nearest.address):
            return Enclosing(traced.address, self._name(traced.address), traced.is_sure)
        return None

    def extent(self, start: int) -> range:
        """Return the addresses of a function. On arm64 there are none unless its size is listed."""
        size = self._listed[start].size if start in self._listed else 0
        section = self._image.section_at(start)
        if not size and section and (starts := self._x86_starts(section.address)):
            return starts.extent(start)
        return range(start, start + size)

    def _name(self, start: int) -> str:
        return self._listed[start].name if start in self._listed else ""

    def _nearest(self, section: ImageSection, address: int) -> Function | None:
        index = bisect_right(self._starts, address)
        if index == 0 or self._starts[index - 1] < section.address:
            return None
        return self._listed[self._starts[index - 1]]

    def _make_x86_starts(self, section: int) -> X86Starts | None:
        code = self._references.code.get(section)
        if not isinstance(code, X86References):
            return None
        return X86Starts(self._references, code, self._listed.keys())

    def _find_entry(self, start: int) -> bool:
        """Return whether the program calls this start or takes its address.

        An unwinding table also lists the cold parts that a compiler has moved out of functions. Only jumps lead there.
        """
        if self._references.is_called(start):
            return True
        if any(not self._is_in_a_jump_table(pointer) for pointer in self._references.pointers_to(start)):
            return True
        return any(found.access == "address" for found in self._references.to(start))

    def _is_in_a_jump_table(self, pointer: int) -> bool:
        """Return whether a pointer's neighbour leads into the middle of a function, as the cases of a switch do."""
        size = self._image.pointer_size
        for neighbour in (pointer - size, pointer + size):
            target = int.from_bytes(self._image.read(neighbour, size), "little")
            section = self._image.section_at(target)
            if section and section.executable and target not in self._listed:
                return True
        return False


def linked_address(image: Image, place: Address) -> int | None:
    """Return where a place lies in this file, or None if it is in another module."""
    if place.module and place.module.lower() != image.name.lower():
        return None
    return image.base + place.value if place.relative else place.value


def _named_by_user(image: Image, addresses: Addresses) -> Iterator[Function]:
    """Yield the entries of the user's address files that may be functions of this file."""
    for entry in addresses.entries:
        if entry.address and not entry.name.startswith(_MADE_UP_LABELS):
            address = linked_address(image, entry.address)
            if address is not None:
                yield Function(address, entry.address.size or 0, entry.name)
