"""Finds the calls that a file makes to a function of a library, such as `time`."""

import struct
from collections.abc import Iterator
from pathlib import Path

from twinrun.binaries.functions import FileFunctions
from twinrun.binaries.image import Image
from twinrun.binaries.references import References
from twinrun.binaries.search import Reference
from twinrun.runner.functions.elf_functions import elf_imports
from twinrun.runner.functions.pe_functions import pe_imports
from twinrun.runner.functions.table import ImportSlot

_LANDING_PADS = (b"\xf3\x0f\x1e\xfa", b"\xf3\x0f\x1e\xfb", b"\x5f\x24\x03\xd5")
"""A hardened file begins a stub with one of these: `endbr64`, `endbr32` or `bti c`."""


def read_imports(file: Path) -> list[ImportSlot]:
    """Return the imports of a PE or ELF file. A packed one, which has nonsense for its tables, has none."""
    content = file.read_bytes()
    try:
        return pe_imports(content) if content.startswith(b"MZ") else elf_imports(content)
    except (struct.error, LookupError, ValueError):
        return []


def uses_of_import(
    image: Image, references: References, functions: FileFunctions, slot: ImportSlot
) -> Iterator[Reference]:
    """Yield the code that calls an imported function or takes its address.

    Most calls go to a stub, which is the linker's few instructions that jump through the slot.
    """
    for use in references.to(image.base + slot.address):
        if use.instruction is None:
            continue
        section = image.section_at(use.address)
        is_among_stubs = section is not None and section.name.startswith(".plt")
        words = use.instruction.split()
        if "jmp" in words or (is_among_stubs and words[0] == "ldr"):
            callers = references.to(_start_of_stub(image, use.address))
            if callers or is_among_stubs:
                yield from callers
            elif (function := functions.around(use.address)) and function.is_sure:
                # A function ends with this jump. One outside all functions is a stub that nothing uses.
                yield use._replace(access="jump")
        elif "call" in words:
            yield use._replace(access="call")
        elif not is_among_stubs:
            yield use._replace(access="address")


def _start_of_stub(image: Image, reading: int) -> int:
    """Return where the stub begins that reads its slot at this address. On arm64 an `adrp` comes before that."""
    start = reading - 4 if image.architecture == "arm64" else reading
    return start - 4 if image.read(start - 4, 4) in _LANDING_PADS else start
