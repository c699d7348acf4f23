"""What a scan looks for: the numbers that give a random number generator away, and the user's own."""

import re

from twinrun.errors import UsageError

WELL_KNOWN = {
    0x6C078965: "MT19937 seeding",
    0x9908B0DF: "MT19937 twist",
    0x9D2C5680: "MT19937 tempering",
    0xEFC60000: "MT19937 tempering",
    0x5D588B65: "MT19937 seeding from an array",
    0xB5026F5AA96619E9: "MT19937-64 twist",
    6364136223846793005: "PCG, musl rand, MT19937-64 seeding",
    214013: "MSVC rand multiplier",
    2531011: "MSVC rand increment",
    1103515245: "ANSI C rand multiplier",
    22695477: "Borland C rand multiplier",
    134775813: "Delphi Random, ZIP encryption",
    1664525: "Numerical Recipes LCG, MT19937 seeding from an array",
    69069: "VAX LCG, early MT19937 seeding",
    16807: "minstd_rand0, glibc srandom",
    48271: "minstd_rand",
    0x5DEECE66D: "drand48, java.util.Random",
    161803398: "Knuth's subtractive generator, .NET Random",
    0x2545F4914F6CDD1D: "xorshift64*",
    0xBF58476D1CE4E5B9: "SplitMix64",
}

# Compilers fold a smaller number into a one-byte operand, or into shifts.
SMALLEST = 0x100


def parse_constant(text: str) -> int:
    """Read a constant as a user types it. Hex needs its 0x, because such constants are as often decimal."""
    if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[1-9][0-9]{0,19}", text):
        raise UsageError(
            f"{text!r} is not a constant.", "Write it as 0x6C078965, or in decimal with no leading 0."
        )
    return int(text, 0)


def byte_pattern(text: str) -> re.Pattern[bytes]:
    """Read bytes as a disassembler or a hex editor shows them. `??` stands for any byte."""
    words = [re.sub("^0[xX]", "", word) for word in re.split(r"[\s,]+|\\x", text) if word]
    pairs = re.findall("..", "".join(words))
    is_whole = all(re.fullmatch(r"([0-9a-fA-F]{2}|\?\?)+", word) for word in words)
    if not is_whole or any(len(number) > 2 for number in re.findall(r"0[xX](\w+)", text)):
        raise UsageError(
            f"{text!r} is not a string of bytes.",
            'Write two hexadecimal digits for each byte, in the order of the file, such as "00 08 6d ?? de".',
        )
    if len(pairs) - pairs.count("??") < 2:
        raise UsageError(f"{text!r} would be found everywhere.", "Give at least two bytes.")
    pieces = [b"." if pair == "??" else re.escape(bytes.fromhex(pair)) for pair in pairs]
    return re.compile(b"".join(pieces), re.DOTALL)
