"""Linear congruential generators (LCGs), whose state is one number.

A step is `(multiplier * x + increment) % modulus`.
"""

from dataclasses import dataclass

from twinrun.algorithms.protocol import Words
from twinrun.algorithms.stepping import StateLayout


@dataclass(frozen=True)
class Congruence:
    """The three numbers that make an LCG."""

    multiplier: int
    increment: int
    modulus: int

    def __post_init__(self) -> None:
        # Products are taken in 64 bits. With either kind of modulus, no overflow can change the result.
        if not 2 <= self.modulus <= (1 << 64 if self.is_binary else 1 << 32):
            raise ValueError("`modulus` must be from 2 to 0x100000000, or a power of two of up to 64 bits")
        if not (0 < self.multiplier < self.modulus and 0 <= self.increment < self.modulus):
            raise ValueError(
                "`multiplier` and `increment` must be below `modulus`, and the multiplier above 0"
            )

    @property
    def is_binary(self) -> bool:
        """Whether the modulus is a power of two."""
        return self.modulus & (self.modulus - 1) == 0

    @property
    def layout(self) -> StateLayout:
        """The state is the low bits of its variable. A program may leave anything in the others."""
        return StateLayout(((self.modulus - 1).bit_length(),))

    def step(self, words: Words) -> Words:
        product = words[0] * self.multiplier + self.increment
        return (product & (self.modulus - 1) if self.modulus >> 32 else product % self.modulus,)
