"""The `sweep` function: many pinned samples across the guests, and the set of their outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from twinrun.captures.store import DEFAULT, Store
from twinrun.errors import UsageError
from twinrun.probe.withheld import Withheld
from twinrun.progress import Progress, quiet
from twinrun.running.guest_choice import GuestChoice
from twinrun.sweeping.outcomes import Point
from twinrun.sweeping.plan import plan_sweep
from twinrun.sweeping.result import SweepResult, conclude
from twinrun.sweeping.rounds import Rounds
from twinrun.sweeping.samples import SampleStore
from twinrun.sweeping.seeds import MAX_SAMPLES, derive, parse, seed_of
from twinrun.verdicts.findings import keep

OUTAGE = 120.0
"""The seconds for which a sweep waits by default when every guest has failed."""


def sweep(
    probe: Path | str,
    seeds: int | Sequence[int | str],
    *,
    master_seed: int | str | None = None,
    vary: Mapping[str, Sequence[object]] | None = None,
    repeats: int | None = None,
    per_process: int = 1,
    keep_going: bool = False,
    reset: bool = False,
    outage: float = OUTAGE,
    variables: Mapping[str, str] | None = None,
    guest: str | Sequence[str] = "local",
    jobs: int = 1,
    cluster: str | None = None,
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> SweepResult:
    """Run a probe once with each seed, and repeat enough of them to show whether the seed decides the result.

    `seeds` is how many to derive from `master_seed` (0 by default), or the seeds themselves. Samples that the
    store already has are not taken again. Ctrl-C gives the partial result, marked `interrupted`.
    """
    listed = _list_seeds(seeds, master_seed)
    if not 0 <= (repeats or 0) <= MAX_SAMPLES:
        raise UsageError(f"A sweep cannot have {repeats} repeats.", f"Ask for 0 to {MAX_SAMPLES:,}.")
    if not outage >= 0:
        raise UsageError(f"An outage cannot last {outage} s.", "Give 0 or more.")
    plans = plan_sweep(probe, variables or {}, vary or {}, per_process)
    if len(listed) * len(plans) > MAX_SAMPLES:
        raise UsageError(f"That is over {MAX_SAMPLES:,} processes.", "Take fewer seeds or settings.")
    points = [Point(seed, setting) for seed in listed for setting in plans]
    store, first = Store(captures), next(iter(plans.values())).probe

    choice = GuestChoice(guest, jobs, cluster)
    with choice.scheduler(
        f"a sweep of {first.path.name}", plans.values(), store, progress, outage=outage
    ) as scheduler:
        if reset:
            scheduler.require_reset_commands()
        samples = SampleStore(plans, store)
        rounds = Rounds(samples, points, scheduler, progress, keep_going=keep_going, reset=reset)
        rounds.carry_out(repeats)

    result = conclude(rounds.tally(), samples.stated, store, rounds.course(), per_process)
    withheld = Withheld.in_any(plan.probe.withheld for plan in plans.values())
    return keep(
        result,
        store,
        "sweep",
        replace(first, variables=dict(variables or {}), withheld=withheld),
        seeds=seeds if isinstance(seeds, int) else None,
        seed_list=None if isinstance(seeds, int) else ",".join(map(hex, listed)),
        master_seed=master_seed,
        varied={name: list(map(str, values)) for name, values in (vary or {}).items()},
        per_process=per_process if per_process > 1 else None,
        outage=None if outage == OUTAGE else f"{outage:g}",
        repeats=repeats,
        keep_going=keep_going,
        reset=reset,
        **choice.options(),
    )


def _list_seeds(seeds: int | Sequence[int | str], master_seed: int | str | None) -> list[int]:
    if isinstance(seeds, int):
        return derive(seed_of(master_seed or 0), seeds)
    if master_seed is not None:
        raise UsageError("Listed seeds have no master seed.", "Leave out --master-seed, or give --seeds N.")
    return parse([seeds] if isinstance(seeds, str) else seeds)
