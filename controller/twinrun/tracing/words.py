"""The words of a trace, as agent/tracing/lanes.c writes them. A word is a kind plus an offset in the program's code."""

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]
Positions = NDArray[np.int64]
"""Each counts words from the start of a lane."""

BLOCK = 0x2000_0000
"""A block begins. A block is a stretch of instructions that ends with a branch, a call or a return."""
SELECT = 0x4000_0000
"""An instruction such as `cmov` or `csel` chooses its result, where unoptimised code would branch."""
CALL = 0x8000_0000
"""A call is made. Its row has the arguments."""
RESULT = 0xA000_0000
"""A block begins just after a call. Its row has the result."""
MARK = 0xC000_0000
"""Something happened to the thread. Its row has the number of hooked calls that had begun."""
OPEN, CLOSE, TICK, LOST, EXIT = (MARK | number for number in range(5))

KIND, OFFSET = 0xE000_0000, 0x0FFF_FFFF
CONDITION_HELD = 0x1000_0000
PATH = KIND | OFFSET
"""The bits that say where a thread went. Two threads are in step for as long as these agree."""
FIRST_WITH_ROW = CALL

SELECT_SLOT, BRANCH_SLOT, SLOTS = 6, 7, 8
"""A word can differ in each of its slots: the columns of its row, its condition, and then the word that follows it."""


def starts_block(word: int) -> bool:
    return word & KIND in (BLOCK, RESULT)
