"""Takes the samples that a match lacks. Nothing else in a match needs a guest or the original program."""

from dataclasses import replace

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.store import Store
from twinrun.errors import UsageError
from twinrun.matching.samples import SamplePool
from twinrun.probe.load import Probe
from twinrun.probe.plan import Plan
from twinrun.progress import Progress
from twinrun.running.estimate import announce_batch
from twinrun.running.guest_choice import GuestChoice
from twinrun.running.order import Order, Placement
from twinrun.sweeping.outcomes import Point
from twinrun.sweeping.plan import plan_sweep
from twinrun.sweeping.samples import SampleStore
from twinrun.sweeping.seeds import MAX_SAMPLES, derive
from twinrun.wording import count

_ROUNDS = 4
"""The original may crash with some seeds, or have been rebuilt since the stored runs, so one round may not do."""


def take_missing(
    probe: Probe, pool: SamplePool, wanted: int, store: Store, choice: GuestChoice, progress: Progress
) -> int:
    """Add fresh runs to the pool until it has `wanted` samples, or the original fails. Return how many were taken."""
    plan = _whole_plan(probe, len(pool.current()), wanted)
    taken = 0
    with choice.scheduler(f"a match of {probe.path.name}", [plan], store, progress) as scheduler:
        for _ in range(_ROUNDS):
            orders = _orders(plan, pool, wanted, store)
            gained = hopeless = False
            for done, (_, capture) in enumerate(scheduler.take_all(orders, halt_on=_would_fail_again), 1):
                taken += 1
                if taken == 1:
                    announce_batch(progress, capture, len(orders), len(scheduler.guests))
                progress(f"the original: {done} of {count(len(orders), 'run')}")
                # A sweep's order names the store by its whole path, and the user may not have.
                if pool.add(replace(capture, folder=store.root / capture.folder.name)):
                    gained = True
                elif _would_fail_again(capture) or taken >= _ROUNDS:
                    hopeless = True
            if (hopeless and not gained) or not pool.lacking(wanted):
                break
    return taken


def _whole_plan(probe: Probe, stored: int, wanted: int) -> Plan:
    try:
        (plan,) = plan_sweep(probe.path, probe.variables, {}, 1).values()
    except UsageError as error:
        raise UsageError(
            f"The store has {count(stored, 'sound run')} of this probe, and {count(wanted, 'sample')} cannot be "
            f"taken here: {error.cause}",
            "Name the store that has them with --captures, ask for fewer with --seeds, or take them where the "
            "original is.",
        ) from None
    return plan


def _orders(plan: Plan, pool: SamplePool, wanted: int, store: Store) -> list[Order]:
    """Return the orders for the missing samples. They are a sweep's, so `sweep` can use their runs as well."""
    missing = pool.lacking(wanted)
    if not pool.can_be_swept:
        return [Order(plan, "log", store) for _ in range(missing)]
    used = pool.tried_seeds | {sample.sweep_seed for sample in pool.current()}
    unused = [seed for seed in derive(0, min(missing + len(used), MAX_SAMPLES)) if seed not in used]
    sweep = SampleStore({(): plan}, store)
    return [sweep.order(Point(seed, ()), Placement()) for seed in unused[:missing]]


def _would_fail_again(capture: Capture) -> bool:
    """Return whether a run is unsound in a way that another seed is unlikely to cure, as it may cure a crash."""
    return capture.run.ending.how != "crashed" and bool(faults(capture))
