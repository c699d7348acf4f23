"""Finds where arm64 code builds a constant from 16-bit pieces, or loads it from a literal pool.

An instruction has room for only 16 bits of a constant. So a compiler writes a *first move* (`movz`, `movn` or `orr`),
which sets the whole register, and then one `movk` for each further piece.
"""

from collections.abc import Iterator
from typing import Any

import capstone  # type: ignore[import-untyped]
import numpy as np

from twinrun.arrays import Flags, Indices
from twinrun.binaries.image import Image, ImageSection
from twinrun.binaries.search import Needles, Use, Words, indices_where

_REACH = 64
"""How many instructions apart two pieces of a constant may be. Compilers schedule other work between them."""
_DECODER = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)

# Each line has a mask, and then the values that the masked bits have in those instructions.
_MOVE_MASK, _MOVN, _MOVZ, _MOVK = 0x7F800000, 0x12800000, 0x52800000, 0x72800000
_ORR_MASK, _ORR_WITH_ZERO = 0x7F8003E0, 0x320003E0
_LOAD_MASK, _LOAD_LITERAL = 0x3B000000, 0x18000000
_REGISTER_BITS = 0x1F


def uses(image: Image, section: ImageSection, needles: Needles) -> Iterator[Use]:
    """Yield each use of the constants. Its address is that of the instruction which completes the value."""
    words = np.frombuffer(section.data, "<u4", len(section.data) // 4)
    constants = {int.from_bytes(needle, "little"): constant for needle, constant in needles.items()}
    candidates = indices_where(words, _may_give_a_constant)
    for constant, instructions in (
        *_single_moves(words, candidates, constants),
        *_chains_of_moves(words, candidates, constants),
        *_literal_loads(image, section, words, candidates, needles),
    ):
        addresses = [section.address + 4 * index for index in instructions]
        texts = map(disassembled, words[instructions].tolist(), addresses)
        yield Use(addresses[-1], constant, "; ".join(texts))


def _single_moves(
    words: Words, candidates: Indices, constants: dict[int, int]
) -> Iterator[tuple[int, list[int]]]:
    """Yield each constant that one instruction sets, with that instruction's index."""
    moves = candidates[_is_first_move(words[candidates])]
    # Without their registers few of the instructions are distinct, so each is decoded only once.
    forms = words[moves] & ~np.uint32(_REGISTER_BITS)
    values = {form: _first_value(form) for form in np.unique(forms).tolist()}
    is_wanted = np.isin(forms, [form for form, value in values.items() if value in constants])
    for index, form in zip(moves[is_wanted].tolist(), forms[is_wanted].tolist(), strict=True):
        if not _is_continued(words, index):
            yield constants[values[form]], [index]


def _chains_of_moves(
    words: Words, candidates: Indices, constants: dict[int, int]
) -> Iterator[tuple[int, list[int]]]:
    """Yield each constant that a `movk` completes, with the indices of the instructions that build it."""
    pieces = [value >> shift & 0xFFFF for value in constants for shift in (0, 16, 32, 48)]
    found = words[candidates]
    for index in candidates[_is_movk(found) & np.isin(_piece(found), pieces)].tolist():
        chain = _chain_ending_at(words, index)
        if chain and (value := _built_value(words[chain].tolist())) in constants:
            yield constants[value], chain


def _literal_loads(
    image: Image, section: ImageSection, words: Words, candidates: Indices, needles: Needles
) -> Iterator[tuple[int, list[int]]]:
    """Yield each constant that an instruction loads from a nearby pool, with that instruction's index."""
    for index in candidates[_is_literal_load(words[candidates])].tolist():
        word = int(words[index])
        distance = ((word >> 5 & 0x7FFFF) ^ 0x40000) - 0x40000  # This is a signed count of words, in 19 bits.
        literal = image.read(section.address + 4 * (index + distance), _literal_size(word))
        parts = {literal[start : start + size] for start in range(0, len(literal), 4) for size in (4, 8)}
        for needle in parts & needles.keys():
            yield needles[needle], [index]


def _literal_size(word: int) -> int:
    """Return how many bytes a literal load reads. A prefetch reads none."""
    is_vector = word >> 26 & 1
    sizes = (4, 8, 16, 0) if is_vector else (4, 8, 4, 0)
    return sizes[word >> 30]


# The next four take one instruction, or an array of them.


def _is_first_move(words: Any) -> Any:
    opcode = words & _MOVE_MASK
    return (opcode == _MOVZ) | (opcode == _MOVN) | (words & _ORR_MASK == _ORR_WITH_ZERO)


def _is_movk(words: Any) -> Any:
    return words & _MOVE_MASK == _MOVK


def _is_literal_load(words: Any) -> Any:
    return words & _LOAD_MASK == _LOAD_LITERAL


def _piece(words: Any) -> Any:
    """Return the 16 bits that a move carries."""
    return words >> 5 & 0xFFFF


def _may_give_a_constant(words: Words) -> Flags:
    flags: Flags = _is_first_move(words) | _is_movk(words) | _is_literal_load(words)
    return flags


def _shift(word: int) -> int:
    """Return the position in the register at which a move puts its piece."""
    return 16 * (word >> 21 & 3)


def _cut_to_register(value: int, word: int) -> int:
    """Cut a value to the width of the register that an instruction writes."""
    bits = 64 if word >> 31 else 32
    return value % (1 << bits)


def disassembled(word: int, address: int) -> str:
    decoded = _DECODER.disasm_lite(word.to_bytes(4, "little"), address)
    return "".join(f"{mnemonic} {operands}" for _, _, mnemonic, operands in decoded)


def _first_value(word: int) -> int:
    """Return the value that a first move puts in its register."""
    if word & _ORR_MASK == _ORR_WITH_ZERO:
        # Its immediate is a repeating pattern of bits, which the disassembler can spell out.
        value = int(disassembled(word, 0).rpartition("#")[2] or "0", 0)
    elif word & _MOVE_MASK == _MOVN:
        value = ~(_piece(word) << _shift(word))
    else:
        value = _piece(word) << _shift(word)
    return _cut_to_register(value, word)


def _built_value(chain: list[int]) -> int:
    """Return the value that a first move and the `movk`s after it leave in their register."""
    value = _first_value(chain[0])
    for word in chain[1:]:
        kept = value & ~(0xFFFF << _shift(word))
        value = _cut_to_register(kept | _piece(word) << _shift(word), word)
    return value


def _moves_to_same_register(words: Words, index: int, nearby: range) -> Iterator[int]:
    """Yield the moves among `nearby` that write the same register as the instruction at `index`."""
    for other in nearby:
        is_move = _is_first_move(words[other]) or _is_movk(words[other])
        if is_move and words[other] & _REGISTER_BITS == words[index] & _REGISTER_BITS:
            yield other


def _chain_ending_at(words: Words, index: int) -> list[int]:
    """Return the moves that lead up to a `movk`, from the first move on. It is empty if no first move is in reach."""
    chain: list[int] = []
    for link in _moves_to_same_register(words, index, range(index, max(-1, index - _REACH), -1)):
        chain.insert(0, link)
        if _is_first_move(words[link]):
            return chain
    return []


def _is_continued(words: Words, index: int) -> bool:
    """Return whether a `movk` follows this first move, whose value is then only a piece of another number."""
    later = range(index + 1, min(len(words), index + _REACH))
    next_move = next(_moves_to_same_register(words, index, later), None)
    return next_move is not None and bool(_is_movk(words[next_move]))
