"""`twinrun --help`, beside a Python that does nothing."""

import statistics
import sys

from figures import Figure
from timing import TWINRUN, command_seconds

ROUNDS = 15


def measure() -> list[Figure]:
    rounds = [
        (command_seconds(TWINRUN, "--help"), command_seconds(sys.executable, "-c", "pass"))
        for _ in range(ROUNDS)
    ]
    ours, floor = (1000 * statistics.median(column) for column in zip(*rounds, strict=True))
    return [Figure("twinrun --help", ours, floor, "python -c pass", "ms", 15)]
