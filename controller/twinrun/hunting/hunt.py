"""The `hunt` function, which finds a program's per-process inputs and the fewest pins that hold it still."""

import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from twinrun.captures.store import DEFAULT, Store
from twinrun.checking.check import require_twins
from twinrun.guests import registry
from twinrun.hunting.plan import Hunt
from twinrun.hunting.probe_file import PinnedProbeFile
from twinrun.hunting.result import HuntResult
from twinrun.hunting.trials import Trials
from twinrun.probe.load import load_probe
from twinrun.progress import Progress, quiet
from twinrun.running.scheduler import Scheduler
from twinrun.running.scratch import ScratchStore
from twinrun.verdicts.findings import keep


def hunt(
    probe: Path | str,
    *,
    write: Path | str | None = None,
    force: bool = False,
    runs: int | None = None,
    variables: Mapping[str, str] | None = None,
    guest: str = "local",
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> HuntResult:
    """Find what must be pinned for a probe's runs to agree, and write a probe that pins it.

    `runs` is how many must agree before an input is held to be idle: by default 5 to 16, by their cost.
    The pinned probe goes to `write`, or else into the store. An existing file is replaced only with `force`.
    """
    require_twins(runs)
    began = time.monotonic()
    loaded, store = load_probe(probe, variables), Store(captures)
    file = PinnedProbeFile(loaded, write, store, force=force)
    with (
        Scheduler([registry.find(guest)], f"a hunt of {loaded.path.name}") as scheduler,
        closing(ScratchStore("hunt", store)) as scratch,
    ):
        trials = Trials(loaded, scheduler, scratch, progress)
        result = Hunt(trials, store, file, runs).settle()
    result = replace(result, runs=trials.runs, seconds=round(time.monotonic() - began, 1))
    return keep(result, store, "hunt", loaded, runs=runs, guest=guest)
