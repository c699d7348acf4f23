"""Reads the functions of an ELF file from its symbols, and their bounds from its unwinding tables."""

import struct
from typing import NamedTuple

from twinrun.runner.functions.table import FunctionSymbol, FunctionTable, ImportSlot, name_at

_PT_LOAD, _PT_GNU_EH_FRAME = 1, 0x6474E550
_SHT_SYMTAB, _SHT_RELA, _SHT_REL, _SHT_DYNSYM = 2, 4, 9, 11
_STT_NOTYPE, _STT_FUNC = 0, 2
_PAGE = 0x1000
_USUAL_ENCODINGS = b"\x01\x1b\x03\x3b"
"""How `.eh_frame_hdr` begins when its table has pairs of 32-bit offsets, as every usual linker writes it."""


class _Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int


class _Section(NamedTuple):
    kind: int
    offset: int
    size: int
    link: int
    """The number of the section that has the names of a table of symbols, or the symbols of a table of relocations."""


class _Layout(NamedTuple):
    is_64_bit: bool
    base: int
    segments: list[_Segment]
    sections: list[_Section]


def elf_functions(module: str, image: bytes) -> FunctionTable:
    """Return the functions of a little-endian ELF file."""
    is_64_bit, base, segments, sections = _layout(image)
    symbols = _symbols(image, sections, base, is_64_bit=is_64_bit)
    return FunctionTable(module, base, _extents(image, segments, base), symbols, elf_imports(image))


def elf_imports(image: bytes) -> list[ImportSlot]:
    """Return the words that the loader fills with the addresses of other files' functions."""
    is_64_bit, base, _, sections = _layout(image)
    symbol = struct.Struct("<IBxH16x" if is_64_bit else "<I8xBxH")
    slots = []
    for table in sections:
        if table.kind not in (_SHT_RELA, _SHT_REL) or sections[table.link].kind != _SHT_DYNSYM:
            continue
        symbols = sections[table.link]
        words = 3 if table.kind == _SHT_RELA else 2
        entries = image[table.offset : table.offset + table.size]
        for address, info, *_ in struct.iter_unpack(f"<{words}{'Q' if is_64_bit else 'I'}", entries):
            number = info >> (32 if is_64_bit else 8)
            if not number:
                continue
            name, kind, section = symbol.unpack_from(image, symbols.offset + number * symbol.size)
            if not section and kind & 0xF in (_STT_NOTYPE, _STT_FUNC):
                slots.append(ImportSlot(address - base, name_at(image, sections[symbols.link].offset + name)))
    return slots


def _layout(image: bytes) -> _Layout:
    is_64_bit = image[4] == 2
    header = struct.unpack_from("<32xQQ6xHHHH" if is_64_bit else "<28xII6xHHHH", image)
    segments_at, sections_at, segment_size, segment_count, section_size, section_count = header
    segment = struct.Struct("<I4xQQ8xQ" if is_64_bit else "<III4xI")
    section = struct.Struct("<4xI16xQQI" if is_64_bit else "<4xI8xIII")
    segments = [
        _Segment(*segment.unpack_from(image, segments_at + n * segment_size)) for n in range(segment_count)
    ]
    sections = [
        _Section(*section.unpack_from(image, sections_at + n * section_size)) for n in range(section_count)
    ]
    base = min(found.address for found in segments if found.kind == _PT_LOAD) // _PAGE * _PAGE
    return _Layout(is_64_bit, base, segments, sections)


def _symbols(image: bytes, sections: list[_Section], base: int, *, is_64_bit: bool) -> list[FunctionSymbol]:
    """Return the functions that the file defines, each once although both of its tables may have it."""
    found = set()
    for table in sections:
        if table.kind not in (_SHT_SYMTAB, _SHT_DYNSYM):
            continue
        names_at = sections[table.link].offset
        entries = image[table.offset : table.offset + table.size]
        for entry in struct.iter_unpack("<IBxHQQ" if is_64_bit else "<IIIBxH", entries):
            if is_64_bit:
                name, info, section, address, size = entry
            else:
                name, address, size, info, section = entry
            if info & 0xF == _STT_FUNC and section:
                found.add(FunctionSymbol(address - base, size, name_at(image, names_at + name)))
    return sorted(found)


def _extents(image: bytes, segments: list[_Segment], base: int) -> list[tuple[int, int]]:
    """Return the bounds of each function in `.eh_frame`, which stripping leaves in place."""
    index = next((found for found in segments if found.kind == _PT_GNU_EH_FRAME), None)
    if index is None or not image.startswith(_USUAL_ENCODINGS, index.offset):
        return []
    (count,) = struct.unpack_from("<I", image, index.offset + 8)
    table = image[index.offset + 12 : index.offset + 12 + 8 * count]
    extents = []
    for start, record in struct.iter_unpack("<ii", table):
        relative_start, size = struct.unpack_from("<iI", image, index.offset + record + 8)
        # A record that does not repeat the table's start has another encoding, and so its size cannot be read.
        if record + 8 + relative_start == start:
            extents.append((index.address + start - base, size))
    return extents
