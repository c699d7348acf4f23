"""Replays which instructions a thread ran, and which locations each of them read and wrote."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from twinrun.tracing.code import Code
from twinrun.tracing.instructions import Instruction
from twinrun.tracing.lanes import Lane
from twinrun.tracing.words import KIND, OFFSET, RESULT, starts_block

_ON_STACK = re.compile(r"\[(esp|ebp)(?: ([-+]) (0x[0-9a-f]+|\d+))?\]")
_THROUGH_IMPORT = re.compile(r"x1[67]|[dq]word ptr \[(rip [-+] |ebx \+ )?\w+\]")
_LOOK_AHEAD = 64


class Step(NamedTuple):
    """One instruction, as it ran."""

    position: int
    """That of the word which began its block."""
    instruction: Instruction
    reads: Mapping[str, int]
    writes: frozenset[str]
    leaves: bool
    """Whether it went on in code that was not recorded, such as a library or a hook."""


def stack_slot(offset: int) -> str:
    """Return the location that lies so many bytes above where a 32-bit path's stack pointer began."""
    return f"stack{offset:+}"


def block_start(lane: Lane, position: int) -> int:
    """Return the position of the word that began the block in which this word was written."""
    while position > 0 and not starts_block(lane.word(position)):
        position -= 1
    return position


def steps(code: Code, lane: Lane, start: int, stop: int) -> Iterator[Step]:
    """Yield the instructions of the blocks that begin from one position up to another."""
    words = lane.words(start, stop + _LOOK_AHEAD).tolist()
    blocks = [(position, word) for position, word in enumerate(words, start) if starts_block(word)]
    stack = _Stack32()
    for (position, word), (_, following) in pairwise([*blocks, (stop, 0)]):
        if position >= stop:
            return
        for instruction in code.instructions(word & OFFSET):
            leaves = _leaves(instruction, following)
            reads, writes = instruction.reads, instruction.writes
            if code.architecture == "ia32":
                reads, writes = stack.follow(instruction, leaves=leaves)
            yield Step(position, instruction, reads, writes, leaves)


def _leaves(instruction: Instruction, following: int) -> bool:
    """Return whether an instruction left the recorded code. `following` is the word of the next block in it."""
    if instruction.flow not in ("call", "jump"):
        return False
    if instruction.target is not None:
        return instruction.target != following & OFFSET
    if instruction.flow == "call":
        return following == RESULT | instruction.end
    return following & KIND == RESULT or bool(_THROUGH_IMPORT.fullmatch(instruction.operands))


class _Stack32:
    """Gives a place on a 32-bit stack one name while `esp` moves, since arguments are passed there."""

    def __init__(self) -> None:
        self._offsets: dict[str, int | None] = {"esp": 0, "ebp": None}
        self._saved_frames: list[int | None] = []

    def follow(self, instruction: Instruction, *, leaves: bool) -> tuple[dict[str, int], frozenset[str]]:
        """Return what the instruction reads and writes, and move on past it."""
        reads = {self._named(location): size for location, size in instruction.reads.items()}
        writes = {self._named(location) for location in instruction.writes}
        mnemonic, operands = instruction.mnemonic, instruction.operands.split(", ")
        if mnemonic == "push":
            self._move(-4)
            writes.add(self._named("[esp]"))
        elif mnemonic == "pop":
            reads[self._named("[esp]")] = 4
            self._move(4)
        elif mnemonic == "call" and not leaves:
            self._move(-4)
        elif mnemonic == "ret":
            self._move(4 + int(operands[0] or "0", 0))
        elif mnemonic in ("add", "sub") and operands[0] == "esp" and operands[1][0].isdigit():
            self._move(int(operands[1], 0) * (1 if mnemonic == "add" else -1))
        elif mnemonic == "mov" and operands == ["ebp", "esp"]:
            self._saved_frames.append(self._offsets["ebp"])
            self._offsets["ebp"] = self._offsets["esp"]
        elif mnemonic == "leave" or (mnemonic == "mov" and operands == ["esp", "ebp"]):
            self._offsets["esp"] = self._offsets["ebp"]
            self._move(4 if mnemonic == "leave" else 0)
        elif "esp" in instruction.writes and mnemonic != "call":
            self._offsets["esp"] = None
        if "ebp" in instruction.writes and operands != ["ebp", "esp"]:
            is_restored = mnemonic in ("pop", "leave") and self._saved_frames
            self._offsets["ebp"] = self._saved_frames.pop() if is_restored else None
        return reads, frozenset(writes - {"esp"})

    def _move(self, distance: int) -> None:
        if self._offsets["esp"] is not None:
            self._offsets["esp"] += distance

    def _named(self, location: str) -> str:
        found = _ON_STACK.fullmatch(location)
        base = self._offsets[found[1]] if found else None
        if found is None or base is None:
            return location
        return stack_slot(base + (int(found[2] + found[3], 0) if found[2] else 0))
