"""Compares one hook's calls in two threads: the first with the first, the second with the second."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from twinrun.captures.log import FIELDS, FLAGS, PINNED, SEQ, Indices, Rows
from twinrun.compare.buffers import SHORT, words_of
from twinrun.compare.sides import Batch, Side, Source, is_own

NUMBERS = {f"{kind}{8 * size}": f"<{kind}{size}" for kind in "uif" for size in (1, 2, 4, 8)}


@dataclass(frozen=True)
class Lane:
    side: Side
    thread: int | None = None
    """None for all of a capture that is taken to have only one."""
    start: int = 0
    """The calls before this `seq` are known to be equal."""


class SeveralThreadsError(Exception):
    """A capture that was taken to have one thread has more."""


@dataclass(frozen=True)
class Spot:
    """A call in one capture."""

    hook: str
    row: int
    seq: int
    thread: int
    time: int
    """Orders entries and exits: an exit comes before the entry that has its `seq`."""


@dataclass
class Tally:
    """Of one field."""

    exact: int = 0
    gaps: int = 0
    """Calls in which both lack the value, or the same part of it."""
    differing: int = 0
    pinned: int = 0
    """How many of `differing` were pinned in a."""
    largest: float | None = None
    first: tuple[Spot, Spot] | None = None


@dataclass
class HookTally:
    fields: dict[str, Tally]
    calls: list[int] = field(default_factory=lambda: [0, 0])
    apart: int | None = None
    """The first `seq` at which the two do not number this hook's calls alike."""


def _in_step(left: Iterator[Batch], right: Iterator[Batch]) -> Iterator[tuple[Batch | None, Batch | None]]:
    """Batches of equal length, and then what one has beyond the other."""
    a, b = next(left, None), next(right, None)
    while a or b:
        count = min(len(each) for each in (a, b) if each)
        yield a and a[:count], b and b[:count]
        a = a and (a[count:] or next(left, None))
        b = b and (b[count:] or next(right, None))


def compare_hook(
    lanes: tuple[Lane, Lane], hook: str, names: list[str], seen: tuple[set[int], set[int]]
) -> HookTally:
    """`seen` collects the threads of lanes that are taken to have one."""
    left, right = (lane.side for lane in lanes)
    tally = HookTally({name: Tally() for name in names})
    for pair in _in_step(*(lane.side.batches(hook, lane.thread, lane.start) for lane in lanes)):
        for index, batch in enumerate(pair):
            tally.calls[index] += len(batch or ())
            if batch and lanes[index].thread is None:
                threads = batch.threads
                seen[index].update((int(threads.min()), int(threads.max())))
                if len(seen[index]) > 1:
                    raise SeveralThreadsError
        a, b = pair
        if tally.apart is None:
            odd = np.flatnonzero(a.seqs != b.seqs)[:1].tolist() if a and b else [0]
            tally.apart = min((int(each.seqs[at]) for at in odd for each in pair if each), default=None)
        if a and b:
            for name in names:
                _compare_field(tally.fields[name], hook, name, (left, right), (a, b))
    return tally


def _compare_field(
    tally: Tally, hook: str, name: str, sides: tuple[Side, Side], pair: tuple[Batch, Batch]
) -> None:
    x, y = (side.column(hook, name, batch) for side, batch in zip(sides, pair, strict=True))
    unequal, gaps, whole = x.values != y.values, 0, None
    if x.status is not None or y.status is not None:
        ours, theirs = (np.zeros_like(each.values) if each.status is None else each.status for each in (x, y))
        unequal |= ours != theirs
        whole = (ours | theirs) == 0
        gaps = int(np.count_nonzero(~whole & ~unequal))
    odd = np.flatnonzero(unequal)
    tally.gaps += gaps
    tally.exact += len(unequal) - len(odd) - gaps
    if not len(odd):
        return
    a = pair[0]
    tally.differing += len(odd)
    tally.pinned += int(np.count_nonzero((a.entries[:, FLAGS] | a.exits[:, FLAGS])[odd] & np.uint64(PINNED)))
    sources = (
        []
        if is_own(sides[0].log.hooks[hook], name)
        else [side.source(hook, name, batch) for side, batch in zip(sides, pair, strict=True)]
    )
    exits = [source.at_exit for source in sources] or [False, False]
    # An outer call is entered first, but what it returns is made last.
    if tally.first is None or 2 * int(a.seqs[0]) < tally.first[0].time:
        times = [_times(batch, odd, at_exit=at_exit) for batch, at_exit in zip(pair, exits, strict=True)]
        at = int(np.flatnonzero(times[0] == times[0].min())[-1])
        if tally.first is None or times[0][at] <= tally.first[0].time:
            first, second = (
                Spot(
                    hook,
                    int(batch.rows[odd[at]]),
                    int(batch.seqs[odd[at]]),
                    int(batch.threads[odd[at]]),
                    int(time[at]),
                )
                for batch, time in zip(pair, times, strict=True)
            )
            tally.first = first, second
    if sources and (kind := NUMBERS.get(sources[0].table.fields[sources[0].index]["type"])):
        for distance in _distances(sources, odd if whole is None else odd[whole[odd]], np.dtype(kind)):
            tally.largest = max(distance, tally.largest or 0)


def _times(batch: Batch, odd: Indices, *, at_exit: bool) -> Rows:
    if not at_exit:
        return 2 * batch.seqs[odd] + 1
    return np.where(batch.exit_rows[odd] < 0, np.uint64(1 << 62), 2 * batch.exits[odd, SEQ])


def _distances(sources: list[Source], odd: Indices, kind: "np.dtype[np.generic]") -> Iterator[float]:
    """The largest differences between numbers, or between the elements of arrays of one length."""
    if sources[0].table.fields[sources[0].index]["ring"] is None:
        x, y = (each.rows[odd, FIELDS + each.index].astype(f"<u{kind.itemsize}") for each in sources)
        yield from _largest(x.view(kind), y.view(kind))
        return
    (lengths, x), (others, y) = (words_of(each.table, each.index, each.numbers[odd]) for each in sources)
    alike = (lengths == others) & (lengths % kind.itemsize == 0)
    short, width = alike & (lengths <= SHORT), min(x.shape[1], y.shape[1])
    yield from _largest(x[short, :width].ravel().view(kind), y[short, :width].ravel().view(kind))
    for at in odd[alike & ~short]:
        ours, theirs = (
            np.frombuffer(each.table.blob(each.index, int(each.numbers[at])), kind) for each in sources
        )
        yield from _largest(ours, theirs)


def _largest(x: NDArray[np.generic], y: NDArray[np.generic]) -> Iterator[float]:
    bits = f"<u{x.itemsize}"
    if not len(x):
        return
    if x.dtype.kind != "f":
        yield int((np.maximum(x, y).view(bits) - np.minimum(x, y).view(bits)).max())
        return
    with np.errstate(all="ignore"):
        apart = np.abs(x.astype(float) - y.astype(float))[x.view(bits) != y.view(bits)]
    largest = float(apart.max(initial=0))
    yield float("inf") if np.isnan(largest) else largest
