"""Pairs the threads of two captures by what they did, since their numbers depend on timing."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from twinrun.captures.log import CHUNK, EventLog, Indices, Rows
from twinrun.captures.merged_calls import windows
from twinrun.compare.sides import NO_THREAD, Batch, Side
from twinrun.formats.words import mixed

MAX_PAIRS = 16
"""Each pair of threads that differ costs another reading of both captures."""
_HEAD = 64
_STAGE = 1 << 14
_HOOK_BITS = 10


@dataclass
class Thread:
    digest: Any = field(default_factory=hashlib.sha256)
    head: list[int] = field(default_factory=list)
    """The codes of its first calls. Their lowest bits are the hook."""
    gaps: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For each hook and field, the calls that lack the value."""
    calls: int = 0
    process: str = ""
    milestones: list[tuple[bytes, int]] = field(default_factory=list)
    """After each `_STAGE` calls: the digest so far, and the `seq` that follows."""

    def add(self, codes: Rows, places: Indices, seqs: Rows) -> None:
        """`seqs[places]` is each call's `seq`."""
        self.head += codes[: _HEAD - len(self.head)].tolist()
        done = 0
        for stop in range(_STAGE - self.calls % _STAGE, len(codes) + 1, _STAGE):
            self.digest.update(codes[done:stop])
            self.milestones.append((self.digest.digest(), int(seqs[places[stop - 1]]) + 1))
            done = stop
        self.digest.update(codes[done:])
        self.calls += len(codes)


def end_of_agreement(a: Thread | None, b: Thread | None) -> tuple[int, int]:
    """A `seq` in each, before which the two are equal and every value is whole."""
    starts = 0, 0
    if a and b and not a.gaps:
        for (ours, x), (theirs, y) in zip(a.milestones, b.milestones, strict=False):
            starts = (x, y) if ours == theirs else starts
    return starts


def _codes(
    side: Side, number: int, hook: str, names: tuple[str, ...], batch: Batch, threads: dict[int, Thread]
) -> Rows:
    codes = np.zeros(len(batch), np.uint64)
    for name in names:
        column = side.column(hook, name, batch)
        codes = mixed(codes + column.values)
        if column.status is not None:
            codes += mixed(column.status)
            for thread, calls in Counter(batch.threads[column.status != 0].tolist()).items():
                threads[thread].gaps[hook, name] += calls
    return mixed(codes) >> np.uint64(_HOOK_BITS) << np.uint64(_HOOK_BITS) | np.uint64(number)


def survey(log: EventLog, fields: dict[str, list[str]]) -> dict[int, Thread]:
    """Each thread by its number."""
    return _survey(log, tuple((hook, tuple(names)) for hook, names in fields.items()))


@lru_cache(4)  # A check compares one log with each of its twins.
def _survey(log: EventLog, hooks: tuple[tuple[str, tuple[str, ...]], ...]) -> dict[int, Thread]:
    side = Side(log)
    threads: dict[int, Thread] = defaultdict(Thread)
    for window in windows([log.hooks[hook] for hook, _ in hooks], CHUNK):
        batches = [(number, Batch.of(calls)) for number, calls in window.parts]
        codes = window.merged([_codes(side, at, *hooks[at], batch, threads) for at, batch in batches])
        owners = window.merged([batch.threads for _, batch in batches])
        seqs = window.merged([batch.seqs for _, batch in batches])
        # NumPy sorts 16-bit keys by radix, several times faster than wider ones.
        order = np.argsort(
            owners.astype(np.uint16) if owners.max() >> np.uint64(16) == 0 else owners, kind="stable"
        )
        owners, codes = owners[order], codes[order]
        edges = [0, *(np.flatnonzero(owners[1:] != owners[:-1]) + 1).tolist(), len(owners)]
        for start, stop in pairwise(edges):
            threads[int(owners[start])].add(codes[start:stop], order[start:stop], seqs)
    for number, thread in threads.items():
        thread.process = log.notes.process_of(number)
    return dict(sorted(threads.items()))


@dataclass(frozen=True)
class Pairing:
    equal: dict[int, int]
    """The threads of a that have an equal in b, each with that one."""
    differing: list[tuple[int, int]]
    """The most alike first. A thread with no partner is paired with `NO_THREAD`."""
    beyond: int
    """Pairs that differ too, past `MAX_PAIRS`."""


def pair_threads(ours: dict[int, Thread], theirs: dict[int, Thread]) -> Pairing:
    waiting: dict[bytes, list[int]] = defaultdict(list)
    for number, thread in reversed(theirs.items()):
        waiting[thread.digest.digest()].append(number)
    equal, left = {}, []
    for number, thread in ours.items():
        if twins := waiting[thread.digest.digest()]:
            equal[number] = twins.pop()
        else:
            left.append(number)
    right = sorted(number for twins in waiting.values() for number in twins)
    total = max(len(left), len(right))

    def unlikeness(pair: tuple[int, int]) -> tuple[bool, int, int]:
        heads = list(zip(ours[pair[0]].head, theirs[pair[1]].head, strict=False))
        equal_calls = sum(x == y for x, y in heads)
        equal_hooks = sum((x ^ y) % (1 << _HOOK_BITS) == 0 for x, y in heads)
        return ours[pair[0]].process != theirs[pair[1]].process, -equal_calls, -equal_hooks

    left, right = left[:MAX_PAIRS], right[: 4 * MAX_PAIRS]
    pairs = []
    for x, y in sorted(((x, y) for x in left for y in right), key=unlikeness):
        if x in left and y in right:
            pairs.append((x, y))
            left.remove(x)
            right.remove(y)
    pairs = [*pairs, *zip_longest(left, right, fillvalue=NO_THREAD)][:MAX_PAIRS]
    return Pairing(equal, pairs, total - len(pairs))
