"""Finds the x86 and x86-64 instructions that have a constant as an operand."""

from bisect import bisect_right
from collections.abc import Iterator

import capstone  # type: ignore[import-untyped]

from twinrun.binaries.image import Image, ImageSection
from twinrun.binaries.search import Needles, Use, matches

_FARTHEST_KNOWN_START = 4096
"""Decoding starts at a known instruction if one lies at most this many bytes before a match."""
_RUN_UP = 512
"""Otherwise it starts this many bytes before. Even from the middle of an instruction, it soon falls into step."""
_LONGEST_INSTRUCTION = 15


def uses(image: Image, section: ImageSection, needles: Needles) -> Iterator[Use]:
    """Yield each use of the constants. Only the code just before a match of their bytes is decoded."""
    mode = capstone.CS_MODE_32 if image.architecture == "x86" else capstone.CS_MODE_64
    quick_decoder = capstone.Cs(capstone.CS_ARCH_X86, mode)
    quick_decoder.skipdata = True
    full_decoder = capstone.Cs(capstone.CS_ARCH_X86, mode)
    full_decoder.detail = True

    function_starts = sorted({0, *(function.address - section.address for function in image.functions)})
    start = 0
    for match, needle in matches(section.data, needles, 0, 1):
        # An instruction is known to start at each function, and where the previous match's did.
        start = max(start, function_starts[bisect_right(function_starts, match) - 1])
        if match - start > _FARTHEST_KNOWN_START:
            start = match - _RUN_UP
        start = _start_of_instruction(quick_decoder, section.data, start, match)
        code = bytes(section.data[start : start + _LONGEST_INSTRUCTION])
        instruction = next(full_decoder.disasm(code, section.address + start, 1), None)
        if instruction is not None and _is_operand(instruction, match - start, len(needle)):
            yield Use(instruction.address, needles[needle], f"{instruction.mnemonic} {instruction.op_str}")


def _start_of_instruction(decoder: capstone.Cs, code: memoryview, start: int, offset: int) -> int:
    """Decode from `start` on, and return where the instruction that covers `offset` begins."""
    run_up = bytes(code[start : offset + _LONGEST_INSTRUCTION])
    for begins, size, _, _ in decoder.disasm_lite(run_up, start):
        start = begins
        if begins + size > offset:
            break
    return start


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
