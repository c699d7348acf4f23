"""Imagines runs that have not been taken, so that a check can tell which ones it is likely to need.

An imagined run only ever chooses what is asked for. No verdict rests on one.
"""

from dataclasses import replace

from twinrun.checking.slot import Prerequisites, Slot
from twinrun.verdicts.evidence import Evidence, Run, agree

_UNKNOWN_COST = 60.0
"""Until a run has shown otherwise, a program is taken to be slow, and so gets no more runs than it needs."""


def with_imagined(evidence: Evidence, slot: Slot, guest: str, prerequisites: Prerequisites) -> Evidence:
    """Return the evidence with one more run, which has the likeliest result and a second of its own."""
    name = f"imagined {len(evidence.runs)}"
    started = max((run.ended for run in evidence.runs), default=0.0) + 2
    same_workload = evidence.of(*evidence.arms, role=slot.role)
    pinned, logged = evidence.of("pin"), evidence.of("log")
    replays = None
    if (slot.role, slot.arm) == ("main", "pin"):
        if pinned:
            replays = pinned[0].replays
        elif prerequisites.pins_replay and logged:
            replays = logged[0].name
    run = Run(
        name,
        slot.arm,
        _likeliest_result(evidence, slot, prerequisites) or name,
        started,
        started,
        slot.role,
        files=same_workload[0].files if same_workload else (),
        replays=replays,
        cost=min((run.cost for run in evidence.runs), default=_UNKNOWN_COST),
        guest=guest,
    )
    return replace(evidence, runs=(*evidence.runs, run))


def _likeliest_result(evidence: Evidence, slot: Slot, prerequisites: Prerequisites) -> str | None:
    """Return the result that a run will probably have, or None if that will be a new one.

    What has agreed is expected to go on agreeing. Pins are expected to work, and a control to be steady.
    """
    twins = evidence.of(slot.arm, role=slot.role)
    unpinned = evidence.of("bare", "log", role=slot.role)
    if not agree(twins):
        return None
    if slot.role == "main" and slot.arm != "pin":
        agreeing = twins if len(twins) > 1 else unpinned
        return agreeing[0].result if len(agreeing) > 1 and agree(agreeing) else None
    if twins:
        return twins[0].result
    if slot.role == "control":
        others = evidence.of(*evidence.arms, role="control")
        return others[0].result if others else None
    if prerequisites.pins_replay and evidence.of("log"):
        return evidence.of("log")[0].result
    return unpinned[0].result if len(unpinned) > 1 and agree(unpinned) else None
