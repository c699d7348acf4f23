"""The generators of the C and C++ libraries: how each turns a seed into words, and what its functions return."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from twinrun.algorithms.congruential import Congruence
from twinrun.algorithms.protocol import Words

if TYPE_CHECKING:
    from twinrun.arrays import Rows

_LOW_32 = 0xFFFFFFFF
_PRIME = (1 << 31) - 1
_FEWEST_TELLING_BITS = 31
"""A narrower result would equal some other object's seed by chance."""


@dataclass(frozen=True)
class LibraryGenerator(ABC):
    """A generator whose every word follows from its seed."""

    name: str
    word_bits: int
    result_bits: int
    """How many of a word's top bits an ordinary draw returns."""
    default_seed: int | None
    """The seed that it has in a program that never seeds it, if all its implementations agree on one."""
    per_thread: bool = False
    """Whether the library keeps a state for each thread."""

    @abstractmethod
    def words(self, seed: int) -> Iterator[int]:
        """Yield the words that a seed gives, without end."""

    def outputs(self, seed: int, count: int) -> "Rows | None":
        """Return what the first draws return, or None if that is too narrow to be known again in a seed."""
        import numpy as np

        if self.result_bits < _FEWEST_TELLING_BITS:
            return None
        return np.fromiter(self.words(seed), np.uint64, count) >> np.uint64(self.word_bits - self.result_bits)


@dataclass(frozen=True, kw_only=True)
class LibraryLcg(LibraryGenerator):
    """A library's linear congruential generator. Its word is the low `word_bits` of its state."""

    congruence: Congruence
    first_state: Callable[[int], int]

    def seeded(self, seed: int) -> Words:
        """Return the state that a seed leads to."""
        return (self.first_state(seed),)

    def words(self, seed: int) -> Iterator[int]:
        state, step, mask = self.seeded(seed), self.congruence.step, (1 << self.word_bits) - 1
        while True:
            state = step(state)
            yield state[0] & mask


class GlibcRandom(LibraryGenerator):
    """The GNU C library's `rand` and `random`. Each word is the sum of those 3 and 31 places before it."""

    def words(self, seed: int) -> Iterator[int]:
        # The seeding throws the first 310 words away.
        return islice(self._sums(seed & _LOW_32 or 1), 310, None)

    def _sums(self, seed: int) -> Iterator[int]:
        # The library multiplies the seed as a signed number.
        signed = seed - (1 << 32) if seed >> 31 else seed
        table = [seed, *(signed * pow(16807, power, _PRIME) % _PRIME for power in range(1, 31))]
        recent = deque(table[3:] + table[:3], maxlen=31)
        while True:
            word = (recent[0] + recent[-3]) & _LOW_32
            recent.append(word)
            yield word


def _minstd(name: str, multiplier: int) -> LibraryLcg:
    return LibraryLcg(
        name=name,
        word_bits=31,
        result_bits=31,
        default_seed=1,
        congruence=Congruence(multiplier, 0, _PRIME),
        first_state=lambda seed: seed % _PRIME or 1,
    )


LIBRARY_GENERATORS: dict[str, LibraryGenerator] = {
    "msvc": LibraryLcg(
        name="Visual C++ rand",
        word_bits=31,
        result_bits=15,
        default_seed=1,
        per_thread=True,
        congruence=Congruence(214013, 2531011, 1 << 32),
        first_state=lambda seed: seed & _LOW_32,
    ),
    "glibc": GlibcRandom(name="glibc random", word_bits=32, result_bits=31, default_seed=1),
    "drand48": LibraryLcg(
        name="drand48",
        word_bits=48,
        result_bits=31,
        default_seed=None,
        congruence=Congruence(0x5DEECE66D, 11, 1 << 48),
        first_state=lambda seed: (seed & _LOW_32) << 16 | 0x330E,
    ),
    "minstd_rand": _minstd("minstd_rand", 48271),
    "minstd_rand0": _minstd("minstd_rand0", 16807),
}
"""By the names that a probe's `algorithm` key takes."""
