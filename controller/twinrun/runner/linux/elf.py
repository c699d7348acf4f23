"""Reads the little that the runner needs from an ELF file. A guest has no library for that."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

_PT_INTERP = 3
_SHT_DYNSYM = 11
_LONGEST_PATH = 4096


class _WordLayout(NamedTuple):
    """The `struct` formats of one word size, which skip the fields that are not needed."""

    header: str
    segment: str
    """Gives a segment's kind, offset and size."""
    section: str
    """Gives a section's kind, offset and size, and the number of the section that has its names."""
    symbol: str
    """Gives the offset of a symbol's name, and its value."""


_LAYOUT_32 = _WordLayout(header="<18xH4xIII6xHHHH", segment="<II8xI", section="<4xI8xIII", symbol="<II8x")
_LAYOUT_64 = _WordLayout(
    header="<18xH4xQQQ6xHHHH", segment="<I4xQ16xQ", section="<4xI16xQQI", symbol="<I4xQ8x"
)


@dataclass(frozen=True)
class ElfHeader:
    """The start of an ELF file, which says what it runs on and where its tables are."""

    is_64_bit: bool
    machine: int
    entry: int
    segments_at: int
    sections_at: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int


@dataclass(frozen=True)
class ElfExports:
    """A file's entry point and dynamic symbols, as offsets from where it is mapped."""

    entry: int
    symbols: dict[bytes, int]


_known_exports: dict[tuple[int, int, int], ElfExports] = {}


def _layout(is_64_bit: bool) -> _WordLayout:
    return _LAYOUT_64 if is_64_bit else _LAYOUT_32


def _read_header(file: BinaryIO) -> ElfHeader:
    start = file.read(64)
    is_64_bit = start.startswith(b"\x7fELF\x02")
    return ElfHeader(is_64_bit, *struct.unpack_from(_layout(is_64_bit).header, start))


def header(path: Path) -> ElfHeader:
    """Return the header of a file that is known to be ELF, such as the executable of a process."""
    with path.open("rb") as file:
        return _read_header(file)


def loader_of(path: Path) -> str:
    """Return the dynamic loader that a program names, or "" for a script or a static program."""
    with path.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return ""
        file.seek(0)
        head = _read_header(file)
        layout = _layout(head.is_64_bit)
        for number in range(head.segment_count):
            file.seek(head.segments_at + number * head.segment_size)
            kind, offset, size = struct.unpack_from(layout.segment, file.read(head.segment_size))
            if kind == _PT_INTERP:
                file.seek(offset)
                return os.fsdecode(file.read(min(size, _LONGEST_PATH)).rstrip(b"\0"))
    return ""


def exports(path: Path) -> ElfExports:
    """Return what a file exports. It is read only once for as long as it stays the same."""
    status = path.stat()
    identity = (status.st_dev, status.st_ino, status.st_mtime_ns)
    if identity not in _known_exports:
        head = header(path)
        try:
            symbols = _dynamic_symbols(head, path.read_bytes())
        except (struct.error, LookupError, ValueError):  # A packed program has nonsense for its sections.
            symbols = {}
        _known_exports[identity] = ElfExports(head.entry, symbols)
    return _known_exports[identity]


def _dynamic_symbols(head: ElfHeader, image: bytes) -> dict[bytes, int]:
    layout = _layout(head.is_64_bit)
    sections = [
        struct.unpack_from(layout.section, image, head.sections_at + number * head.section_size)
        for number in range(head.section_count)
    ]
    symbols = {}
    for kind, offset, size, names_section in sections:
        if kind != _SHT_DYNSYM:
            continue
        _, names_at, _, _ = sections[names_section]
        for name_offset, value in struct.iter_unpack(layout.symbol, image[offset : offset + size]):
            start = names_at + name_offset
            symbols[image[start : image.index(b"\0", start)]] = value
    return symbols
