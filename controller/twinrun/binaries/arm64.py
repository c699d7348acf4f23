"""Finds where arm64 code builds a constant from 16-bit pieces, or loads it from a literal pool."""

from collections.abc import Iterator
from typing import Any

import capstone  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

from twinrun.binaries.image import Image, Section
from twinrun.binaries.search import Words, where

# Compilers schedule other instructions between a `mov` and its `movk`.
_REACH = 64
_DECODER = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)

_OPCODE, _MOVN, _MOVZ, _MOVK = 0x7F800000, 0x12800000, 0x52800000, 0x72800000
_FROM_ZERO, _ORR = 0x7F8003E0, 0x320003E0
_LITERAL, _LDR = 0x3B000000, 0x18000000


def uses(image: Image, section: Section, needles: dict[bytes, int]) -> Iterator[tuple[int, int, str]]:
    """Address, constant and text of each use. The address is of the instruction that completes the value."""
    words = np.frombuffer(section.data, "<u4", len(section.data) // 4)
    wanted = {int.from_bytes(needle, "little"): constant for needle, constant in needles.items()}

    def use(constant: int, indices: list[int]) -> tuple[int, int, str]:
        text = "; ".join(_text(int(words[index]), section.address + 4 * index) for index in indices)
        return section.address + 4 * indices[-1], constant, text

    found = where(words, _may_matter)
    among = words[found]
    values = {
        word: _first_value(word) for word in np.unique(among[_is_whole(among)] & ~np.uint32(31)).tolist()
    }
    matching = [word for word, value in values.items() if value in wanted]
    for index in found[np.isin(among & ~np.uint32(31), matching)].tolist():
        # Followed by a `movk`, it is only the first piece of another number.
        if not _is_continued(words, index):
            yield use(wanted[values[int(words[index]) & ~31]], [index])

    pieces = [value >> shift & 0xFFFF for value in wanted for shift in (0, 16, 32, 48)]
    for index in found[(among & _OPCODE == _MOVK) & np.isin(among >> 5 & 0xFFFF, pieces)].tolist():
        chain = _chain(words, index)
        if chain and (value := _built([int(words[link]) for link in chain])) in wanted:
            yield use(wanted[value], chain)

    for index in found[among & _LITERAL == _LDR].tolist():
        word = int(words[index])
        distance = ((word >> 5 & 0x7FFFF) ^ 0x40000) - 0x40000
        size = (4, 8, 16 if word >> 26 & 1 else 4, 0)[word >> 30]
        literal = image.read(section.address + 4 * (index + distance), size)
        for needle in {
            literal[at : at + width] for at in range(0, size, 4) for width in (4, 8)
        } & needles.keys():
            yield use(needles[needle], [index])


def _is_whole(words: Any) -> Any:
    """Whether an instruction, or each of an array, sets a whole register to an immediate."""
    return (words & _OPCODE == _MOVZ) | (words & _OPCODE == _MOVN) | (words & _FROM_ZERO == _ORR)


def _may_matter(words: Words) -> NDArray[np.bool]:
    return _is_whole(words) | (words & _OPCODE == _MOVK) | (words & _LITERAL == _LDR)  # type: ignore[no-any-return]


def _text(word: int, address: int) -> str:
    decoded = _DECODER.disasm_lite(word.to_bytes(4, "little"), address)
    return "".join(f"{mnemonic} {operands}" for _, _, mnemonic, operands in decoded)


def _first_value(word: int) -> int:
    """What an instruction that sets a whole register puts in it."""
    piece = (word >> 5 & 0xFFFF) << 16 * (word >> 21 & 3)
    if word & _FROM_ZERO == _ORR:
        piece = int(_text(word, 0).rpartition("#")[2] or "0", 0)
    return (~piece if word & _OPCODE == _MOVN else piece) % (1 << (64 if word >> 31 else 32))


def _built(chain: list[int]) -> int:
    value = _first_value(chain[0])
    for word in chain[1:]:
        shift = 16 * (word >> 21 & 3)
        value = (value & ~(0xFFFF << shift) | (word >> 5 & 0xFFFF) << shift) % (
            1 << (64 if word >> 31 else 32)
        )
    return value


def _moves(words: Words, index: int, nearby: range) -> Iterator[int]:
    """The moves of immediates among `nearby` into the register that the instruction at `index` writes."""
    for other in nearby:
        if words[other] & 31 == words[index] & 31 and (
            _is_whole(words[other]) or words[other] & _OPCODE == _MOVK
        ):
            yield other


def _chain(words: Words, index: int) -> list[int]:
    chain: list[int] = []
    for link in _moves(words, index, range(index, max(-1, index - _REACH), -1)):
        chain.insert(0, link)
        if _is_whole(words[link]):
            return chain
    return []


def _is_continued(words: Words, index: int) -> bool:
    following = _moves(words, index, range(index + 1, min(len(words), index + _REACH)))
    return not _is_whole(words[next(following, index)])
