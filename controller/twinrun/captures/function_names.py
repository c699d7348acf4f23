"""Gives an address the name of the function that it lies in, from what its capture has stored.

A name reaches as far as its function is known to: by its own size, or by the bounds that the module's file gives for a
function that starts there. Where neither is known it names only its very address. So code that merely follows a name
in a stripped program gets none.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property

import msgspec

from twinrun.runner.functions.table import FunctionSymbol, FunctionTable
from twinrun.symbol_spelling import as_in_source

GIVEN_NAMES = "events/names.json.gz"
"""The file of a capture that has the names from the probe's target and address files."""
_POINTER = re.compile(r"(.+)\+(0x[0-9a-f]+)")


class GivenName(msgspec.Struct, frozen=True, array_like=True):
    """A name that the user gave to an address."""

    name: str
    module: str | None
    """The module as the user wrote it, or None for the target."""
    address: int
    is_rva: bool
    """If this is false, the address is as a disassembler shows it."""
    size: int


class ModuleFunctions:
    """The named functions of one module."""

    def __init__(self, table: FunctionTable | None, given: Iterable[FunctionSymbol]) -> None:
        self._sizes = dict(table.extents) if table else {}
        self.imports = dict(table.imports) if table else {}
        """The name of a library's function, by the RVA of the word that has its address."""
        self._names: dict[int, str] = {}
        # The last name for an address wins. That is the user's first, or else the plainest of its symbols.
        for symbol in sorted(table.symbols if table else (), key=_plainness):
            self._add(symbol)
        for symbol in reversed(list(given)):
            self._add(symbol)
        # A name in the middle of a function, such as that of a hooked instruction, does not end that function.
        self._starts = sorted(start for start in self._names if self._sizes.get(start))

    def _add(self, symbol: FunctionSymbol) -> None:
        self._names[symbol.start] = symbol.name
        if symbol.size:
            self._sizes[symbol.start] = symbol.size

    def holding(self, rva: int) -> str | None:
        """Return the name of the function that is known to hold this byte."""
        index = bisect_right(self._starts, rva) - 1
        start = self._starts[index] if index >= 0 else None
        if start is None or rva >= start + self._sizes[start]:
            return None
        return self.starting_at(start)

    def start_of(self, rva: int) -> int | None:
        """Return where the function starts that is known to hold this byte, whether or not it has a name."""
        return max(
            (start for start, size in self._sizes.items() if start <= rva < start + size), default=None
        )

    def starting_at(self, rva: int) -> str | None:
        name = self._names.get(rva)
        return as_in_source(name) if name else None


def _plainness(symbol: FunctionSymbol) -> tuple[int, int]:
    """Return a key that sorts `malloc` after `__libc_malloc`."""
    return len(symbol.name.lstrip("_")) - len(symbol.name), -len(symbol.name)


class FunctionNames:
    """The functions of all of a run's modules. Its methods take a pointer that is spelled `module+0xRVA`."""

    def __init__(self, read: Callable[[], dict[str, ModuleFunctions]] = dict) -> None:
        self._read = read

    @cached_property
    def _modules(self) -> dict[str, ModuleFunctions]:
        return self._read()

    def at(self, pointer: str) -> str | None:
        """Return the name of the function that has the instruction at this address, if that is known."""
        found = _POINTER.fullmatch(pointer)
        if not found or found[1] not in self._modules:
            return None
        functions, rva = self._modules[found[1]], int(found[2], 16)
        return functions.holding(rva) or functions.starting_at(rva)

    def start_of(self, pointer: str) -> str | None:
        """Return the start of the function that has the instruction at this address, if its bounds are known."""
        found = _POINTER.fullmatch(pointer)
        if not found or found[1] not in self._modules:
            return None
        start = self._modules[found[1]].start_of(int(found[2], 16))
        return None if start is None else f"{found[1]}+{start:#x}"

    def imported_at(self, pointer: str) -> str | None:
        """Return the name of the library's function whose address the loader puts into this word, if that is known."""
        found = _POINTER.fullmatch(pointer)
        if not found or found[1] not in self._modules:
            return None
        name = self._modules[found[1]].imports.get(int(found[2], 16))
        return as_in_source(name) if name else None

    def calling(self, return_address: str) -> str | None:
        """Return the name of the function that made a call, if that is known.

        The call lies just before its return address, which may be the start of the next function.
        """
        found = _POINTER.fullmatch(return_address)
        if not found or found[1] not in self._modules:
            return None
        return self._modules[found[1]].holding(int(found[2], 16) - 1)
