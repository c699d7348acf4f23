"""Finds the start of the function around an address in x86 code that no unwinding table covers.

A start is sure only if the program calls it or takes its address, if it begins as a function must, and if following
its branches leads to the address with no step that could be a jump into another function.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import count
from typing import NamedTuple

from twinrun.binaries.references import References
from twinrun.binaries.x86_references import X86References
from twinrun.runner.functions.x86_bounds import x86_extents

_WINDOW = 1 << 15
"""A function is looked for this many bytes before an address, and followed as far after it."""
_FIRST_INSTRUCTIONS = 12
_ENDS = frozenset({"ret", "retf", "int3", "int", "hlt", "ud2", ".byte", "in", "out", "insb", "outsb"})
"""Code does not go on after these. The last few occur only where data is taken for code."""
_PROLOGUE = re.compile(
    rb"(\x8b\xff)?\x55(\x8b\xec|\x89\xe5|\x48\x89\xe5)|\x6a.\x68....\xe8|\x6a\xff\x68", re.DOTALL
)
_JUMP_TABLE = re.compile(r"\[\w+\*([48]) \+ (0x\w+)\]")
_PADDING = b"\xcc"


class TracedStart(NamedTuple):
    address: int
    is_sure: bool


class _Step(NamedTuple):
    """A way from one instruction to another."""

    target: int
    may_leave: bool
    """Whether the target could belong to another function."""


class X86Starts:
    """The starts of the functions in one section. `named` are those that the file or the user names."""

    def __init__(self, references: References, code: X86References, named: Collection[int]) -> None:
        self._references, self._code, self._named = references, code, named
        self._image, self._section = code.decoder.image, code.decoder.section
        self._exported = {function.address for function in self._image.functions if function.name}
        self._instruction = cache(code.decoder.in_brief)
        self._is_called = cache(self._find_call)
        self._is_pointed_at = cache(self._find_pointer)
        self._possible_starts = cache(self._find_possible_starts)

    def around(self, address: int) -> TracedStart | None:
        """Return the start of the function that holds the instruction at an address, if any leads to it."""
        ordered = self._possible_starts((address - self._section.address) // _WINDOW)
        possible = frozenset(ordered)
        nearby = list(self._up_to_two_called(ordered[: bisect_right(ordered, address)]))
        entered = [start for start in nearby if self._is_called(start) or self._is_pointed_at(start)]
        flows = {start: self._flow(start, possible, boldly=True) for start in entered}
        leading = [start for start in entered if address in flows[start]]
        for start in reversed(leading):
            own = self._flow(start, possible, boldly=False)
            if address in own:
                # What only a pointer leads to may be a case of a switch, which the function's own flow then has.
                is_alone = all(other in own for other in leading)
                return TracedStart(start, is_alone and self._begins_cleanly(start))
        for start in nearby:
            is_likely = start in leading or self._looks_like_a_start(start)
            if (
                is_likely
                and self._begins_cleanly(start)
                and address in self._flow(start, possible, boldly=True)
            ):
                return TracedStart(start, is_sure=False)
        return None

    def extent(self, start: int) -> range:
        """Return the addresses from a start to the last instruction that surely belongs to its function."""
        possible = frozenset(self._possible_starts((start - self._section.address) // _WINDOW))
        return range(start, max(self._flow(start, possible, boldly=False)) + 1)

    def _up_to_two_called(self, starts: list[int]) -> Iterator[int]:
        """Yield possible starts from the last backwards. The first called one may be a `__finally` block."""
        called = 0
        for start in reversed(starts):
            yield start
            called += self._is_called(start)
            if called == 2:
                return

    def _find_possible_starts(self, window: int) -> list[int]:
        """Return, in order, where functions may begin in one window of the section and in the two beside it."""
        first = max(window - 1, 0) * _WINDOW
        code = bytes(self._section.data[first : (window + 2) * _WINDOW])
        among = range(self._section.address + first, self._section.address + first + len(code))
        cut = (among.start + offset for offset, _ in x86_extents(code, among.start, []))
        known = (start for start in self._named if start in among)
        return sorted({*cut, *known, *self._code.possibly_called(among), *self._references.pointed_at(among)})

    def _find_call(self, start: int) -> bool:
        # A call to the very next instruction only fetches the address of the code.
        is_own_address = self._image.read(start - 5, 5) == b"\xe8\0\0\0\0"
        return start in self._exported or (self._references.is_called(start) and not is_own_address)

    def _find_pointer(self, start: int) -> bool:
        """Return whether the address is taken. Any number may look like a pointer, so the code must look right too."""
        if not (self._looks_like_a_start(start) and self._begins_cleanly(start)):
            return False
        return bool(self._references.pointers_to(start)) or self._code.is_taken(start)

    def _looks_like_a_start(self, address: int) -> bool:
        return self._is_marked(address) or address % 16 == 0

    def _is_marked(self, address: int) -> bool:
        """Return whether the code has a prologue, or follows the padding that Visual C++ puts between functions."""
        is_padded = self._image.read(address - 2, 2) in (_PADDING * 2, b"\xc3" + _PADDING)
        return is_padded or bool(_PROLOGUE.match(self._image.read(address, 8)))

    def _begins_cleanly(self, address: int) -> bool:
        """Return whether code does without a frame that it has not made. A handler of exceptions uses its owner's."""
        has_pushed = False
        for _ in range(_FIRST_INSTRUCTIONS):
            size, mnemonic, operands = self._instruction(address)
            if (
                re.search(r"\[[er]bp", operands)
                or mnemonic == "leave"
                or (mnemonic == "pop" and not has_pushed)
            ):
                return False
            if mnemonic in _ENDS or mnemonic in ("jmp", "call") or re.match(r"[er]bp,", operands):
                break
            has_pushed = has_pushed or mnemonic == "push"
            address += size
        return True

    def _flow(self, start: int, possible: Collection[int], *, boldly: bool) -> set[int]:
        """Return the instructions that a start leads to. With `boldly`, that may be by way of another function."""
        reached, pending = {start}, [start]
        while pending:
            for target, may_leave in self._steps(pending.pop(), possible):
                if (
                    target in reached
                    or not start <= target < start + 2 * _WINDOW
                    or (may_leave and not boldly)
                ):
                    continue
                if target not in possible or not self._is_another_function(target):
                    reached.add(target)
                    pending.append(target)
        return reached

    def _is_another_function(self, address: int) -> bool:
        return address in self._named or (self._is_called(address) and self._begins_cleanly(address))

    def _steps(self, address: int, possible: Collection[int]) -> Iterator[_Step]:
        size, mnemonic, operands = self._instruction(address)
        following = address + size
        if mnemonic.startswith(("j", "loop")) and operands.startswith("0x") and ":" not in operands:
            target = int(operands, 16)
            may_leave = target in possible and (mnemonic == "jmp" or self._is_marked(target))
            yield _Step(target, may_leave)
        elif mnemonic == "jmp" and (table := _JUMP_TABLE.search(operands)):
            yield from self._cases(
                int(table[2], 16), int(table[1]), lambda case: abs(case - address) < _WINDOW
            )
        if mnemonic == "call":
            # The call may never return, and the next function may follow at once or after padding.
            is_padded = self._instruction(following).mnemonic == "nop"
            is_start = following in possible and self._looks_like_a_start(following)
            yield _Step(following, is_padded or is_start)
        elif mnemonic != "jmp" and mnemonic not in _ENDS:
            yield _Step(following, may_leave=False)

    def _cases(self, table: int, size: int, is_near: Callable[[int], bool]) -> Iterator[_Step]:
        """Yield the cases of a switch. Nothing says where its table ends, and the next function's may follow it."""
        for entry in count(table, size):
            case = int.from_bytes(self._image.read(entry, size), "little")
            if not case or not is_near(case):
                return
            yield _Step(case, self._is_marked(case) or self._image.section_at(table) is not self._section)
