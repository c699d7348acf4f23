"""A PE or ELF file, reduced to its bytes by address and the functions that it names."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import lief

from twinrun.errors import UsageError

Architecture = Literal["x86", "x86-64", "arm64"]
_ARCHITECTURES: dict[object, Architecture] = {
    lief.PE.Header.MACHINE_TYPES.I386: "x86",
    lief.PE.Header.MACHINE_TYPES.AMD64: "x86-64",
    lief.PE.Header.MACHINE_TYPES.ARM64: "arm64",
    lief.ELF.ARCH.I386: "x86",
    lief.ELF.ARCH.X86_64: "x86-64",
    lief.ELF.ARCH.AARCH64: "arm64",
}
_PAGE = 0x1000
_CHAINED = 0x20
"""The bit in the first byte of Windows' unwinding record which says that it continues another."""
_LONGEST_CHAIN = 32


@dataclass(frozen=True)
class ImageSection:
    """A stretch of the file, with the address at which it asks to be loaded."""

    name: str
    address: int
    data: memoryview = field(repr=False)
    executable: bool


class Function(NamedTuple):
    """A function of the file. Its size is 0 or its name is empty where that is not known."""

    address: int
    size: int
    name: str
    piece_of: int | None = None
    """The start of the whole function, if the file says that this is only a piece of it."""


class Relocations(NamedTuple):
    """What the loader of a 64-bit ELF file writes pointers from. The file may have zeros in their places."""

    records: memoryview
    symbols: tuple[int, ...]
    """The address of each dynamic symbol, or 0 for one that another file defines."""


@dataclass(frozen=True)
class Image:
    """A program or a library, at the addresses that a disassembler shows."""

    name: str
    architecture: Architecture
    base: int
    sections: tuple[ImageSection, ...]
    functions: tuple[Function, ...] = field(repr=False)
    relocations: Relocations | None = field(default=None, repr=False)

    @property
    def pointer_size(self) -> int:
        return 4 if self.architecture == "x86" else 8

    def section_at(self, address: int) -> ImageSection | None:
        return next(
            (found for found in self.sections if 0 <= address - found.address < len(found.data)), None
        )

    def read(self, address: int, size: int) -> bytes:
        """Return the bytes at an address. They are fewer where the section ends, and none outside all sections."""
        section = self.section_at(address)
        if section is None:
            return b""
        offset = address - section.address
        return bytes(section.data[offset : offset + size])


def read_image(file: Path) -> Image:
    """Read a PE or ELF file, leaving out the parts that are slow to parse and that a scan does not need."""
    try:
        data = file.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.", "Name a program or a library.") from None
    lief.logging.disable()
    pe_parts, elf_parts = lief.PE.ParserConfig(), lief.ELF.ParserConfig()
    pe_parts.parse_reloc = False
    pe_parts.parse_rsrc = False
    pe_parts.parse_signature = False
    elf_parts.parse_relocations = False
    if data.startswith(b"MZ") and (pe := lief.PE.parse(data, pe_parts)):
        return _from_pe(file, data, pe)
    if data.startswith(b"\x7fELF") and (elf := lief.ELF.parse(data, elf_parts)):
        return _from_elf(file, data, elf)
    raise UsageError(
        f"{file} is not a PE or ELF file.", "Name a whole program or library, not its launcher script."
    )


def _architecture(file: Path, machine: object) -> Architecture:
    if machine not in _ARCHITECTURES:
        raise UsageError(f"{file} is built for {machine}.", "Name a file for x86, x86-64 or arm64.")
    return _ARCHITECTURES[machine]


def _section_bytes(file: Path, data: bytes, offset: int, size: int) -> memoryview:
    if size and offset + size > len(data):
        raise UsageError(f"{file} is truncated: a section lies past its end.", "Copy it again.")
    return memoryview(data)[offset : offset + size]


def _from_pe(file: Path, data: bytes, pe: lief.PE.Binary) -> Image:
    base = pe.optional_header.imagebase
    flags = lief.PE.Section.CHARACTERISTICS
    sections = tuple(
        ImageSection(
            str(section.name),
            base + section.virtual_address,
            _section_bytes(
                file, data, section.offset, min(section.size, section.virtual_size or section.size)
            ),
            section.has_characteristic(flags.MEM_EXECUTE),
        )
        for section in pe.sections
        if section.has_characteristic(flags.MEM_EXECUTE)
        or not section.has_characteristic(flags.MEM_DISCARDABLE)
    )
    image = Image(file.name, _architecture(file, pe.header.machine), base, sections, ())
    table = pe.data_directory(lief.PE.DataDirectory.TYPES.EXCEPTION_TABLE)
    if image.architecture == "x86-64" and table:
        unwound = list(_unwound_on_x86_64(image, image.read(base + table.rva, table.size)))
    else:
        unwound = [Function(base + found.address, found.size, "") for found in pe.exception_functions]
    exported = [Function(base + found.address, 0, str(found.name)) for found in pe.exported_functions]
    return replace(image, functions=(*unwound, *exported))


def _unwound_on_x86_64(image: Image, table: bytes) -> Iterator[Function]:
    """Yield the entries of Windows' unwinding table. Visual C++ gives one function several, which it chains."""
    for start, end, record in struct.iter_unpack("<III", table[: len(table) // 12 * 12]):
        piece_of = None
        for _ in range(_LONGEST_CHAIN):
            header = image.read(image.base + record, 4)
            if len(header) < 4 or not header[0] & _CHAINED:
                break
            # The entry that it continues comes after an even number of two-byte codes.
            continued = image.read(image.base + record + 4 + (header[2] + 1) // 2 * 4, 12)
            if len(continued) < 12:
                break
            first, _, record = struct.unpack("<III", continued)
            piece_of = image.base + first
        yield Function(image.base + start, max(end - start, 0), "", piece_of)


def _from_elf(file: Path, data: bytes, elf: lief.ELF.Binary) -> Image:
    """Read an ELF file. If it has no table of sections, its loaded segments stand for them."""
    segments = [
        ImageSection(
            "segment",
            segment.virtual_address,
            _section_bytes(file, data, segment.file_offset, segment.physical_size),
            segment.has(lief.ELF.Segment.FLAGS.X),
        )
        for segment in elf.segments
        if segment.type == lief.ELF.Segment.TYPE.LOAD
    ]
    if not segments:
        raise UsageError(f"{file} has nothing to load.", "Name a whole, linked program or library.")
    flags = lief.ELF.Section.FLAGS
    sections = [
        ImageSection(
            str(section.name),
            section.virtual_address,
            _section_bytes(file, data, section.offset, section.size),
            section.has(flags.EXECINSTR),
        )
        for section in elf.sections
        if section.type == lief.ELF.Section.TYPE.PROGBITS and section.has(flags.ALLOC)
    ]
    functions = [
        Function(symbol.value, symbol.size, str(symbol.name))
        for symbol in (*elf.dynamic_symbols, *elf.symtab_symbols)  # `symbols` takes quadratic time.
        if symbol.is_function and symbol.shndx
    ]
    functions += [Function(function.address, function.size, "") for function in elf.functions]
    base = min(segment.address for segment in segments) // _PAGE * _PAGE
    architecture = _architecture(file, elf.header.machine_type)
    relocations = None
    if architecture != "x86" and (table := elf.get_section(".rela.dyn")):
        symbols = tuple(symbol.value if symbol.shndx else 0 for symbol in elf.dynamic_symbols)
        relocations = Relocations(_section_bytes(file, data, table.offset, table.size), symbols)
    return Image(file.name, architecture, base, tuple(sections or segments), tuple(functions), relocations)
