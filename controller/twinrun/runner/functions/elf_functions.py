"""Reads the functions of an ELF file from its symbols, and their bounds from its unwinding tables."""

import struct
from typing import NamedTuple

from twinrun.runner.functions.table import FunctionSymbol, FunctionTable, name_at

_PT_LOAD, _PT_GNU_EH_FRAME = 1, 0x6474E550
_SHT_SYMTAB, _SHT_DYNSYM = 2, 11
_STT_FUNC = 2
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
    names: int
    """For a table of symbols, the number of the section that has their names."""


def elf_functions(module: str, image: bytes) -> FunctionTable:
    """Return the functions of a little-endian ELF file."""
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
    symbols = _symbols(image, sections, base, is_64_bit=is_64_bit)
    return FunctionTable(module, base, _extents(image, segments, base), symbols)


def _symbols(image: bytes, sections: list[_Section], base: int, *, is_64_bit: bool) -> list[FunctionSymbol]:
    """Return the functions that the file defines, each once although both of its tables may have it."""
    found = set()
    for table in sections:
        if table.kind not in (_SHT_SYMTAB, _SHT_DYNSYM):
            continue
        names_at = sections[table.names].offset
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
