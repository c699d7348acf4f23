"""Decodes x86 and x86-64 code, and finds the instructions that have a constant as an operand."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import capstone  # type: ignore[import-untyped]

from twinrun.binaries.image import Image, ImageSection
from twinrun.binaries.search import Needles, Use, matches

_FARTHEST_KNOWN_START = 4096
"""Decoding starts at a known instruction if one lies at most this many bytes before a match."""
_RUN_UP = 512
"""Otherwise it starts this many bytes before. Even from the middle of an instruction, it soon falls into step."""
_LONGEST_INSTRUCTION = 15


class BriefInstruction(NamedTuple):
    """An instruction as text. Its mnemonic has no prefix such as `rep`."""

    size: int
    mnemonic: str
    operands: str


class X86Decoder:
    """Decodes one section of code, in which nothing marks where an instruction begins."""

    def __init__(self, image: Image, section: ImageSection) -> None:
        self.image, self.section = image, section
        mode = capstone.CS_MODE_32 if image.architecture == "x86" else capstone.CS_MODE_64
        self._quick = capstone.Cs(capstone.CS_ARCH_X86, mode)
        self._quick.skipdata = True
        self._full = capstone.Cs(capstone.CS_ARCH_X86, mode)
        self._full.detail = True
        self._function_starts = sorted({0, *(found.address - section.address for found in image.functions)})

    def covering(self, offsets: Iterable[int]) -> Iterator[capstone.CsInsn | None]:
        """Yield the instruction that covers each of these rising offsets. Only the code just before is decoded."""
        start = 0
        for offset in offsets:
            # An instruction is known to start at each function, and where the previous offset's did.
            start = max(start, self._function_starts[bisect_right(self._function_starts, offset) - 1])
            if offset - start > _FARTHEST_KNOWN_START:
                start = offset - _RUN_UP
            run_up = bytes(self.section.data[start : offset + _LONGEST_INSTRUCTION])
            for begins, size, _, _ in self._quick.disasm_lite(run_up, start):
                start = begins
                if begins + size > offset:
                    break
            yield self.in_full(self.section.address + start)

    def in_full(self, address: int) -> capstone.CsInsn | None:
        """Return the instruction that begins at an address, with its operands."""
        return next(self._full.disasm(self._bytes_at(address), address, 1), None)

    def in_brief(self, address: int) -> BriefInstruction:
        """Return the instruction that begins at an address, as text. Bytes that are none have the mnemonic `.byte`."""
        for _, size, mnemonic, operands in self._quick.disasm_lite(self._bytes_at(address), address, 1):
            return BriefInstruction(size, mnemonic.rpartition(" ")[2], operands)
        return BriefInstruction(1, ".byte", "")

    def _bytes_at(self, address: int) -> bytes:
        offset = address - self.section.address
        return bytes(self.section.data[offset : offset + _LONGEST_INSTRUCTION]) if offset >= 0 else b""


def uses(image: Image, section: ImageSection, needles: Needles) -> Iterator[Use]:
    """Yield each use of the constants."""
    found = list(matches(section.data, needles, 0, 1))
    instructions = X86Decoder(image, section).covering(offset for offset, _ in found)
    for (offset, needle), instruction in zip(found, instructions, strict=True):
        if instruction and _is_operand(
            instruction, section.address + offset - instruction.address, len(needle)
        ):
            yield Use(instruction.address, needles[needle], f"{instruction.mnemonic} {instruction.op_str}")


def _is_operand(instruction: capstone.CsInsn, offset: int, size: int) -> bool:
    """Return whether these bytes of an instruction are a value, and not parts of two fields or a jump's distance."""
    if instruction.group(capstone.CS_GRP_BRANCH_RELATIVE) or offset + size > instruction.size:
        return False
    immediate = instruction.imm_offset
    if immediate and offset >= immediate:
        return bool((offset - immediate) % 4 == 0)
    # Compilers add a generator's increment with `lea`.
    is_addition = instruction.mnemonic == "lea" and "rip" not in instruction.op_str
    return bool(is_addition and offset == instruction.disp_offset)
