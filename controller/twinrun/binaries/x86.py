"""Finds the x86 and x86-64 instructions that have a constant as an operand."""

from bisect import bisect_right
from collections.abc import Iterator

import capstone  # type: ignore[import-untyped]

from twinrun.binaries.image import Image, Section
from twinrun.binaries.search import matches

# Decoding that starts in the middle of an instruction falls into step within a few instructions.
_RUN_UP = 512
_LONGEST_INSTRUCTION = 15


def uses(image: Image, section: Section, needles: dict[bytes, int]) -> Iterator[tuple[int, int, str]]:
    """Address, constant and text of each use. Only the code just before a match of bytes is decoded."""
    mode = capstone.CS_MODE_32 if image.architecture == "x86" else capstone.CS_MODE_64
    sweeper, decoder = capstone.Cs(capstone.CS_ARCH_X86, mode), capstone.Cs(capstone.CS_ARCH_X86, mode)
    sweeper.skipdata = decoder.detail = True
    starts = sorted({0, *(function.address - section.address for function in image.functions)})
    start = 0
    for at, needle in matches(section.data, needles, 0, 1):
        known = max(start, starts[bisect_right(starts, at) - 1])
        start = known if at - known <= 8 * _RUN_UP else at - _RUN_UP
        run_up = bytes(section.data[start : at + _LONGEST_INSTRUCTION])
        for offset, size, _, _ in sweeper.disasm_lite(run_up, start):
            start = offset
            if offset + size > at:
                break
        code = bytes(section.data[start : start + _LONGEST_INSTRUCTION])
        for instruction in decoder.disasm(code, section.address + start, 1):
            if _is_operand(instruction, at - start, len(needle)):
                yield instruction.address, needles[needle], f"{instruction.mnemonic} {instruction.op_str}"


def _is_operand(instruction: capstone.CsInsn, offset: int, size: int) -> bool:
    """Whether those bytes are a value, rather than parts of two fields or a distance to somewhere."""
    if instruction.group(capstone.CS_GRP_BRANCH_RELATIVE) or offset + size > instruction.size:
        return False
    immediate = instruction.imm_offset
    if immediate and offset >= immediate:
        return bool((offset - immediate) % 4 == 0)
    # `lea` is how a compiler adds a generator's increment.
    adds = instruction.mnemonic == "lea" and "rip" not in instruction.op_str
    return bool(adds and offset == instruction.disp_offset)
