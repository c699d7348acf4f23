"""Compares the results that a trace gives for inlined draws with the words that the original's generator gave there.

No hook saw those draws, but the seed or the state tells their words. Which bits of a word a function returns is learned
from its recorded calls. A function that does more than pick bits, or that has too few calls to tell, is not compared.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from twinrun.arrays import Indices, Rows
from twinrun.departures.original import Draws, Original
from twinrun.departures.trace import NOT_GIVEN, Trace
from twinrun.generators.position import UNKNOWN_POSITION

RESULT = "result"
_MOST_WORDS = 1 << 22
"""Later words of an object are not computed, since stepping to them takes too long."""
_FEWEST_RESULT_BITS = 15
"""A narrower result may have been cut to a bound, which the inlined draws need not share."""
_FEWEST_TELLING_BITS = 60
_MOST_EXAMPLES = 64


class PlacedLines(NamedTuple):
    """Lines of inlined draws on one object, each with the number of the first word that it stands for."""

    draws: Draws
    stream: int
    lines: Indices
    positions: Indices


class WrongResult(NamedTuple):
    """An inlined draw whose result is not what the original's generator gave."""

    line: int
    object: str
    position: int
    original: int
    engine: Any


class _ResultBits(NamedTuple):
    """Where a function's result lies in what a step of its generator gives."""

    row: int
    shift: int
    mask: int

    def of(self, words: Rows) -> Rows:
        results: Rows = words[self.row] >> np.uint64(self.shift) & np.uint64(self.mask)
        return results


class ComparedResults(NamedTuple):
    wrong: list[WrongResult]
    """The first of each function on each object."""
    not_compared: int
    """How many inlined draws have a result in the trace that could not be compared."""


def compare_results(
    original: Original, trace: Trace, inlined: Indices, placed: list[PlacedLines]
) -> ComparedResults:
    """Compare the results in the `inlined` lines, as far as those are `placed`."""
    has_result = np.zeros(len(trace.hooks), bool)
    for hook in np.unique(trace.hooks[inlined]).tolist():
        if RESULT in trace.columns[hook]:
            has_result[trace.hooks == hook] = [
                value is not NOT_GIVEN for value in trace.columns[hook][RESULT]
            ]
    wrong, compared = [], 0
    for draws, number, lines, positions in placed:
        is_wanted = has_result[lines] & (positions < _MOST_WORDS)
        words = _words_of(draws, number) if is_wanted.any() else None
        if words is None:
            continue
        for hook, bits in _result_bits(original, draws, number, words):
            is_own = is_wanted & (trace.hooks[lines] == hook)
            own, column = lines[is_own], trace.columns[hook].get(RESULT, [])
            compared += len(own)
            expected = bits.of(words[:, positions[is_own]]).tolist()
            for at, row in enumerate(trace.rows[own].tolist()):
                # The recorded calls prove only the bits of the mask, so any above them are not compared.
                if type(column[row]) is not int or column[row] & bits.mask != expected[at]:
                    name, position = draws.streams[number].name, int(positions[is_own][at])
                    wrong.append(WrongResult(int(own[at]), name, position, expected[at], column[row]))
                    break
    return ComparedResults(wrong, int(has_result[inlined].sum()) - compared)


def _words_of(draws: Draws, number: int) -> Rows | None:
    """Return what each step of one object gave, as far as its position is known."""
    stream = draws.streams[number]
    reached = int(np.append(stream.stop, stream.end).max())
    seed = stream.seed if stream.from_seeding else None
    return draws.generator.algorithm.replay(seed, stream.first_state, min(reached, _MOST_WORDS))


def _result_bits(
    original: Original, draws: Draws, number: int, words: Rows
) -> Iterator[tuple[int, _ResultBits]]:
    """Yield the hooks whose recorded results on one object are all the same bits of their words."""
    stream = draws.streams[number]
    is_known = (stream.start != UNKNOWN_POSITION) & (stream.start < words.shape[1])
    for hook, function in zip(draws.hooks, draws.generator.having("draw"), strict=True):
        fields = original.log.hooks[function.hook].fields
        if hook not in original.readers or function.words != 1 or RESULT not in fields or "bound" in fields:
            continue
        is_example = (original.hooks == hook) & np.isin(original.seq, stream.seq[is_known])
        events = np.flatnonzero(is_example)[:_MOST_EXAMPLES]
        results = [
            value
            for batch in original.batches(hook, RESULT, events)
            for value in original.values(hook, RESULT, events[batch])
        ]
        if set(map(type, results)) != {int}:
            continue
        unsigned = np.array([value % (1 << 8 * fields[RESULT]["size"]) for value in results], np.uint64)
        positions = stream.start[np.searchsorted(stream.seq, original.seq[events])]
        if bits := _fitting_bits(words[:, positions], unsigned):
            yield hook, bits


def _fitting_bits(words: Rows, results: Rows) -> _ResultBits | None:
    """Return the bits of these words that are these results, if there are such and chance cannot explain them."""
    width = int(results.max()).bit_length()
    if width < _FEWEST_RESULT_BITS or width * len(np.unique(results)) < _FEWEST_TELLING_BITS:
        return None
    candidates = (
        _ResultBits(row, shift, (1 << width) - 1) for row in range(len(words)) for shift in range(65 - width)
    )
    return next((bits for bits in candidates if (bits.of(words) == results).all()), None)
