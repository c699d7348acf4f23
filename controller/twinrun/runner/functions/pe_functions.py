"""Reads the functions of a Windows program or DLL from its exports and symbols, with their bounds."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from typing import NamedTuple

from twinrun.runner.functions.table import FunctionSymbol, FunctionTable, ImportSlot, name_at
from twinrun.runner.functions.x86_bounds import x86_extents

_X86, _X86_64 = 0x14C, 0x8664
_EXECUTABLE = 0x20000000
_DISCARDABLE = 0x02000000
_EXPORTS, _IMPORTS, _EXCEPTIONS = 0, 1, 3
"""The numbers of three data directories."""
_FUNCTION_TYPE = 0x20
_MOST_IMPORTS = 1 << 16
"""A damaged table may list the same names over and over."""
_IMPORTED_DLL = struct.Struct("<I12xI")
_SYMBOL = struct.Struct("<8sIhHxB")


class _Section(NamedTuple):
    start: int
    size: int
    offset: int
    flags: int


class _PeFile:
    """The headers of a PE file, by which its bytes are found from their RVA."""

    def __init__(self, image: bytes) -> None:
        self.image = image
        (header,) = struct.unpack_from("<I", image, 0x3C)
        fields = struct.unpack_from("<4xHH4xIIH", image, header)
        self.machine, section_count, self.symbols_at, self.symbol_count, optional_size = fields
        optional = header + 24
        is_32_bit = self.machine == _X86
        (self.base,) = struct.unpack_from("<28xI" if is_32_bit else "<24xQ", image, optional)
        self._directories = optional + (96 if is_32_bit else 112)
        table = optional + optional_size
        self.sections = [
            _Section(*struct.unpack_from("<12xIII12xI", image, table + 40 * n)) for n in range(section_count)
        ]

    def directory(self, number: int) -> tuple[int, int]:
        """Return the RVA and the size of a data directory."""
        start, size = struct.unpack_from("<II", self.image, self._directories + 8 * number)
        return start, size

    def section_at(self, rva: int) -> _Section | None:
        return next((found for found in self.sections if 0 <= rva - found.start < found.size), None)

    def offset(self, rva: int) -> int:
        section = self.section_at(rva)
        if section is None:
            raise ValueError(f"{rva:#x} lies in no section")
        return section.offset + rva - section.start

    def read(self, rva: int, size: int) -> bytes:
        if not size:
            return b""
        offset = self.offset(rva)
        return self.image[offset : offset + size]


def pe_functions(module: str, image: bytes) -> FunctionTable:
    """Return the functions of a PE file. Its symbols have no sizes, so only the bounds say where each ends."""
    file = _PeFile(image)
    symbols = sorted({*_exports(file), *_symbols(file)})
    return FunctionTable(module, file.base, _extents(file), symbols, pe_imports(image))


def pe_imports(image: bytes) -> list[ImportSlot]:
    """Return the words that the loader fills with the addresses of DLLs' functions, as far as the table is sound."""
    slots = []
    with suppress(struct.error, ValueError):
        for address, name in islice(_imports(_PeFile(image)), _MOST_IMPORTS):
            if name:
                slots.append(ImportSlot(address, name))
    return slots


def _imports(file: _PeFile) -> Iterator[ImportSlot]:
    """Yield each import. One that goes by its number has an empty name."""
    start, size = file.directory(_IMPORTS)
    if not size:
        return
    width = 4 if file.machine == _X86 else 8
    for dll in count(start, _IMPORTED_DLL.size):
        names, slots = _IMPORTED_DLL.unpack(file.read(dll, _IMPORTED_DLL.size))
        if not slots:
            return
        for offset in count(0, width):
            # Some linkers write no list of names, and keep them in the slots.
            entry = int.from_bytes(file.read((names or slots) + offset, width), "little", signed=True)
            if not entry:
                break
            # A name comes after two bytes that hint at its number.
            yield ImportSlot(slots + offset, name_at(file.image, file.offset(entry) + 2) if entry > 0 else "")


def _exports(file: _PeFile) -> list[FunctionSymbol]:
    start, size = file.directory(_EXPORTS)
    if not size:
        return []
    count, addresses, names, ordinals = struct.unpack("<24xIIII", file.read(start, 40))
    found = []
    for number in range(count):
        (name,) = struct.unpack("<I", file.read(names + 4 * number, 4))
        (ordinal,) = struct.unpack("<H", file.read(ordinals + 2 * number, 2))
        (address,) = struct.unpack("<I", file.read(addresses + 4 * ordinal, 4))
        section, is_forwarded = file.section_at(address), start <= address < start + size
        if section and section.flags & _EXECUTABLE and not is_forwarded:
            found.append(FunctionSymbol(address, 0, name_at(file.image, file.offset(name))))
    return found


def _symbols(file: _PeFile) -> list[FunctionSymbol]:
    """Return the functions in the COFF symbol table, which MinGW leaves in what it links."""
    long_names = file.symbols_at + _SYMBOL.size * file.symbol_count
    found, at = [], file.symbols_at
    while file.symbols_at and at < long_names:
        short_name, offset, section, kind, extra_records = _SYMBOL.unpack_from(file.image, at)
        at += _SYMBOL.size * (1 + extra_records)
        if kind != _FUNCTION_TYPE or section <= 0:
            continue
        if short_name.startswith(bytes(4)):
            name = name_at(file.image, long_names + int.from_bytes(short_name[4:], "little"))
        else:
            name = name_at(short_name + b"\0", 0)
        if file.machine == _X86:
            name = name.removeprefix("_")
        found.append(FunctionSymbol(file.sections[section - 1].start + offset, 0, name))
    return found


def _extents(file: _PeFile) -> list[tuple[int, int]]:
    if file.machine == _X86_64:
        entries = struct.iter_unpack("<II4x", file.read(*file.directory(_EXCEPTIONS)))
        return [(start, end - start) for start, end in entries]
    if file.machine != _X86:
        return []
    code = [section for section in file.sections if section.flags & _EXECUTABLE]
    others = [section for section in file.sections if not section.flags & (_EXECUTABLE | _DISCARDABLE)]
    data = [file.read(section.start, section.size) for section in others]
    extents = []
    for section in code:
        found = x86_extents(file.read(section.start, section.size), file.base + section.start, data)
        extents += [(section.start + offset, size) for offset, size in found]
    return extents
