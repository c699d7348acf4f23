"""Says where each recorded draw lies in its object's stream, which is all the words that the object gave, in order.

A ledger has totals. A stream has one element for each draw, so that an engine's draws can be laid beside the
original's even where the original took words that no hook saw.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from twinrun.arrays import Flags, Indices
from twinrun.captures.log import EventLog
from twinrun.generators.bookkeeper import Booked, Bookkeeper
from twinrun.generators.calls import Generator, GeneratorCall
from twinrun.generators.position import UNKNOWN_POSITION
from twinrun.generators.timeline import entry_time
from twinrun.probe.generators.field_names import AFTER


@dataclass(frozen=True)
class Stream:
    """The recorded draws on one generator object, in the order in which they were entered.

    Every count is exact, or else it is `UNKNOWN_POSITION`.
    """

    name: str
    """The object's name, as the ledger has it."""
    seed: int | None
    from_seeding: bool
    """Whether position 0 is the object's seeding. If not, it is the reading with which its account starts."""
    first_state: tuple[int, ...] | None
    """The parts of the state that readings record, at position 0, if it was read then."""
    counts_unseen: bool
    """Whether words that no hook saw are counted. If not, the positions count only the words of hooked draws."""
    end: int
    """The position at the object's last reading."""
    unseen_at_end: int
    """How many words no hook saw between the last recorded draw and the last reading."""

    seq: Indices
    start: Indices
    """How many words the object had given when the draw was entered."""
    stop: Indices
    """How many it had given when the draw returned."""
    unseen: Indices
    """How many words no hook saw between the previous recorded draw, or position 0, and this draw."""
    nested: Flags
    """Whether another hooked draw called this one, and so has its words too."""


class _DrawRows(NamedTuple):
    account: Indices
    seq: Indices
    end: Indices


class _CostRows(NamedTuple):
    """The draws that no other draw called."""

    account: Indices
    seq: Indices
    end: Indices
    words: Indices
    exact: Flags


class _ReadingRows(NamedTuple):
    account: Indices
    time: Indices
    seq: Indices
    is_exit: Flags
    words: Indices
    drawing: Flags
    exact: Flags
    replaced: Flags
    from_seeding: Flags


_Table = TypeVar("_Table", _DrawRows, _CostRows, _ReadingRows)


class _Collector:
    """Keeps what the bookkeeper finds, stretch after stretch."""

    def __init__(self) -> None:
        none, no_flags = np.zeros(0, np.int64), np.zeros(0, bool)
        self.draws = [_DrawRows(none, none, none)]
        self.costs = [_CostRows(none, none, none, none, no_flags)]
        self.readings = [
            _ReadingRows(none, none, none, no_flags, none, no_flags, no_flags, no_flags, no_flags)
        ]
        self.states: dict[tuple[int, int], tuple[int, ...]] = {}
        """The state at each reading with which an account may start, by its account and time."""

    def add(self, booked: Booked) -> None:
        stretch, moves, draws, finished = booked
        calls, accounts = stretch.calls, stretch.accounts
        entered = draws[stretch.present[draws]]
        self.draws.append(_DrawRows(accounts[entered], calls.seq[entered], calls.end[entered]))
        columns = (accounts, calls.seq, calls.end, calls.words, calls.exact)
        self.costs.append(_CostRows._make(column[finished] for column in columns))
        states = calls.state.reshape(len(calls.state), -1)
        for moment in moves.moment[np.union1d(moves.objects.first, np.flatnonzero(moves.replaced))].tolist():
            key = int(accounts[moment]), int(stretch.times[moment])
            self.states.setdefault(key, tuple(states[:, moment].tolist()))
        self.readings.append(
            _ReadingRows(
                account=accounts[moves.moment],
                time=stretch.times[moves.moment],
                seq=calls.seq[stretch.calls_of(moves.moment)],
                is_exit=stretch.is_exit(moves.moment),
                words=moves.words,
                drawing=moves.drawing,
                exact=moves.exact,
                replaced=moves.replaced,
                from_seeding=moves.from_seeding,
            )
        )


def streams(log: EventLog, generator: Generator) -> list[Stream]:
    """Return the stream of each of a generator's objects, in the order of the ledger's accounts."""
    keeper, found = Bookkeeper(log, generator, seeds=set()), _Collector()
    for booked in keeper.booked_stretches():
        found.add(booked)
    objects = len(keeper.accounts)
    by_object = zip(
        _by_object(found.draws, objects),
        _by_object(found.costs, objects),
        _by_object(found.readings, objects),
        strict=True,
    )
    return [_stream(keeper, found, number, *tables) for number, tables in enumerate(by_object)]


def _by_object(parts: list[_Table], objects: int) -> list[_Table]:
    """Join the parts of a table, and cut it into a table for each object. Rows keep their order."""
    columns = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
    # NumPy sorts small integers by their digits, which is several times quicker.
    order = np.argsort(columns[0].astype(np.min_scalar_type(objects)), kind="stable")
    columns = [column[order] for column in columns]
    cuts = np.searchsorted(columns[0], np.arange(objects + 1)).tolist()
    return [
        type(parts[0])._make(column[cuts[number] : cuts[number + 1]] for column in columns)
        for number in range(objects)
    ]


def _stream(
    keeper: Bookkeeper,
    found: _Collector,
    number: int,
    draws: _DrawRows,
    costs: _CostRows,
    readings: _ReadingRows,
) -> Stream:
    tally = keeper.accounts[number]
    # A doubt, such as a counter that disagrees with the probe, means that no count can be relied on.
    is_trusted = not keeper.doubts
    counts_unseen = keeper.generator.is_counted
    readings, was_loaded = _since_last_load(draws, readings)
    counts = _counts_by_readings(draws, readings) if counts_unseen else _counts_by_costs(draws, costs)
    if not is_trusted:
        counts = _Counts._make(np.full_like(column, UNKNOWN_POSITION) for column in counts)
    seeding_was_seen = tally.seeding is not None and not was_loaded
    if tally.seeding and seeding_was_seen:
        first_state = _state_after(tally.seeding, keeper.generator)
    else:
        first_state = found.states.get((number, int(readings.time[0]))) if len(readings.time) else None
    return Stream(
        name=tally.name,
        seed=tally.seed,
        from_seeding=seeding_was_seen or bool(readings.from_seeding.any()),
        first_state=first_state,
        counts_unseen=counts_unseen,
        end=int(counts.start[-1]),
        unseen_at_end=int(counts.unseen[-1]),
        seq=draws.seq,
        start=counts.start[:-1],
        stop=counts.stop,
        unseen=counts.unseen[:-1],
        nested=~np.isin(draws.seq, costs.seq),
    )


def _state_after(seeding: GeneratorCall, generator: Generator) -> tuple[int, ...] | None:
    recorded = [seeding.values.get(name + AFTER) for name in generator.part_names]
    parts = tuple(part for part in recorded if part is not None)
    return parts if len(parts) == len(recorded) else None


class _Counts(NamedTuple):
    """`start` and `unseen` have one more element than there are draws, which stands for the last reading."""

    start: Indices
    stop: Indices
    unseen: Indices


def _before_each(values: Indices | Flags) -> Indices:
    """Return the sum of the first 0, 1, 2, ... of these values."""
    return np.append(0, np.cumsum(values))


def _since_last_load(draws: _DrawRows, readings: _ReadingRows) -> tuple[_ReadingRows, bool]:
    """Return the readings from position 0 on, and whether a load made that: one before the first draw starts afresh."""
    first_draw = entry_time(draws.seq[:1]).min(initial=np.iinfo(np.int64).max)
    loads = np.flatnonzero(readings.replaced & (readings.time <= first_draw))
    if len(loads) == 0:
        return readings, False
    later = _ReadingRows._make(column[loads[-1] :] for column in readings)
    return later._replace(replaced=later.replaced & (later.time > first_draw)), True


def _counts_by_readings(draws: _DrawRows, readings: _ReadingRows) -> _Counts:
    time, words, drawing = readings.time, readings.words, readings.drawing
    breaks = _before_each(readings.replaced | ~readings.exact)
    positions = np.where(breaks == 0, _before_each(words), UNKNOWN_POSITION)

    at_entry = np.append(np.searchsorted(time, entry_time(draws.seq), "right"), len(time))
    # Several calls may return at the same time, so a draw's exit is found by its `seq`. One that never came is unknown.
    exits = np.flatnonzero(readings.is_exit)
    seq = readings.seq[exits]
    _, returned, found = np.intersect1d(draws.seq, seq, return_indices=True)
    stop = np.full(len(draws.seq), UNKNOWN_POSITION)
    stop[returned] = positions[exits[found] + 1]

    leaked = np.diff(_before_each(np.where(drawing, 0, words))[at_entry], prepend=0)
    is_exact = np.diff(breaks[at_entry], prepend=0) == 0
    return _Counts(positions[at_entry], stop, np.where(is_exact, leaked, UNKNOWN_POSITION))


def _counts_by_costs(draws: _DrawRows, costs: _CostRows) -> _Counts:
    """Count by the `words` that the probe gives for each function, since the object's position cannot be read."""
    positions = np.where(_before_each(~costs.exact) == 0, _before_each(costs.words), UNKNOWN_POSITION)
    is_outermost = np.isin(draws.seq, costs.seq)
    earlier = np.searchsorted(costs.end, draws.seq, "right")
    start = np.where(is_outermost, positions[earlier], UNKNOWN_POSITION)
    stop = np.where(is_outermost, positions[np.minimum(earlier + 1, len(costs.seq))], UNKNOWN_POSITION)
    return _Counts(np.append(start, positions[-1]), stop, np.zeros(len(start) + 1, np.int64))
