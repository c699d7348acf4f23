"""Picks out the lines of a trace that stand for draws which no hook of the original saw.

The ledger knows how many words an object gave between two recorded draws. So many words of the engine's draws are
passed over, and its next draw is the counterpart of the next recorded one.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from twinrun.arrays import Flags, Indices
from twinrun.captures.log import SEQ
from twinrun.departures.fields import names_objects
from twinrun.departures.inlined_results import PlacedLines, WrongResult, compare_results
from twinrun.departures.original import OBJECT, WORDS, Draws, Original
from twinrun.departures.result import Uncompared
from twinrun.departures.trace import NO_SITE, NOT_GIVEN, Trace
from twinrun.errors import UsageError
from twinrun.generators.position import UNKNOWN_POSITION
from twinrun.generators.stream import Stream
from twinrun.wording import count

_MOST_WORDS = 1 << 32


class DrawLane(NamedTuple):
    """The draws of one generator, or of one of its objects if the trace names them, on both sides."""

    name: str
    events: Indices
    lines: Indices
    words: Indices
    """How many words each line took."""
    unseen: Indices
    """How many words the original gave unseen before each event, and then after the last."""
    is_open_ended: bool
    """Whether the original inlines draws, and may have taken more of them after its generator was last read."""
    draws: Draws
    stream: int | None
    """The position of its object among the streams of `draws`, or None if it has several objects."""


class Miscount(NamedTuple):
    """A stretch of inlined draws for which the engine's draws do not add up."""

    lane: str
    event: int | None
    """The recorded draw after the stretch, or None at the end of the run."""
    line: int | None
    """The engine's last draw in the stretch."""
    original: int
    engine: int


@dataclass
class InlinedLines:
    """What became of the trace's draws."""

    is_inlined: Flags
    """For each line, whether it stands for a draw that no hook saw."""
    miscounts: list[Miscount] = field(default_factory=list)
    wrong_results: list[WrongResult] = field(default_factory=list)
    left_out: list[Uncompared] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def draw_lanes(
    original: Original, trace: Trace, events: Indices, *, inlined_only: bool
) -> Iterator[DrawLane]:
    """Yield the lanes of all generators. `events` are those that are compared.

    Unless `inlined_only` is set, the words of the hooked draws that are not compared count as unseen too.
    """
    for draws in original.draws:
        hooks = [hook for hook in draws.hooks if hook in original.readers]
        own = events[np.isin(original.hooks[events], hooks)]
        lines = np.flatnonzero(np.isin(trace.hooks, hooks))
        words = _words_of(trace, draws, lines)
        unseen, at_end, objects = np.zeros(len(own), np.int64), [], np.full(len(own), -1)
        # The last element stands for no draw, so that a search always ends on one.
        seqs = np.append(original.seq[own], -1)
        for number, stream in enumerate(draws.streams):
            nearest = np.searchsorted(seqs[:-1], stream.seq)
            rows = np.flatnonzero(seqs[nearest] == stream.seq)
            positions = nearest[rows]
            gaps = _unseen_before(stream, rows, inlined_only=inlined_only)
            unseen[positions], objects[positions] = gaps[:-1], number
            at_end.append(gaps[-1])
        is_open = [_is_open_ended(original, draws, stream) for stream in draws.streams]
        named = _objects_of(trace, draws, lines)
        if named is None:
            drawn_on = [
                number for number, stream in enumerate(draws.streams) if len(stream.seq) or stream.end > 0
            ]
            only = drawn_on[0] if len(drawn_on) == 1 else None
            gaps = np.append(unseen, sum(at_end))
            yield DrawLane(draws.generator.name, own, lines, words, gaps, any(is_open), draws, only)
            continue
        for number, stream in enumerate(draws.streams):
            ours, theirs = objects == number, named == number
            gaps = np.append(unseen[ours], at_end[number])
            yield DrawLane(
                stream.name, own[ours], lines[theirs], words[theirs], gaps, is_open[number], draws, number
            )


def _unseen_before(stream: Stream, rows: Indices, *, inlined_only: bool) -> Indices:
    """Return the unseen words of a stream before each of these draws, and after the last."""
    unseen = np.append(stream.unseen, stream.unseen_at_end).clip(min=0)
    rows_and_end = np.append(rows, len(stream.seq))
    if (
        inlined_only
        or len(stream.seq) == 0
        or UNKNOWN_POSITION in (stream.start.min(), stream.stop.min(), stream.end)
    ):
        inlined: Indices = np.diff(np.cumsum(unseen)[rows_and_end], prepend=0)
        return inlined
    reached = np.maximum.accumulate(np.append(stream.start[0] - unseen[0], stream.stop[rows]))
    gaps: Indices = (np.append(stream.start, stream.end)[rows_and_end] - reached).clip(min=0)
    return gaps


def _is_open_ended(original: Original, draws: Draws, stream: Stream) -> bool:
    if stream.unseen_at_end > 0 or not (stream.unseen > 0).any():
        return False
    for region in draws.generator.having("region"):
        hook = original.log.hooks[region.hook]
        if OBJECT in hook.fields and hook.exits and hook.exits.count:
            (last_exit,) = hook.exits.read(hook.exits.count - 1, hook.exits.count)
            if last_exit[SEQ] > stream.seq[-1]:
                return False
    return True


def _words_of(trace: Trace, draws: Draws, lines: Indices) -> Indices:
    """Return the `words` of these lines. One that does not say took as many as one try of its function."""
    words = np.ones(len(lines), np.int64)
    for hook, function in zip(draws.hooks, draws.generator.having("draw"), strict=True):
        is_own, usual = trace.hooks[lines] == hook, function.words or 1
        words[is_own] = usual
        if is_own.any() and WORDS in trace.columns[hook]:
            given = [usual if value is NOT_GIVEN else value for value in trace.columns[hook][WORDS]]
            for row, value in enumerate(given):
                if type(value) is not int or not 0 <= value < _MOST_WORDS:
                    raise UsageError(
                        f"{trace.name}:{trace.numbers[lines[is_own][row]]}: `words` is not a count.",
                        "Give the number of words that the draw took from its generator.",
                    )
            words[is_own] = given
    return words


def _objects_of(trace: Trace, draws: Draws, lines: Indices) -> Indices | None:
    """Return each line's position among the streams, or None unless every line names its object."""
    numbers = {stream.name: number for number, stream in enumerate(draws.streams)}
    objects = np.full(len(lines), -1)
    for hook in np.unique(trace.hooks[lines]).tolist():
        column = trace.columns[hook].get(OBJECT)
        if not column or set(map(type, column)) != {str} or not names_objects(column):
            return None
        objects[trace.hooks[lines] == hook] = [numbers.get(name, -1) for name in column]
    return objects


def without_inlined_lines(trace: Trace, lanes: list[DrawLane]) -> InlinedLines:
    """Take the trace to have only the draws that the hooks saw."""
    left_out = [
        Uncompared(
            f"the words of {lane.name} that no hook saw",
            f"{count(int(lane.unseen.sum()), 'word')} of {lane.name} (the trace has no lines for them)",
        )
        for lane in lanes
        if lane.unseen.any()
    ]
    return InlinedLines(np.zeros(len(trace.hooks), bool), left_out=left_out)


def with_inlined_lines(original: Original, trace: Trace, lanes: list[DrawLane]) -> InlinedLines:
    """Take the trace to have every draw, and find the lines of those that no hook saw."""
    found = InlinedLines(np.zeros(len(trace.hooks), bool))
    placed = []
    for lane in lanes:
        passed = _pass_over(lane, found)
        if lane.stream is not None:
            placed.append(_placed(original, lane, lane.stream, found.is_inlined[lane.lines]))
        beyond = lane.lines[len(lane.events) + passed :]
        if lane.is_open_ended and len(beyond):
            _excuse(trace, lane, beyond, found)
    found.wrong_results, not_compared = compare_results(
        original, trace, np.flatnonzero(found.is_inlined), placed
    )
    if not_compared:
        counted = f"the result of {count(not_compared, 'inlined draw')}"
        found.left_out.append(Uncompared("the results of some inlined draws", counted))
    return found


def _placed(original: Original, lane: DrawLane, number: int, is_inlined: Flags) -> PlacedLines:
    """Find the word that each inlined line stands for, in the stretches whose unseen words lie together."""
    stream = lane.draws.streams[number]
    rows = np.searchsorted(stream.seq, original.seq[lane.events])
    is_in_stream = np.append(stream.seq, -1)[rows] == original.seq[lane.events]
    starts, stops = (
        np.where(is_in_stream, np.append(column, 0)[rows], UNKNOWN_POSITION)
        for column in (stream.start, stream.stop)
    )
    begins, ends = np.append(0, stops), np.append(starts, stream.end)
    is_together = (begins != UNKNOWN_POSITION) & (begins + lane.unseen == ends)

    at = np.flatnonzero(is_inlined)
    stretches = at - np.arange(len(at))  # This is how many recorded draws come before each.
    words_before = np.cumsum(lane.words[at]) - lane.words[at]
    positions = begins[stretches] + words_before - words_before[np.searchsorted(stretches, stretches)]
    is_placed = is_together[stretches] & (lane.words[at] == 1)
    return PlacedLines(lane.draws, number, lane.lines[at[is_placed]], positions[is_placed])


def _pass_over(lane: DrawLane, found: InlinedLines) -> int:
    """Mark the lane's inlined lines, and return how many there are."""
    words_before = np.append(0, np.cumsum(lane.words)).tolist()
    stretches = np.flatnonzero(lane.unseen)
    starts, stops, passed = [], [], 0
    for draw, unseen in zip(stretches.tolist(), lane.unseen[stretches].tolist(), strict=True):
        start = draw + passed
        if start > len(lane.lines):
            break
        stop = min(bisect_left(words_before, words_before[start] + unseen, start), len(lane.lines))
        starts.append(start)
        stops.append(stop)
        passed += stop - start
        if (taken := words_before[stop] - words_before[start]) != unseen:
            event = int(lane.events[draw]) if draw < len(lane.events) else None
            line = int(lane.lines[stop - 1]) if stop > start else None
            found.miscounts.append(Miscount(lane.name, event, line, unseen, taken))
            break
    found.is_inlined[in_stretches(lane.lines, starts, stops)] = True
    return passed


def _excuse(trace: Trace, lane: DrawLane, beyond: Indices, found: InlinedLines) -> None:
    """Pass over the draws after the last reading. Only their sites can tell them from draws too many."""
    inlined_sites = trace.sites[lane.lines[found.is_inlined[lane.lines]]]
    found.is_inlined[beyond] = True
    draws = f"the last {count(len(beyond), 'draw')} of {lane.name} in the trace"
    if np.isin(trace.sites[beyond], inlined_sites[inlined_sites != NO_SITE]).all():
        why = "(the original's generator was not read so late)"
        found.left_out.append(Uncompared(f"the last draws of {lane.name} {why}", f"{draws} {why}"))
    else:
        found.faults.append(
            f"Nothing tells whether the original took {draws} inline, since its generator was not read so late. "
            "Declare a region with an `object` around them."
        )


def in_stretches(items: Indices, starts: Indices | list[int], stops: Indices | list[int]) -> Indices:
    """Return the items in some stretches that do not overlap."""
    edges = np.zeros(len(items) + 1, np.int64)
    edges[starts] += 1
    edges[stops] -= 1
    return items[np.cumsum(edges[:-1]) > 0]
