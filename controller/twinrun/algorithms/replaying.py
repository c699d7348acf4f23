"""Counts the words of a library's generator whose state cannot be read, as that of `rand` cannot.

The seed gives every word in advance, and each recorded result must be the next of them. If it is a later one, the words
between went where no hook saw. A result is only a part of a word and may also turn up by chance, so such a gap is
believed only if the results that follow it make chance unlikely.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from twinrun.algorithms.libraries import LibraryGenerator
from twinrun.algorithms.protocol import (
    Distances,
    Readings,
    RecoveredSeed,
    Remarks,
    ResultForm,
    Results,
    Seeded,
    StatePart,
)

if TYPE_CHECKING:
    from twinrun.arrays import Indices, Rows

_SPARE_BITS = 16
"""A gap is believed if the odds that chance put the results there are below 1 in 2 to this power."""
_SHORT_SEARCH = 256
_LOW_32 = 0xFFFFFFFF


@dataclass(frozen=True)
class ReplayedAlgorithm:
    """The `Algorithm` of a library's generator of which only the seed and the results are recorded."""

    library: LibraryGenerator
    max_gap: int
    per_thread: bool

    counts_by = "results"
    state_size = None
    highest_counter = None

    @property
    def name(self) -> str:
        return self.library.name

    @property
    def state_parts(self) -> list[StatePart]:
        return []

    def follower(self, direction: int) -> "ResultFollower":
        return ResultFollower(self)

    def outputs(self, seed: int, count: int) -> "Rows | None":
        return self.library.outputs(seed, count)

    def replay(self, seed: int | None, state: Sequence[int] | None, count: int) -> "Rows | None":
        import numpy as np

        if seed is None:
            return None
        return np.fromiter(self.library.words(seed), np.uint64, count).reshape(1, count)


@dataclass
class _Replay:
    """One object's words, from where its last recorded draw left off."""

    words: Iterator[int] | None
    """None once the results have stopped following from the seed."""
    unconfirmed_bits: int = 0
    """How many more bits of results must follow the last gap before it is believed."""
    assumed_seed: int | None = None
    """The library's default seed, for as long as no result has shown that the object has it."""

    def gap_before(self, result: int, shift: int, bits: int, max_gap: int) -> int | None:
        """Advance past the word that gave a result, and return how many were skipped. None if that is in doubt."""
        if self.words is None:
            return None
        may_skip = self.unconfirmed_bits <= 0 and self.assumed_seed is None
        gap = 0
        while next(self.words) >> shift != result:
            gap += 1
            if not may_skip or gap > max_gap:
                self.words = None
                return None
        if gap:
            self.unconfirmed_bits = gap.bit_length() + _SPARE_BITS
        self.unconfirmed_bits -= bits
        return gap


class ResultFollower:
    """Finds each recorded result among the words of its object's seed."""

    def __init__(self, algorithm: ReplayedAlgorithm) -> None:
        self._library = algorithm.library
        self._replays: dict[int, _Replay] = {}
        self._max_gap = algorithm.max_gap
        self._in_a_draw: dict[int, bool] = {}
        """Whether each object's last reading with a result was the entry of a draw."""

    def start(self, account: int, as_seeded: Seeded) -> None:
        self._replays[account] = _Replay(
            None if as_seeded.seed is None else self._library.words(as_seeded.seed)
        )

    def distances(self, readings: Readings) -> Distances:
        import numpy as np

        from twinrun.arrays import Streaks

        assert readings.results
        words = np.zeros(len(readings.account), np.int64)
        exact = np.ones(len(words), bool)
        recovered = {}
        values, bits = self._top_bits(readings.results)
        objects = Streaks(readings.account)
        for account, first, last in zip(objects.keys.tolist(), objects.first, objects.last, strict=True):
            telling = first + np.flatnonzero(bits[first : last + 1])
            entries, exits = self._one_pair_for_each_word(account, telling, readings.results)
            words[exits] = 1
            replay = self._replays.get(account) or self._unseeded(account)
            for index, value, width in zip(
                entries.tolist(), values[entries].tolist(), bits[entries].tolist(), strict=True
            ):
                gap = replay.gap_before(value, self._library.word_bits - width, width, self._max_gap)
                if gap is None:
                    exact[index : last + 1] = False
                    # No count of this generator is relied on now, so another long search would be wasted.
                    self._max_gap = min(self._max_gap, _SHORT_SEARCH)
                    break
                if gap:
                    words[index] = gap
                if replay.assumed_seed is not None:
                    recovered[int(first)] = RecoveredSeed(replay.assumed_seed, position=0)
                    replay.assumed_seed = None
        return Distances(words, exact, np.zeros(len(words), bool), recovered)

    def remarks(self) -> Remarks:
        remarks = Remarks()
        drawn_on = [self._replays[account] for account in self._in_a_draw]
        if lost := sum(replay.words is None or replay.unconfirmed_bits > 0 for replay in drawn_on):
            doubt = (
                f"an object's results stopped following from its seed by {self._library.name}: it was seeded where no "
                "hook saw, the algorithm is another, or the results are too few to tell how many words went unseen"
            )
            remarks.doubts[doubt] = lost
        return remarks

    def _unseeded(self, account: int) -> _Replay:
        """Start on an object that no hook saw being seeded."""
        seed = self._library.default_seed
        self._replays[account] = _Replay(
            None if seed is None else self._library.words(seed), assumed_seed=seed
        )
        return self._replays[account]

    def _top_bits(self, results: Results) -> "tuple[Rows, Indices]":
        """Return the top bits of the word that each result gives away, and how many those are. It may be none."""
        import numpy as np

        word_bits = self._library.word_bits
        values = results.value & np.uint64(_LOW_32)
        bits = np.where(results.form == ResultForm.NONE, 0, self._library.result_bits)
        # Only the `drand48` family has words so wide that its functions return them in several ways.
        if word_bits > 32:
            bits[results.form == ResultForm.SIGNED] = 32
            fractions = np.flatnonzero(results.form == ResultForm.FRACTION)
            numbers = np.nan_to_num(results.value[fractions].view(np.float64)).clip(0, 1)
            values[fractions], bits[fractions] = np.ldexp(numbers, word_bits), word_bits
        return values, bits

    def _one_pair_for_each_word(
        self, account: int, telling: "Indices", results: Results
    ) -> "tuple[Indices, Indices]":
        """Return the readings at which each word is about to be drawn, and those at which it has been.

        Where one draw returns another's result, as `rand` does with `random`, the two have one word between them.
        """
        import numpy as np

        is_entry = ~results.is_exit[telling]
        in_a_draw = np.append(self._in_a_draw.get(account, False), is_entry)
        if len(telling):
            self._in_a_draw[account] = bool(in_a_draw[-1])
        return telling[is_entry & ~in_a_draw[:-1]], telling[~is_entry & in_a_draw[:-1]]
