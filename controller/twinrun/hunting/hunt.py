"""The `hunt` function, which finds a program's per-process inputs and the fewest pins that hold it still."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from twinrun.captures.store import DEFAULT, Store
from twinrun.checking.check import plans_of, require_twins
from twinrun.hunting.plan import Hunt
from twinrun.hunting.probe_file import PinnedProbeFile
from twinrun.hunting.result import HuntResult
from twinrun.hunting.trial_runs import TrialRuns
from twinrun.hunting.trials import Trials
from twinrun.probe.load import load_probe
from twinrun.progress import Progress, quiet
from twinrun.running.guest_choice import GuestChoice
from twinrun.running.journal import Journal, identity_of, resuming
from twinrun.running.scratch import ScratchStore
from twinrun.verdicts.findings import keep


def hunt(
    probe: Path | str,
    *,
    write: Path | str | None = None,
    force: bool = False,
    runs: int | None = None,
    variables: Mapping[str, str] | None = None,
    guest: str | Sequence[str] = "local",
    jobs: int = 1,
    cluster: str | None = None,
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> HuntResult:
    """Find what must be pinned for a probe's runs to agree, and write a probe that pins it.

    `runs` is how many must agree before an input is held to be idle: by default 5 to 16, by their cost.
    The pinned probe goes to `write`, or else into the store. An existing file is replaced only with `force`.
    After an interruption, the same call resumes with the runs that it had.
    """
    require_twins(runs)
    began = time.monotonic()
    loaded, store = load_probe(probe, variables), Store(captures)
    file = PinnedProbeFile(loaded, write, store, force=force)
    choice, plans = GuestChoice(guest, jobs, cluster), plans_of(loaded).values()
    with choice.scheduler(f"a hunt of {loaded.path.name}", plans, store, progress) as scheduler:

        def settle(journal: Journal) -> HuntResult:
            trial_runs = TrialRuns(scheduler, journal, ScratchStore(journal.scratch, store), progress)
            trials = Trials(loaded, trial_runs)
            result = Hunt(trials, store, file, runs).settle()
            notes = (*result.notes, *trials.questions.notes, *scheduler.notes())
            return replace(result, notes=notes, runs=trial_runs.taken)

        identity = identity_of(plans, store, scheduler, runs)
        result = resuming("hunt", identity, settle, progress, trials_in=store if cluster else None)
    result = replace(result, seconds=round(time.monotonic() - began, 1))
    return keep(result, store, "hunt", loaded, runs=runs, **choice.options())
