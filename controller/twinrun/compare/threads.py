"""Pairs the threads of two runs by what they did, since their numbers depend on timing.

Each call is reduced to one word, its *code*, which depends on its hook and on all its compared fields. Threads whose
codes have the same digest are equal, and only the others are compared call by call.
"""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product, zip_longest
from typing import Any, NamedTuple

import numpy as np

from twinrun.arrays import Indices, Rows, Streaks
from twinrun.captures.log import CHUNK, EventLog
from twinrun.captures.merged_calls import windows
from twinrun.compare.sides import NO_THREAD, Batch, Side
from twinrun.formats.words import mixed

MAX_PAIRS = 16
"""The most pairs of differing threads to look into. Each costs another reading of both runs."""
_HEAD = 64
"""By how many of their first calls threads are judged to be alike."""
_CALLS_A_MILESTONE = 1 << 14
_HOOK_BITS = 10
"""How many of a code's lowest bits hold the number of its hook."""


class _Milestone(NamedTuple):
    digest: bytes
    """The digest of the thread's codes so far."""
    next_seq: int


@dataclass
class ThreadSurvey:
    """What one thread did, in short."""

    digest: Any = field(default_factory=hashlib.sha256)
    """The running hash of its calls' codes."""
    head: list[int] = field(default_factory=list)
    """The codes of its first calls."""
    gaps: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For each hook and field, how many calls lack the value."""
    calls: int = 0
    process: str = ""
    milestones: list[_Milestone] = field(default_factory=list)
    """One for every so many calls, so that a comparison can skip the stretch in which two threads agree."""

    def add(self, codes: Rows, positions: Indices, seqs: Rows) -> None:
        """Take in the thread's next calls. `positions` says where in `seqs` each call has its `seq`."""
        self.head += codes[: _HEAD - len(self.head)].tolist()
        done = 0
        to_next_milestone = _CALLS_A_MILESTONE - self.calls % _CALLS_A_MILESTONE
        for stop in range(to_next_milestone, len(codes) + 1, _CALLS_A_MILESTONE):
            self.digest.update(codes[done:stop])
            self.milestones.append(_Milestone(self.digest.digest(), int(seqs[positions[stop - 1]]) + 1))
            done = stop
        self.digest.update(codes[done:])
        self.calls += len(codes)


Surveys = dict[int, ThreadSurvey]
"""The survey of each of a run's threads, by its number."""


def end_of_agreement(a: ThreadSurvey | None, b: ThreadSurvey | None) -> tuple[int, int]:
    """Return a `seq` in each run, before which the two threads are equal and every value is whole."""
    starts = 0, 0
    if a and b and not a.gaps:
        for ours, theirs in zip(a.milestones, b.milestones, strict=False):
            if ours.digest == theirs.digest:
                starts = ours.next_seq, theirs.next_seq
    return starts


def survey(log: EventLog, fields: dict[str, list[str]]) -> Surveys:
    """Survey a run's threads, going by these fields of these hooks."""
    return _survey(log, tuple((hook, tuple(names)) for hook, names in fields.items()))


@lru_cache(4)  # A check compares one log with each of its twins.
def _survey(log: EventLog, hooks: tuple[tuple[str, tuple[str, ...]], ...]) -> Surveys:
    return survey_side(Side(log), hooks)


def survey_side(side: Side, hooks: tuple[tuple[str, tuple[str, ...]], ...]) -> Surveys:
    """Survey a run's threads as `side` reads them. Each hook comes with the fields to go by."""
    log = side.log
    surveys: Surveys = defaultdict(ThreadSurvey)
    for window in windows([log.hooks[hook] for hook, _ in hooks], CHUNK):
        batches = {number: Batch.of(calls) for number, calls in window.parts}
        codes = window.merged(
            [_codes(side, number, *hooks[number], batch, surveys) for number, batch in batches.items()]
        )
        threads = window.merged([batch.threads for batch in batches.values()])
        seqs = window.merged([batch.seqs for batch in batches.values()])
        order = _sorting(threads)
        codes, by_thread = codes[order], Streaks(threads[order])
        for thread, first, last in zip(
            by_thread.keys.tolist(), by_thread.first.tolist(), by_thread.last.tolist(), strict=True
        ):
            surveys[thread].add(codes[first : last + 1], order[first : last + 1], seqs)
    for number, thread_survey in surveys.items():
        thread_survey.process = log.notes.process_of(number)
    return dict(sorted(surveys.items()))


def _sorting(threads: Rows) -> Indices:
    """Return the indices that sort calls by thread, and keep each thread's calls in their order."""
    if threads.max() < 1 << 16:
        # NumPy sorts 16-bit keys by radix, several times faster than wider ones.
        return np.argsort(threads.astype(np.uint16), kind="stable")
    return np.argsort(threads, kind="stable")


def _codes(
    side: Side, hook_number: int, hook: str, names: tuple[str, ...], batch: Batch, surveys: Surveys
) -> Rows:
    """Return the code of each call in a batch, and count the calls that lack a value in their threads' surveys."""
    codes = np.zeros(len(batch), np.uint64)
    for name in names:
        column = side.column(hook, name, batch)
        codes = mixed(codes + column.values)
        if column.status is not None:
            codes += mixed(column.status)
            for thread, calls in Counter(batch.threads[column.status != 0].tolist()).items():
                surveys[thread].gaps[hook, name] += calls
    return mixed(codes) >> np.uint64(_HOOK_BITS) << np.uint64(_HOOK_BITS) | np.uint64(hook_number)


@dataclass(frozen=True)
class Pairing:
    """Which thread of b is the partner of each thread of a."""

    equal: dict[int, int]
    """The threads of a that have an equal in b, each with that one."""
    differing: list[tuple[int, int]]
    """The other pairs, the most alike first. A thread with no partner is paired with `NO_THREAD`."""
    beyond: int
    """How many more pairs differ, past `MAX_PAIRS`."""


def pair_threads(ours: Surveys, theirs: Surveys) -> Pairing:
    """Pair each thread with an equal one if there is any, and the rest by likeness."""
    unclaimed: dict[bytes, list[int]] = defaultdict(list)
    for number, thread in reversed(theirs.items()):
        unclaimed[thread.digest.digest()].append(number)
    equal, our_rest = {}, []
    for number, thread in ours.items():
        if twins := unclaimed[thread.digest.digest()]:
            equal[number] = twins.pop()
        else:
            our_rest.append(number)
    their_rest = sorted(number for twins in unclaimed.values() for number in twins)
    differing = _pair_by_likeness(
        {number: ours[number] for number in our_rest[:MAX_PAIRS]},
        {number: theirs[number] for number in their_rest[: 4 * MAX_PAIRS]},
    )[:MAX_PAIRS]
    return Pairing(equal, differing, max(len(our_rest), len(their_rest)) - len(differing))


def _pair_by_likeness(ours: Surveys, theirs: Surveys) -> list[tuple[int, int]]:
    """Pair the two threads that are most alike, then the next two, and at last any that are left with `NO_THREAD`."""
    our_rest, their_rest = list(ours), list(theirs)
    pairs = []
    for a, b in sorted(product(ours, theirs), key=lambda pair: _unlikeness(ours[pair[0]], theirs[pair[1]])):
        if a in our_rest and b in their_rest:
            pairs.append((a, b))
            our_rest.remove(a)
            their_rest.remove(b)
    return [*pairs, *zip_longest(our_rest, their_rest, fillvalue=NO_THREAD)]


def _unlikeness(a: ThreadSurvey, b: ThreadSurvey) -> tuple[bool, int, int]:
    """Return a key that sorts threads of one process first, then those with most equal calls, then most equal hooks."""
    heads = list(zip(a.head, b.head, strict=False))
    equal_calls = sum(ours == theirs for ours, theirs in heads)
    equal_hooks = sum((ours ^ theirs) % (1 << _HOOK_BITS) == 0 for ours, theirs in heads)
    return a.process != b.process, -equal_calls, -equal_hooks
