"""Fresh processes in a row, watching for leaks: `uv run scripts/benchmarks/soak.py [RUNS]`."""

import sys
from pathlib import Path

import psutil
from timing import own_home

from twinrun.captures.faults import faults
from twinrun.captures.store import Store
from twinrun.guests.registry import LOCAL
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.running.order import Order
from twinrun.running.scheduler import Scheduler

WARM = 50
PROBE = Path(__file__).parents[2] / "configs" / "perl-rand.yaml"


def _held() -> dict[str, int]:
    """Return what the controller and the runner hold together."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {
        "processes": len(processes),
        "descriptors": sum(process.num_fds() for process in processes),
        "threads": sum(process.num_threads() for process in processes),
        "MB": sum(process.memory_info().rss for process in processes) >> 20,
    }


def main(runs: int) -> int:
    plan, unsound = make_plan(load_probe(PROBE)), 0
    with own_home() as folder, Scheduler([LOCAL], "a soak") as scheduler:
        for number in range(1, runs + 1):
            for fault in faults(scheduler.take(Order(plan, "log", Store(Path(folder, "captures"))))):
                unsound += 1
                print(f"run {number}: {fault}")
            if number in (WARM, runs // 2, runs):
                print(f"after {number} runs: {_held()}", flush=True)
    return 1 if unsound else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
