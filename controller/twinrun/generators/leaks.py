"""Finds leaks: words that were drawn between two readings of an object while no hooked draw was open on it."""

import numpy as np

from twinrun.arrays import Groups, Indices
from twinrun.generators.calls import LAST_SEQ, GeneratorCall
from twinrun.generators.position import Moves
from twinrun.generators.spending import NOT_ONE_THREAD, Spending
from twinrun.generators.tallies import UNSEEN_SEEDING, AccountTally, Leak, checkpoint
from twinrun.generators.timeline import ENTRY, EXIT, Stretch, Timeline


class Leaks:
    """Remembers where each object was last read, so that a leak can be placed between two checkpoints."""

    def __init__(self, timeline: Timeline, accounts: list[AccountTally]) -> None:
        self._timeline = timeline
        self._accounts = accounts
        self._last_checkpoint = np.full(len(accounts), UNSEEN_SEEDING)
        self._last_seq = np.zeros(len(accounts), np.int64)
        self._last_thread = np.zeros(len(accounts), np.int64)

    def start(self, number: int, seeding: GeneratorCall) -> None:
        """Take note that an object was read at the exit of its seed function."""
        caller = self._timeline.notes.disassembled_in(seeding.thread, seeding.caller)
        site = self._timeline.site_number(seeding.function, caller)
        self._last_checkpoint[number] = checkpoint(site, EXIT)
        self._last_seq[number] = min(seeding.seq, LAST_SEQ)
        self._last_thread[number] = seeding.thread

    def find(self, stretch: Stretch, moves: Moves) -> Spending:
        """Add the leaks among these moves to their accounts, and return them."""
        calls = stretch.calls_of(moves.moment)
        here = checkpoint(stretch.calls.site[calls], np.where(stretch.is_exit(moves.moment), EXIT, ENTRY))
        seq = stretch.calls.seq[calls]
        thread = stretch.calls.thread[calls]

        leaks = np.flatnonzero(~moves.drawing & (moves.words > 0))
        previous = moves.objects.previous(here, self._last_checkpoint)
        self._place_replacements(stretch, moves, previous, here)
        previous = previous[leaks]
        previous[moves.from_seeding[leaks]] = UNSEEN_SEEDING
        previous_seq = moves.objects.previous(seq, self._last_seq)[leaks]
        previous_thread = moves.objects.previous(thread, self._last_thread)[leaks]
        in_one_thread = (previous_thread == thread[leaks]) & (previous != UNSEEN_SEEDING)
        leaked = Spending(
            moment=moves.moment[leaks],
            account=stretch.accounts[moves.moment[leaks]],
            words=moves.words[leaks],
            exact=moves.exact[leaks],
            since=np.where(in_one_thread, np.minimum(previous_seq, seq[leaks]), NOT_ONE_THREAD),
        )
        self._add_to_accounts(leaked, previous, here[leaks], seq[leaks])
        return leaked

    def _place_replacements(self, stretch: Stretch, moves: Moves, previous: Indices, here: Indices) -> None:
        """Remember between which checkpoints each object's state was first replaced."""
        replaced = np.flatnonzero(moves.replaced)
        numbers = stretch.accounts[moves.moment[replaced]]
        for first in Groups(numbers).first.tolist():
            account = self._accounts[numbers[first]]
            if account.first_replaced_between is None:
                account.first_replaced_between = int(previous[replaced[first]]), int(here[replaced[first]])

    def _add_to_accounts(self, leaked: Spending, previous: Indices, here: Indices, seq: Indices) -> None:
        """Total the leaks of each object between each pair of checkpoints."""
        checkpoints = 2 * len(self._timeline.sites) + 1
        groups = Groups((leaked.account * checkpoints + previous - UNSEEN_SEEDING) * checkpoints + here)
        for first, times, words, inexact in zip(
            groups.first.tolist(),
            groups.sizes(),
            groups.sums(leaked.words),
            groups.sums(~leaked.exact),
            strict=True,
        ):
            between = (int(previous[first]), int(here[first]))
            leak = self._accounts[leaked.account[first]].leaks.setdefault(between, Leak(int(seq[first])))
            leak.times += times
            leak.words += words
            if inexact:
                leak.exact = False
