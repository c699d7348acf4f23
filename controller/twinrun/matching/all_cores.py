"""Runs the engine on many samples, one on each core."""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

from twinrun.captures.capture import refuse_inside_capture
from twinrun.errors import UsageError
from twinrun.matching.engine import Engine, EngineRun
from twinrun.matching.samples import OriginalSample
from twinrun.progress import Progress
from twinrun.runner import disk
from twinrun.wording import count

ReadingT = TypeVar("ReadingT")
_WATCH_SECONDS = 0.1
_HANGS = 3
"""An engine that hangs in this many runs, and has ended in none, is not given the remaining samples."""


def usable_cores() -> int:
    """Return how many cores this process may run on."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_on_all(
    engine: Engine,
    samples: Sequence[OriginalSample],
    read: Callable[[OriginalSample, EngineRun], ReadingT],
    *,
    cores: int,
    keep: Path | None,
    progress: Progress,
) -> list[ReadingT]:
    """Run the engine on each sample, and return what `read` makes of each run while its files exist.

    The list is shorter than `samples` only if the engine kept hanging. With `keep`, the runs' folders stay there.
    """
    scratch = _scratch_folder(keep)
    timed_out: list[bool] = []

    def run_one(number: int, sample: OriginalSample) -> list[ReadingT]:
        if len(timed_out) >= _HANGS and all(timed_out):
            return []
        folder = scratch / str(number)
        folder.mkdir()
        run = engine.run(sample, folder)
        timed_out.append(run.timed_out)
        reading = read(sample, run)
        if not keep:
            disk.remove_tree(folder)
        return [reading]

    running = f"the engine, on {count(len(samples), 'sample')}"
    progress(running)
    pool = ThreadPoolExecutor(cores)
    try:
        futures = [pool.submit(run_one, number, sample) for number, sample in enumerate(samples, 1)]
        readings = []
        for done, future in enumerate(futures):
            progress(f"{running}: {done:,} done")
            engine.processes.watch()
            while not wait([future], _WATCH_SECONDS).done:
                engine.processes.watch()
            readings += future.result()
        return readings
    except BaseException:
        engine.processes.close()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        if not keep:
            disk.remove_tree(scratch)


def _scratch_folder(keep: Path | None) -> Path:
    """Make a new folder for the runs, so that nothing which is already in `keep` is touched."""
    if keep is None:
        return Path(tempfile.mkdtemp(prefix="twinrun-match-"))
    refuse_inside_capture(keep)
    try:
        keep.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="match-", dir=keep)).absolute()
    except OSError as error:
        raise UsageError(
            f"Cannot write in {keep}: {error.strerror}.", "Give --keep-in a folder of yours."
        ) from None
