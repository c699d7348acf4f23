"""Finds where two lanes that have parted come back into step.

Two paths can meet in many places, since loops pass the same words again. The best meeting skips little that is new
and is followed by much agreement. Both are counted in distinct words, so that a thousand idle turns of a loop weigh no
more than one.
"""

from typing import NamedTuple

import numpy as np

from twinrun.tracing.lanes import Lane
from twinrun.tracing.words import KIND, MARK, PATH, RESULT

FURTHEST = 1 << 24
"""How many words a lane may go its own way and still be brought back into step."""
_FIRST_LOOK, _GROWTH, _LARGEST_LOOK = 64, 16, 1 << 20
_ENOUGH_LOOKED = 1 << 14
"""Beyond so many words, the search goes on only if it has found no meeting, or a lane may be idling."""
_AGREEMENT_COUNTED = 512
_TRIED = 6
_SHORT_WAY, _SMALL_LOOP = 4, 256


class Meeting(NamedTuple):
    """How many words each lane skips."""

    mine: int
    theirs: int


class _Lookout:
    """Looks ever further along one lane, and never past a mark: ticks and regions pair up in their order."""

    def __init__(self, lane: Lane, start: int) -> None:
        self._lane, self._start = lane, start
        self.looked = 0
        self.has_seen_all = False
        self.firsts: dict[int, int] = {}
        """How far on each distinct word first comes, in that order."""

    def look_further(self) -> None:
        if self.has_seen_all:
            return
        size = min(max(self.looked * (_GROWTH - 1), _FIRST_LOOK), _LARGEST_LOOK)
        at = self._start + self.looked
        words = self._lane.words(at, at + size) & PATH
        marks = np.flatnonzero(words >= MARK)
        self.has_seen_all = len(marks) > 0 or len(words) < size or self.looked + size >= FURTHEST
        if len(marks):
            words = words[: marks[0] + 1]
        distinct, places = np.unique(words, return_index=True)
        for place, word in sorted(zip(places.tolist(), distinct.tolist(), strict=True)):
            self.firsts.setdefault(word, self.looked + place)
        self.looked += len(words)

    def may_be_idling(self, other: "_Lookout") -> bool:
        """Return whether this lane has so far only gone round a small loop, short of where the other one is."""
        is_short_of_other = next(iter(other.firsts), None) not in self.firsts
        return is_short_of_other and not self.has_seen_all and len(self.firsts) <= _SMALL_LOOP


def rejoin(mine: Lane, my_start: int, theirs: Lane, their_start: int) -> Meeting | None:
    """Return where two lanes meet again after the positions at which they first differ, or None if they do not."""
    me, them = _Lookout(mine, my_start), _Lookout(theirs, their_start)
    while True:
        me.look_further()
        them.look_further()
        best, best_score, is_clear = None, 0, False
        for skipped, meeting in _meetings(me.firsts, them.firsts):
            agreed = _agreement(mine, my_start + meeting.mine, theirs, their_start + meeting.theirs)
            if agreed and (best is None or agreed - skipped > best_score):
                best, best_score = meeting, agreed - skipped
                is_clear = agreed > 2 * skipped or (skipped <= _SHORT_WAY and agreed >= skipped)
        has_looked_far = max(me.looked, them.looked) >= _ENOUGH_LOOKED
        if me.may_be_idling(them) or them.may_be_idling(me):
            has_looked_far = False
        if is_clear or (best and has_looked_far) or (me.has_seen_all and them.has_seen_all):
            return best


def _meetings(mine: dict[int, int], theirs: dict[int, int]) -> list[tuple[int, Meeting]]:
    """Return the few meetings that are worth trying, each with the number of distinct words that it skips."""
    their_ranks = {word: rank for rank, word in enumerate(theirs)}
    common = [
        (rank + their_ranks[word], Meeting(place, theirs[word]))
        for rank, (word, place) in enumerate(mine.items())
        if word in theirs
    ]
    by_shift: dict[int, tuple[int, Meeting]] = {}
    for skipped, meeting in sorted(common):
        # A meeting with the same shift as an earlier one is most likely just further along the same agreement.
        by_shift.setdefault(meeting.mine - meeting.theirs, (skipped, meeting))
    tried = list(by_shift.values())[:_TRIED]
    # Where one lane simply waits for the other, and the last common word, which may be a mark, are tried in any case.
    return tried + [each for each in common if (0 in each[1] or each is common[-1]) and each not in tried]


def _agreement(mine: Lane, my_start: int, theirs: Lane, their_start: int) -> int:
    """Return how many distinct words two lanes go through together from here."""
    my_words = mine.words(my_start, my_start + _AGREEMENT_COUNTED) & PATH
    their_words = theirs.words(their_start, their_start + _AGREEMENT_COUNTED) & PATH
    length = min(len(my_words), len(their_words))
    unequal = np.flatnonzero(my_words[:length] != their_words[:length])
    if len(unequal):
        length = unequal[0]
        if my_words[length] & KIND == their_words[length] & KIND == RESULT and my_words[0] < MARK:
            return 0  # They were only in the same function, and now return to different callers.
    return len(set(my_words[:length].tolist()))
