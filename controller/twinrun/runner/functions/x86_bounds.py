"""Finds where the functions of 32-bit Windows code may begin, since no table of such a file says so.

A name reaches only up to the next possible beginning. A beginning too many therefore costs some addresses their name,
while one too few would give them a wrong one. So these rules lean towards finding too many.
"""

import re
from itertools import pairwise

_ALIGNMENT = 16
_END = rb"(?:[\xc3\xcc]|\xc2.\x00|\xe9....|\xeb.|\xff[\x20-\x27\xe0-\xe7]|\xff\x60.|\xff[\x25\xa0]....)"
"""A return, a breakpoint or a jump, after which the code does not go on."""
_PADDING = (
    rb"(?:[\x90\xcc\x66\x2e]|\x0f\x1f[\x00\x40\x44\x80\x84]\x00{0,5}"
    rb"|\x8d\x76\x00|\x8d\x74\x26\x00|(?:\x8d\xb6|\x8d\xb4\x26|\x8d\xbc\x27)\x00{4})"
)
"""An instruction that does nothing, or a prefix of one, as compilers put between functions."""
_AFTER_AN_END = re.compile(rb"(?=[\xc2\xc3\xcc\xe9\xeb\xff])(?=%b%b{0,15}+())" % (_END, _PADDING), re.DOTALL)
_PROLOGUE = re.compile(rb"\x8b\xff\x55\x8b\xec|\x55\x8b\xec|\x55\x89\xe5")
_CALL = re.compile(rb"\xe8(?=(...[\x00\x01\xfe\xff]))", re.DOTALL)
_PUSH_OR_MOVE = re.compile(rb"[\x68\xb8-\xbf](?=(....))", re.DOTALL)
_NEAR = 256


def x86_extents(code: bytes, address: int, data: list[bytes]) -> list[tuple[int, int]]:
    """Cut code that is linked at `address` wherever a function may begin, and return each piece's offset and size.

    `data` has the module's other sections, whose pointers to the code are mostly those of virtual functions.
    """
    after_an_end = {found.start(1) for found in _AFTER_AN_END.finditer(code)}
    starts = {offset for offset in after_an_end if (address + offset) % _ALIGNMENT == 0}
    starts.update(found.start() for found in _PROLOGUE.finditer(code))
    for call in _CALL.finditer(code):
        distance = int.from_bytes(call[1], "little", signed=True)
        target = call.end(1) + distance
        # A move of a small number to [ebp-0x18] has the very bytes of a call to somewhere near.
        if abs(distance) > _NEAR or target in after_an_end:
            starts.add(target)
    taken = {int.from_bytes(found[1], "little") - address for found in _PUSH_OR_MOVE.finditer(code)}
    starts |= taken & after_an_end
    for section in data:
        words = memoryview(section)[: len(section) // 4 * 4].cast("I")
        starts.update(word - address for word in set(words))
    cuts = [0, *sorted(start for start in starts if 0 < start < len(code)), len(code)]
    return [(start, end - start) for start, end in pairwise(cuts)]
