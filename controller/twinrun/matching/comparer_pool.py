"""Moves the comparisons of a match into processes of their own, once they prove slow.

Python's threads share one core for their own work, and a process takes about a second to start. So the threads that
run the engine compare its runs themselves, until the comparisons that are left would take longer than that.
"""

import signal
import threading
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from twinrun.matching.comparing import SampleComparer, SampleComparison
from twinrun.matching.engine import Engine, EngineRun
from twinrun.matching.samples import OriginalSample
from twinrun.matching.stored import ProbeRuns
from twinrun.matching.told import Telling
from twinrun.probe.load import Probe, load_probe

if TYPE_CHECKING:
    from loky import ProcessPoolExecutor

WORTH_PROCESSES_SECONDS = 4.0
"""Processes are started if the remaining comparisons would keep one core busy for longer than this."""

_comparers: list[SampleComparer] = []
"""In a process of the pool, its one comparer."""


class ComparerPool:
    """Compares the engine's runs on some samples. Several threads may use it at once."""

    def __init__(self, probe: Probe, comparer: SampleComparer, *, samples: int, cores: int) -> None:
        self._probe, self._comparer, self._cores = probe, comparer, min(cores, samples)
        self._left = samples
        self._seconds: list[float] = []
        self._lock = threading.Lock()
        self._processes: ProcessPoolExecutor | None = None

    def compare(
        self, sample: OriginalSample, run: EngineRun, *, kept: bool, required: Collection[str]
    ) -> SampleComparison:
        if self._processes:
            found: SampleComparison = self._processes.submit(_compare, sample, run, kept, required).result()
            return found
        start = time.thread_time()
        found = self._comparer.compare(sample, run, kept=kept, required=required)
        with self._lock:
            self._left -= 1
            self._seconds.append(time.thread_time() - start)
            if not self._processes and self._is_worth_processes():
                self._processes = self._start_processes()
        return found

    def _is_worth_processes(self) -> bool:
        # The first comparisons also import modules, so the quickest one is the measure.
        if self._cores == 1 or len(self._seconds) <= self._cores:
            return False
        return min(self._seconds) * self._left > WORTH_PROCESSES_SECONDS

    def _start_processes(self) -> "ProcessPoolExecutor":
        # Unlike those of the standard library, these processes neither fork our threads nor run the user's script again.
        from loky import ProcessPoolExecutor

        return ProcessPoolExecutor(
            self._cores, initializer=_make_comparer, initargs=(self._probe.path, self._probe.variables)
        )

    def close(self) -> None:
        if self._processes:
            self._processes.shutdown(kill_workers=True)


def _make_comparer(path: Path, variables: Mapping[str, str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The match hears Ctrl-C, and closes the pool.
    probe = load_probe(path, variables)
    spec = probe.spec.engine
    assert spec
    _comparers.append(SampleComparer(probe, Engine(ProbeRuns(probe), spec, Telling(probe, spec))))


def _compare(
    sample: OriginalSample, run: EngineRun, kept: bool, required: Collection[str]
) -> SampleComparison:
    return _comparers[0].compare(sample, run, kept=kept, required=required)
