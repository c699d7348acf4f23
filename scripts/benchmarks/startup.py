"""`twinrun --help`, beside a Python that does nothing."""

import subprocess
import sys
import time
from pathlib import Path

from figures import Figure

ROUNDS = 15


def _milliseconds(*command: object) -> float:
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - began)


def measure() -> list[Figure]:
    twinrun = Path(sys.executable).with_name("twinrun")
    rounds = [
        (_milliseconds(twinrun, "--help"), _milliseconds(sys.executable, "-c", "pass")) for _ in range(ROUNDS)
    ]
    ours, floor = (sorted(column)[ROUNDS // 2] for column in zip(*rounds, strict=True))
    return [Figure("twinrun --help", ours, floor, "python -c pass", "ms", 15)]
