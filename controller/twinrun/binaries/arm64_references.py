"""Finds the addresses that arm64 instructions refer to.

No instruction has room for an address. `adrp` puts its page in a register, and an `add`, a load or a store gives the
rest, often much later. So each `adrp` is followed along every branch for as long as its register lives.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinrun.arrays import Indices
from twinrun.binaries.arm64 import disassembled
from twinrun.binaries.image import Image, ImageSection
from twinrun.binaries.search import Access, Reference

_PAGE = 0x1000
_MOST_STEPS = 4000
"""How many instructions are looked at after one `adrp`."""
_KEPT_BY_CALLS = range(19, 30)
_BRANCHES = re.compile(r"b|b\.\w+|[ct]bn?z")
_WRITES_NO_REGISTER = re.compile(r"st(?!l?x)\w*|f?c?cm[pn]e?|tst|prfm|nop|hint|bti")
_MEMORY = re.compile(r"\[x(\d+)(?:, #(-?\w+))?(\]|, [wx])")


class _Known(NamedTuple):
    """A register that holds an address, or only its page."""

    register: int
    value: int
    is_page: bool


class _Decoded(NamedTuple):
    mnemonic: str
    operands: str
    registers: tuple[int, ...]
    """The general registers among the operands, in their order."""
    written: frozenset[int]
    last_number: int | None
    """The last operand, if it is a number. That of a branch is its distance."""


class _Sources(NamedTuple):
    """The instructions of one kind, by their index, with the address that each gives."""

    indices: Indices
    targets: NDArray[np.int64]


class Arm64References:
    """The references that one section of code makes."""

    def __init__(self, image: Image, section: ImageSection) -> None:
        self._address = section.address
        self._words = np.frombuffer(section.data, "<u4", len(section.data) // 4)
        starts = {(found.address - section.address) // 4 for found in image.functions if not found.piece_of}
        self._bounds = sorted({0, len(self._words), *(at for at in starts if 0 < at < len(self._words))})
        self._followed: dict[int, set[Reference]] = {}

    def to(self, target: int) -> Iterator[Reference]:
        """Yield the references to an address."""
        for access, sources in self._direct.items():
            for index in sources.indices[sources.targets == target].tolist():
                yield self._reference(index, target, access)
        # GCC reaches neighbouring variables from one address, which may lie in the page before or after.
        is_near = np.abs(self._pages.targets - target // _PAGE * _PAGE) <= _PAGE
        yield from (found for found in self._after(is_near) if found.target == target)

    def within(self, code: range) -> Iterator[Reference]:
        """Yield all references of a stretch of code."""
        first, stop = (code.start - self._address) // 4, (code.stop - self._address) // 4
        for access, (indices, targets) in self._direct.items():
            for number in range(*np.searchsorted(indices, [first, stop])):
                yield self._reference(int(indices[number]), int(targets[number]), access)
        yield from self._after((self._pages.indices >= first) & (self._pages.indices < stop))

    def is_called(self, target: int) -> bool:
        return bool((self._direct["call"].targets == target).any())

    @cached_property
    def _direct(self) -> dict[Access, _Sources]:
        """The instructions that give a whole address: `bl`, `b`, `adr`, and loads from a literal pool."""
        return {
            "call": self._sources(0xFC000000, 0x94000000, shift=0, bits=26),
            "jump": self._sources(0xFC000000, 0x14000000, shift=0, bits=26),
            "read": self._sources(0x3B000000, 0x18000000, shift=5, bits=19),
            "address": self._adr(0x10000000, 1),
        }

    @cached_property
    def _pages(self) -> _Sources:
        return self._adr(0x90000000, _PAGE)

    def _sources(self, mask: int, opcode: int, *, shift: int, bits: int) -> _Sources:
        """Return the instructions with an opcode, in which a field of `bits` is a signed distance in words."""
        indices = np.flatnonzero(self._words & mask == opcode)
        sign = 1 << bits - 1
        distances = ((self._words[indices].astype(np.int64) >> shift & 2 * sign - 1) ^ sign) - sign
        return _Sources(indices, self._address % (1 << 63) + 4 * (indices + distances))

    def _adr(self, opcode: int, unit: int) -> _Sources:
        """Return each `adr` or `adrp`. Their distance counts bytes or pages, and has its two lowest bits apart."""
        indices, coarse = self._sources(0x9F000000, opcode, shift=5, bits=19)
        own = self._address % (1 << 63) + 4 * indices
        return _Sources(indices, (own // unit + coarse - own + (self._words[indices] >> 29 & 3)) * unit)

    def _reference(self, index: int, target: int, access: Access) -> Reference:
        address = self._address + 4 * index
        return Reference(address, target, access, disassembled(int(self._words[index]), address))

    def _after(self, chosen: NDArray[np.bool_]) -> Iterator[Reference]:
        """Yield the references that rest on the chosen ones among the `adrp`s."""
        indices, pages = self._pages.indices[chosen].tolist(), self._pages.targets[chosen].tolist()
        for index, page in zip(indices, pages, strict=True):
            if index not in self._followed:
                self._followed[index] = set(self._follow(index, page))
            yield from self._followed[index]

    def _follow(self, adrp: int, page: int) -> Iterator[Reference]:
        """Follow the register that an `adrp` sets, and those made from it, within its function."""
        after = bisect_right(self._bounds, adrp)
        function = range(self._bounds[after - 1], self._bounds[after])
        pending = [(adrp + 1, _Known(int(self._words[adrp]) & 0x1F, page, is_page=True))]
        seen: set[tuple[int, int]] = set()
        while pending and len(seen) < _MOST_STEPS:
            index, known = pending.pop()
            if index not in function or (index, known.register) in seen:
                continue
            seen.add((index, known.register))
            decoded = _decode(int(self._words[index]))
            memory = _MEMORY.search(decoded.operands)
            if memory and int(memory[1]) == known.register:
                access: Access = "write" if decoded.mnemonic.startswith("st") else "read"
                yield self._reference(index, known.value + int(memory[2] or "0", 0), access)
            elif made := _made_from(known, decoded):
                pending.append((index + 1, made))
                if decoded.mnemonic != "mov":
                    yield self._reference(index, made.value, "address")
            if known.register not in decoded.written:
                pending += [(successor, known) for successor in _successors(index, decoded)]


def _made_from(known: _Known, decoded: _Decoded) -> _Known | None:
    """Return the register that an instruction copies the known one to, or sets to it plus a number."""
    if decoded.registers[1:] != (known.register,) or not decoded.operands.startswith("x"):
        return None
    if decoded.mnemonic == "mov":
        return known._replace(register=decoded.registers[0])
    # An address that is added to in its own register is a pointer that walks along, as in a loop.
    is_walking = not known.is_page and decoded.registers[0] == known.register
    if decoded.mnemonic == "add" and decoded.last_number is not None and not is_walking:
        return _Known(decoded.registers[0], known.value + decoded.last_number, is_page=False)
    return None


def _successors(index: int, decoded: _Decoded) -> list[int]:
    if decoded.mnemonic.startswith(("ret", "br", "udf")) or not decoded.mnemonic:
        return []
    if not _BRANCHES.fullmatch(decoded.mnemonic) or decoded.last_number is None:
        return [index + 1]
    target = index + decoded.last_number // 4
    return [target] if decoded.mnemonic == "b" else [target, index + 1]


@lru_cache(1 << 16)
def _decode(word: int) -> _Decoded:
    mnemonic, _, operands = disassembled(word, 0).partition(" ")
    registers = tuple(map(int, re.findall(r"\b[wx](\d+)\b", operands)))
    number = re.search(r"(?:^|, )#(\w+)$", operands)
    last_number = (int(number[1], 0) + (1 << 63)) % (1 << 64) - (1 << 63) if number else None
    written: set[int] = set()
    if mnemonic == "bl" or mnemonic.startswith("blr"):
        written.update(set(range(31)).difference(_KEPT_BY_CALLS))
    elif not _BRANCHES.fullmatch(mnemonic) and not _WRITES_NO_REGISTER.fullmatch(mnemonic):
        destinations = operands.split(", ")[: 2 if mnemonic.startswith("ldp") else 1]
        written.update(int(name[1:]) for name in destinations if re.fullmatch(r"[wx]\d+", name))
    if (memory := _MEMORY.search(operands)) and ("]!" in operands or "], " in operands):
        written.add(int(memory[1]))
    return _Decoded(mnemonic, operands, registers, frozenset(written), last_number)
