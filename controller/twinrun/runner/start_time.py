"""Works out how long a job waits, so that its run does not share a second with its twins."""

from math import floor

from twinrun.runner.job import CYCLE_SECONDS, Job

CLOCK_LAG = 0.02
"""How far the coarse clock that programs read may trail the one that the runner reads."""
_LONGEST_DELAY = 2.0
"""How long `not_before` may put a job off. It may come from another guest's clock, or this one may have been set back."""


def seconds_until_start(job: Job, now: float) -> float:
    """Return how long after `now`, by this machine's clock, the job may start."""
    start = min(max(job["not_before"], now), now + _LONGEST_DELAY)
    if "second" in job:
        second = floor(start) + (job["second"] - floor(start)) % CYCLE_SECONDS
        start = max(start, second + 2 * CLOCK_LAG)
    return start - now
