"""Makes one round out of the runs that a check foresees: which go now, on which guest, and in which second."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from twinrun.checking.slot import Slot
from twinrun.verdicts.evidence import QUICK_SECONDS, Evidence, Run, agree, apart


def first_share(foreseen: Sequence[Slot], size: int, lot: Random) -> list[Slot]:
    """Draw that many of the runs by lot, so that each arm has about its share in this round and in the later ones."""
    totals = Counter((slot.role, slot.arm) for slot in foreseen)
    seen: Counter[tuple[str, str]] = Counter()

    def place_in_line(slot: Slot) -> float:
        kind = (slot.role, slot.arm)
        seen[kind] += 1
        return (seen[kind] - lot.random()) / totals[kind]

    return sorted(foreseen, key=place_in_line)[:size]


def on_guests(evidence: Evidence, slots: Sequence[Slot], guests: Sequence[str], lot: Random) -> list[Slot]:
    """Give each run a guest of its own. The runs that are to carry the verdict choose first."""
    steady = agree(evidence.of("bare", "log"))

    def turn(slot: Slot) -> tuple[bool, bool]:
        if not evidence.runs:
            return False, False
        return slot.role != "main", (slot.arm == "pin") == steady

    free, placed = list(guests), []
    for slot in sorted(lot.sample(slots, len(slots)), key=turn):
        guest = least_tried(evidence, slot, free)
        free.remove(guest)
        placed.append(replace(slot, guest=guest))
    # A check's first run is a logged one, if it has that arm.
    return sorted(placed, key=lambda slot: (slot.role != "main", evidence.arms.index(slot.arm)))


def least_tried(evidence: Evidence, slot: Slot, guests: Sequence[str]) -> str:
    """Return the guest that has had least part in the agreement that this run would join."""
    in_group = {run.guest for run in _group_of(evidence, slot)}
    in_arm = Counter(run.guest for run in evidence.of(slot.arm, role=slot.role))
    in_all = Counter(run.guest for run in evidence.runs)
    return min(guests, key=lambda guest: (guest in in_group, in_arm[guest], in_all[guest]))


def in_own_seconds(evidence: Evidence, slots: Sequence[Slot], *, space_bare_runs: bool) -> list[Slot]:
    """Have runs that must agree start a second after each other, as they would on one guest.

    The last run of an arm also waits until its earlier twins have ended, if none has done so yet. With
    `space_bare_runs`, the last bare run always does.
    """
    is_slow = any(run.ended - run.started >= QUICK_SECONDS for run in evidence.runs)
    seconds = max(evidence.standard.agreeing - 1, 2)
    together = Counter(map(_kind_of_agreement, slots))
    started: Counter[tuple[str, bool]] = Counter()
    last_of_arm = {(slot.role, slot.arm): number for number, slot in enumerate(slots)}
    timed = []
    for number, slot in enumerate(slots):
        twins = evidence.of(slot.arm, role=slot.role)
        if (slot.role, slot.arm) == ("main", "pin"):
            twins = _group_of(evidence, slot)
        delay, waits = None, False
        if agree(twins):
            kind = _kind_of_agreement(slot)
            if is_slow and together[kind] > 1:
                delay = started[kind] % seconds
            started[kind] += 1
            is_last = number == last_of_arm[slot.role, slot.arm]
            waits = is_last and (not apart(twins) or (space_bare_runs and slot.arm == "bare"))
        timed.append(replace(slot, delay=delay, later_than=tuple(twins) if waits else ()))
    return timed


def _kind_of_agreement(slot: Slot) -> tuple[str, bool]:
    """Return a value that is equal for runs which have to agree: the control's, the pinned or the unpinned ones."""
    return slot.role, (slot.role, slot.arm) == ("main", "pin")


def _group_of(evidence: Evidence, slot: Slot) -> list[Run]:
    """Return the runs that this one has to agree with, for them to carry a verdict together."""
    if slot.role == "control":
        return evidence.of(*evidence.arms, role="control")
    if slot.arm == "pin":
        # Until there is a pinned run, the first logged one is the one that it may replay.
        return evidence.pinned_group() or evidence.of("log")[:1]
    return evidence.of("bare", "log")
