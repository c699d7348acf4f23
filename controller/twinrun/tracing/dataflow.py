"""Works out from the instructions that ran which recorded values were used, and what for.

With no symbols, nobody knows how many arguments a function takes. So every call's row has a few registers, and most
hold something left over. A value counts only if the code goes on to read it.
"""

import re
from typing import NamedTuple

from twinrun.tracing.code import Code
from twinrun.tracing.instructions import FLAGS, Instruction
from twinrun.tracing.lanes import Lane
from twinrun.tracing.paths import Step, block_start, stack_slot, steps
from twinrun.tracing.words import BRANCH_SLOT, CALL, KIND, OFFSET, SELECT_SLOT

FLOAT = "v0"
_USE_WITHIN = 60
"""How many words later a value must have been read."""
_RETURN_ADDRESS = 4
_STORES_VECTOR = re.compile(r"st\w+ q|v?mov[au]ps xmmword")
"""A whole vector register is stored only to save it, in case it holds an argument."""


class _Convention(NamedTuple):
    """The location that each column of a row comes from."""

    arguments: list[str]
    result: str


_CONVENTIONS = {
    "arm64": _Convention(["x0", "x1", "x2", "x3", FLOAT], "x0"),
    "x64": _Convention(["rdi", "rsi", "rdx", "rcx", FLOAT], "rax"),
    "windows x64": _Convention(["rcx", "rdx", "r8", "r9", FLOAT], "rax"),
    "ia32": _Convention(["ecx", *(stack_slot(_RETURN_ADDRESS + 4 * number) for number in range(5))], "eax"),
}


class Spot(NamedTuple):
    """One slot of one word of a lane."""

    position: int
    slot: int


def _saves_variable_arguments(instruction: Instruction) -> bool:
    """Return whether this is how a function like `printf` begins, which reads every register whether it is used or not."""
    if instruction.mnemonic in ("stp", "str"):
        return "[sp" in instruction.operands and not {"x7", "v7"}.isdisjoint(instruction.reads)
    return (instruction.mnemonic, instruction.operands) == ("test", "al, al")


class Dataflow:
    """Follows values through one lane."""

    def __init__(self, code: Code, lane: Lane) -> None:
        self._code, self._lane = code, lane
        is_windows_64 = code.is_windows and code.architecture == "x64"
        self._convention = _CONVENTIONS["windows x64" if is_windows_64 else code.architecture]
        self._pointer_size = 4 if code.architecture == "ia32" else 8
        self._sizes: dict[tuple[int, int], int] = {}

    def location(self, value: Spot) -> str:
        """Return where the value was, for a path that starts with the next block."""
        location = self._convention.arguments[value.slot]
        return location if self._is_argument(value) or location == FLOAT else self._convention.result

    def size_used(self, value: Spot) -> int:
        """Return how many of a value's bytes the program reads, which may be none. The first answer for a place stays."""
        key = self._lane.word(value.position), value.slot
        if key not in self._sizes:
            self._sizes[key] = self._first_read(value)
        return self._sizes[key]

    def feeds(self, value: Spot, later: Spot) -> bool:
        """Return whether a value went into a later branch, condition or value."""
        carriers = {self.location(value)}
        volatile = {*self._convention.arguments, self._convention.result, FLAGS}
        callers: list[set[str]] = []
        is_result = later.slot < SELECT_SLOT and not self._is_argument(later)
        stop = later.position if is_result else later.position + 1
        last_block, offset = block_start(self._lane, stop - 1), self._lane.word(later.position) & OFFSET
        for step in steps(self._code, self._lane, value.position, stop):
            is_fed = not carriers.isdisjoint(step.reads)
            if step.position == last_block and not is_result:
                if later.slot == BRANCH_SLOT and step.instruction.flow != "next":
                    return is_fed
                if later.slot == SELECT_SLOT and step.instruction.offset == offset:
                    return FLAGS in carriers
            carriers = carriers | step.writes if is_fed else carriers - step.writes
            if step.leaves and (is_result or step.position != last_block):
                carriers -= volatile
            if step.instruction.flow == "call" and not step.leaves:
                callers.append(carriers - volatile)
            elif callers and (
                step.instruction.flow == "return" or (step.leaves and step.instruction.flow == "jump")
            ):
                # A function gives its caller back every register and stack slot but those of its result.
                carriers = callers.pop() | carriers & {self._convention.result, FLOAT}
            if not carriers and not any(callers):
                return False
        return later.slot < SELECT_SLOT and self.location(later) in carriers

    def _is_argument(self, value: Spot) -> bool:
        return self._lane.word(value.position) & KIND == CALL

    def _first_read(self, value: Spot) -> int:
        location, is_argument = self.location(value), self._is_argument(value)
        if is_argument and self._calling_block(value)[-1:] and self._calling_block(value)[-1].leaves:
            return self._size_prepared(value)
        path = list(steps(self._code, self._lane, value.position, value.position + _USE_WITHIN))
        prologue = (step.instruction for step in path if step.position == value.position + 1)
        if is_argument and self._pointer_size == 8 and any(map(_saves_variable_arguments, prologue)):
            return self._size_prepared(value)
        depth = 0
        for step in path:
            if location == FLOAT and _STORES_VECTOR.match(
                f"{step.instruction.mnemonic} {step.instruction.operands}"
            ):
                continue
            # Compilers push these registers only to make room on the stack.
            makes_room = is_argument and step.instruction.mnemonic == "push" and location in ("ecx", "rcx")
            if location in step.reads and not makes_room:
                return step.reads[location]
            if location in step.writes:
                return 0
            if step.leaves:
                if is_argument:
                    return self._size_prepared(value)
                # On arm64 a result is where the next call takes its first argument.
                return self._pointer_size if location == self._convention.arguments[0] else 0
            depth += {"call": 1, "return": -1}.get(step.instruction.flow, 0)
            if is_argument and depth < 0:
                return 0
        return 0

    def _calling_block(self, argument: Spot) -> list[Step]:
        start = block_start(self._lane, argument.position)
        return list(steps(self._code, self._lane, start, start + 1))

    def _size_prepared(self, argument: Spot) -> int:
        """Judge an argument by the block that makes the call, since the function itself was not recorded."""
        unread: set[str] = set()
        pushes = 0
        for step in self._calling_block(argument)[:-1]:
            instruction = step.instruction
            unread = unread.difference(instruction.reads) | instruction.writes
            if instruction.mnemonic == "push":
                pushes += 1
            elif instruction.mnemonic != "pop" and "esp" in instruction.writes:
                pushes = 0
        if self._code.architecture == "ia32":
            offset = 4 * (argument.slot - 1)
            stored = f"[esp + {offset if offset < 10 else hex(offset)}]" if offset else "[esp]"
            is_prepared = argument.slot > 0 and (argument.slot <= pushes or stored in unread)
        elif self.location(argument) == FLOAT:
            is_prepared = FLOAT in unread
        else:
            # Arguments leave no gaps, so one is prepared if any later one is.
            is_prepared = not unread.isdisjoint(self._convention.arguments[argument.slot : -1])
        return self._pointer_size if is_prepared else 0
