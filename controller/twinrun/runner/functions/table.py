"""What a module's file says about its functions."""

from dataclasses import dataclass, field
from typing import NamedTuple


class FunctionSymbol(NamedTuple):
    """A function that a module names."""

    start: int
    size: int
    """This is 0 where the symbol does not say."""
    name: str


class ImportSlot(NamedTuple):
    """A word of a module, in which the loader puts the address of a library's function."""

    address: int
    name: str


@dataclass(frozen=True)
class FunctionTable:
    """The functions of one module. Every address is an RVA, which counts from the start of the module."""

    module: str
    linked_base: int
    """The address at which a disassembler shows the start of the module."""
    extents: list[tuple[int, int]]
    """The start and the size of each function whose bounds are known, whether or not it has a name."""
    symbols: list[FunctionSymbol]
    imports: list[ImportSlot] = field(default_factory=list)
    """Older captures have none."""


def name_at(image: bytes, offset: int) -> str:
    """Return the name that begins at an offset of a file, and ends with a zero."""
    return image[offset : image.index(b"\0", offset)].decode("utf-8", "backslashreplace")
