"""Tells the user what a slow command is about to do, and how long that will take."""

import contextlib
from itertools import islice
from math import ceil

from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.store import Store
from twinrun.errors import UsageError
from twinrun.probe.plan import Plan
from twinrun.progress import Notice, Progress
from twinrun.wording import count

SLOW_SECONDS = 10.0
"""A command that is expected to take less than this says nothing of its plan."""
_LOOKED_AT = 20


def usual_seconds(plan: Plan, store: Store) -> float | None:
    """Return how long a recent run of this probe took, or None if the store's newest captures have none."""
    for folder in islice(reversed(store.folders()), _LOOKED_AT):
        with contextlib.suppress(UsageError):
            capture = open_capture(folder)
            request = capture.request
            if (request.probe.name, request.role) == (plan.probe.path.name, plan.role):
                return capture.run.seconds
    return None


def announce(progress: Progress, what: str, *, rounds: int, guests: int, seconds_each: float) -> bool:
    """Print the plan if it is slow, and return whether it was. A round is one run on each guest."""
    seconds = rounds * seconds_each
    if seconds < SLOW_SECONDS:
        return False
    where = f", in {count(rounds, 'round')} on {guests} guests" if guests > 1 else ""
    progress(
        Notice(
            f"Plan: {what}{where}. At {_duration(seconds_each)} a run, that is about {_duration(seconds)}."
        )
    )
    return True


def announce_batch(progress: Progress, first: Capture, runs: int, guests: int) -> None:
    """Print the plan for the rest of a batch of that many runs, going by the first that has finished."""
    what = count(runs - 1, "more run")
    announce(progress, what, rounds=ceil((runs - 1) / guests), guests=guests, seconds_each=first.run.seconds)


def _duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.2g} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
