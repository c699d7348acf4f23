"""Finds the generator's functions in a stripped arm64 build of Crispy Doom, and prints them as an address file.

Usage: python find_addresses.py /usr/games/crispy-doom > addresses.json

The unwind table says where each function starts. A function is then known by the data that it refers to.
"""

import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

import capstone
import lief

RANDOM_TABLE = bytes([0, 8, 109, 220, 222, 241, 149, 107])
"""The first bytes of the table that every draw reads."""
TIC_MESSAGE = b"consistency failure"
"""Only the function that runs one tic prints this."""


@dataclass
class Function:
    """The addresses that one function works with."""

    start: int
    pointers: set[int] = field(default_factory=set)
    stores: set[int] = field(default_factory=set)
    bytes_loaded: int = 0


def read_function(start, code):
    """Follow the addresses that the code builds: `adrp` gives a page, and an `add` or a store gives the rest."""
    function, registers = Function(start), {}
    decoder = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    for _, _, mnemonic, operands in decoder.disasm_lite(code, start):
        target, *rest = re.findall(r"\w+", operands) or [""]
        if mnemonic == "adrp":
            registers[target] = int(rest[0], 0)
        elif mnemonic == "add" and rest[0] in registers and rest[1][0].isdigit():
            registers[target] = registers[rest[0]] + int(rest[1], 0)
            function.pointers.add(registers[target])
        elif mnemonic == "str" and (place := re.search(r"\[(\w+)(?:, #(\w+))?\]$", operands)):
            if place[1] in registers:
                function.stores.add(registers[place[1]] + int(place[2] or "0", 0))
        elif mnemonic == "ldrb":
            function.bytes_loaded += 1
    return function


def find_addresses(program):
    """Return the addresses by the names that Doom's source gives them."""
    binary = lief.ELF.parse(str(program))
    if binary.header.machine_type != lief.ELF.ARCH.AARCH64:
        raise SystemExit(f"{program} is not built for arm64. Find its addresses in a disassembler.")
    constants = binary.get_section(".rodata")
    table, message = (
        constants.virtual_address + bytes(constants.content).index(data)
        for data in (RANDOM_TABLE, TIC_MESSAGE)
    )
    functions = [
        read_function(each.address, bytes(binary.get_content_from_virtual_address(each.address, each.size)))
        for each in sorted(binary.functions, key=lambda each: each.address)
        if each.size
    ]

    # Each of three indices has a function that takes one byte of the table. Two have another that takes two.
    draws = [function for function in functions if table in function.pointers]
    play, menu, crispy = (function for function in draws if function.bytes_loaded == 1)
    play_twice, crispy_twice = (function for function in draws if function.bytes_loaded == 2)
    (clear,) = (each for each in functions if play.stores <= each.stores and each not in draws)
    (tic,) = (function for function in functions if message in function.pointers)
    return {
        "P_Random": play.start,
        "P_SubRandom": play_twice.start,
        "M_Random": menu.start,
        "Crispy_Random": crispy.start,
        "Crispy_SubRandom": crispy_twice.start,
        "M_ClearRandom": clear.start,
        "G_Ticker": tic.start,
        "prndindex": min(play.stores),
        "rndindex": min(menu.stores),
        "crndindex": min(crispy.stores),
        "rndtable": table,
    }


if __name__ == "__main__":
    found = find_addresses(Path(sys.argv[1]))
    print(json.dumps({name: hex(address) for name, address in found.items()}, indent=2))
