"""Finds the addresses that x86 and x86-64 instructions refer to."""

from collections.abc import Iterator
from functools import cached_property

import capstone  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

from twinrun.arrays import Indices
from twinrun.binaries.image import Image, ImageSection
from twinrun.binaries.search import Access, Reference, Words, indices_where
from twinrun.binaries.x86 import X86Decoder

_CALL = 0xE8
_LEA_MASK, _LEA_FROM_RIP = 0xC7FF, 0x058D
_OFFSETS_AT_ONCE = 1 << 16
_LONGEST_IMMEDIATE = 4
"""A distance counts from the end of its instruction, and so many bytes of a value may lie between the two."""
_ONLY_STORES = ("mov", "vmov", "set", "fst", "fist", "fnst")
"""These write their first operand, although the disassembler says of some that they read it."""


class X86References:
    """The references that one section of code makes."""

    def __init__(self, image: Image, section: ImageSection) -> None:
        self._image, self._section = image, section
        self.decoder = X86Decoder(image, section)
        self._words: Words = np.ndarray(max(len(section.data) - 3, 0), "<u4", section.data, 0, 1)
        """The four bytes at each offset."""

    def to(self, target: int) -> Iterator[Reference]:
        """Yield the references to an address. Only code whose bytes could give it is decoded."""
        for instruction in self.decoder.covering(self._offsets_that_may_give(target)):
            if instruction:
                yield from (found for found in self._made_by(instruction) if found.target == target)

    def within(self, code: range) -> Iterator[Reference]:
        """Yield all references of a stretch of code that begins with an instruction."""
        address = code.start
        while address in code and (instruction := self.decoder.in_full(address)):
            yield from self._made_by(instruction)
            address += instruction.size

    def is_called(self, target: int) -> bool:
        offsets, targets = self._possible_calls
        calls = offsets[np.searchsorted(targets, target) : np.searchsorted(targets, target, "right")].tolist()
        return any(
            instruction and instruction.address == self._section.address + offset
            for offset, instruction in zip(calls, self.decoder.covering(calls), strict=True)
        )

    def is_taken(self, target: int) -> bool:
        """Return whether an instruction takes the address of this code, as a value or with `lea`."""
        offsets, targets = self._possibly_taken
        return any(
            found.target == target and found.access == "address"
            for instruction in self.decoder.covering(sorted(offsets[targets == target].tolist()))
            if instruction
            for found in self._made_by(instruction)
        )

    @cached_property
    def _possibly_taken(self) -> tuple[Indices, NDArray[np.int64]]:
        """The offset and the value of each number that is an address in this section, and of each `lea` from rip."""
        start, size = self._section.address, len(self._section.data)
        whole = indices_where(self._words, lambda words: words - np.uint32(start % (1 << 32)) < size)
        distances = 2 + indices_where(self._words[:-2], lambda words: words & _LEA_MASK == _LEA_FROM_RIP)
        reached = self._words[distances].view("<i4") + distances + (start + 4) % (1 << 63)
        return np.concatenate([whole, distances]), np.concatenate(
            [self._words[whole].astype(np.int64), reached]
        )

    def possibly_called(self, among: range) -> list[int]:
        """Return the addresses that bytes which look like a call lead to. `is_called` tells which are real."""
        _, targets = self._possible_calls
        first, last = np.searchsorted(targets, [among.start, among.stop])
        return [int(target) for target in np.unique(targets[first:last])]

    @cached_property
    def _possible_calls(self) -> tuple[Indices, NDArray[np.int64]]:
        """The offset and the target of all that looks like a call, in the order of the targets."""
        offsets = np.flatnonzero(np.frombuffer(self._section.data, np.uint8)[:-4] == _CALL)
        targets = self._words[offsets + 1].view("<i4") + offsets + (self._section.address + 5) % (1 << 63)
        order = np.argsort(targets, kind="stable")
        return offsets[order], targets[order]

    def _offsets_that_may_give(self, target: int) -> Iterator[int]:
        """Yield each offset whose four bytes are the address, its RVA, or its distance from an instruction there."""
        steps = np.arange(_OFFSETS_AT_ONCE, dtype=np.uint32)
        for first in range(0, len(self._words), _OFFSETS_AT_ONCE):
            words = self._words[first : first + _OFFSETS_AT_ONCE].copy()
            distance = np.uint32((target - self._section.address - first - 4) % (1 << 32))
            may_give = (distance - steps[: len(words)] - words <= _LONGEST_IMMEDIATE) | (
                words == target % (1 << 32)
            )
            if self._counts_from_the_base:
                may_give |= words == (target - self._image.base) % (1 << 32)
            yield from (first + np.flatnonzero(may_give)).tolist()

    @property
    def _counts_from_the_base(self) -> bool:
        """Whether tables may be indexed as `[base + index + RVA]`, as Visual C++ does above 4 GiB."""
        return self._image.base >= 1 << 32

    def _made_by(self, instruction: capstone.CsInsn) -> Iterator[Reference]:
        text = f"{instruction.mnemonic} {instruction.op_str}"
        for number, operand in enumerate(instruction.operands):
            target = self._target(instruction, operand)
            if target is not None:
                target %= 1 << 8 * self._image.pointer_size
                yield Reference(instruction.address, target, _access(instruction, number), text)

    def _target(self, instruction: capstone.CsInsn, operand: capstone.x86.X86Op) -> int | None:
        """Return the address in an operand. In a file that is linked at 0, no plain number is one."""
        is_immediate = operand.type == capstone.x86.X86_OP_IMM
        if is_immediate and instruction.group(capstone.CS_GRP_BRANCH_RELATIVE):
            return int(operand.imm)
        if operand.type == capstone.x86.X86_OP_MEM and operand.mem.base == capstone.x86.X86_REG_RIP:
            return int(instruction.address + instruction.size + operand.mem.disp)
        if operand.type == capstone.x86.X86_OP_REG or not self._image.base:
            return None
        number = int(operand.imm if is_immediate else operand.mem.disp)
        if (
            not is_immediate
            and self._counts_from_the_base
            and operand.mem.index
            and instruction.disp_size == 4
        ):
            number += self._image.base
        return number if number % (1 << 8 * self._image.pointer_size) >= self._image.base else None


def _access(instruction: capstone.CsInsn, number: int) -> Access:
    """Return what an instruction does with the address in one of its operands."""
    operand = instruction.operands[number]
    if instruction.group(capstone.CS_GRP_BRANCH_RELATIVE):
        return "call" if instruction.group(capstone.CS_GRP_CALL) else "jump"
    if operand.type == capstone.x86.X86_OP_IMM or instruction.mnemonic == "lea":
        return "address"
    is_store = number == 0 and instruction.mnemonic.startswith(_ONLY_STORES)
    is_written = operand.access & capstone.CS_AC_WRITE and instruction.mnemonic != "test"
    return "write" if is_store or is_written else "read"
