"""Tells through which of a module's import slots a call went to a library."""

import re
from collections.abc import Sequence

from twinrun.tracing.instructions import Instruction

_PAGE = 0x1000
_FROM_RIP = re.compile(r"qword ptr \[rip ([-+] \w+)\]")
_ABSOLUTE = re.compile(r"dword ptr \[(0x[0-9a-f]+)\]")
_PAGE_INTO_X16 = re.compile(r"x16, #(\w+)")
_FROM_X16 = re.compile(r"x17, \[x16(?:, #(\w+))?\]")


def slot_read_by(instructions: Sequence[Instruction], *, moved_by: int) -> int | None:
    """Return the offset of the slot through which the last of these instructions calls or jumps, if it is known.

    `moved_by` is how much the module's addresses in memory were above its offsets.
    """
    last = instructions[-1]
    if found := _FROM_RIP.fullmatch(last.operands):
        return last.end + int(found[1].replace(" ", ""), 0)
    if found := _ABSOLUTE.fullmatch(last.operands):
        return int(found[1], 16) - moved_by
    if last.operands != "x17":
        return None
    # On arm64 a stub puts the slot's page into x16, and loads x17 from there.
    page = None
    for instruction in instructions:
        if instruction.mnemonic == "adrp" and (found := _PAGE_INTO_X16.fullmatch(instruction.operands)):
            # The decoder counted from the offset's page. A second module's offsets do not begin at a page.
            distance = int(found[1], 0) - _page_of(instruction.offset)
            page = _page_of(instruction.offset + moved_by) + distance - moved_by
        elif page is not None and (found := _FROM_X16.fullmatch(instruction.operands)):
            return page + int(found[1] or "0", 0)
    return None


def passes_arguments_on(instructions: Sequence[Instruction]) -> bool:
    """Return whether a block that ends by jumping to a library is the linker's stub.

    A short function of the program may end with the same jump, after it has set arguments of its own.
    """
    *before, last = instructions
    return last.operands == "x17" or all(each.mnemonic.startswith("endbr") for each in before)


def _page_of(address: int) -> int:
    return address - address % _PAGE
