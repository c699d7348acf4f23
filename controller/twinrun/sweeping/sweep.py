"""Many pinned samples across the guests: the outcome set."""

import contextlib
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.store import DEFAULT, Store, StoreError
from twinrun.errors import GuestError, TwinrunError, UsageError
from twinrun.guests import holds
from twinrun.guests.session import StoppedError
from twinrun.probe.withheld import Withheld
from twinrun.progress import Progress, quiet
from twinrun.running.fleet import OUTAGE, Fleet, choose
from twinrun.sweeping import seeds as seeding
from twinrun.sweeping import workers
from twinrun.sweeping.outcomes import Point, Setting, SweepRun, SweepTally, tally
from twinrun.sweeping.plan import plan_sweep
from twinrun.sweeping.repeats import choose_repeats
from twinrun.sweeping.result import Course, SweepResult, conclude
from twinrun.sweeping.samples import Samples
from twinrun.sweeping.stale_samples import points_to_recheck, rebuilt_meanwhile, with_current_libraries
from twinrun.verdicts.evidence import Run, differing_files, next_second
from twinrun.verdicts.findings import keep

_CANCEL_SECONDS = 15.0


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
    cluster: str | None = None,
    variables: Mapping[str, str] | None = None,
    guest: str | Sequence[str] = "local",
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> SweepResult:
    """`seeds` is how many to derive from `master_seed` (0 by default), or the seeds themselves.

    Samples that the store already has are not taken again. Ctrl-C gives the partial result, marked `interrupted`.
    """
    if isinstance(seeds, int):
        listed = seeding.derive(seeding.seed_of(master_seed or 0), seeds)
    elif master_seed is None:
        listed = seeding.parse([seeds] if isinstance(seeds, str) else seeds)
    else:
        raise UsageError("Listed seeds have no master seed.", "Leave out --master-seed, or give --seeds N.")
    if not 0 <= (repeats or 0) <= seeding.MAX_SAMPLES:
        raise UsageError(f"A sweep cannot have {repeats} repeats.", f"Ask for 0 to {seeding.MAX_SAMPLES:,}.")
    if not outage >= 0:
        raise UsageError(f"An outage cannot last {outage} s.", "Give 0 or more.")
    plans = plan_sweep(probe, variables or {}, vary or {}, per_process)
    if len(listed) * len(plans) > seeding.MAX_SAMPLES:
        raise UsageError(f"That is over {seeding.MAX_SAMPLES:,} processes.", "Take fewer seeds or settings.")
    store, guests, first = Store(captures), choose(guest), next(iter(plans.values())).probe
    fleet = Fleet(guests, f"a sweep of {first.path.name}", progress, outage)
    for session in fleet.sessions.values() if reset else ():
        holds.require_reset(session)
    points = [Point(seed, setting) for seed in listed for setting in plans]
    work = Sweep(Samples(plans, store, reset=reset), points, fleet, progress, keep_going=keep_going)
    pool = workers.cluster(cluster, fleet, store.root, progress) if cluster else workers.threads(fleet)
    with contextlib.closing(fleet), pool as hands:
        work.carry_out(hands, repeats)
    result = conclude(work.tally(), work.samples.stated, store, work.course(), per_process)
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
        guest=guest,
        cluster=cluster,
    )


class Sweep:
    def __init__(
        self, samples: Samples, points: list[Point], fleet: Fleet, progress: Progress, *, keep_going: bool
    ) -> None:
        self.samples, self.points, self.fleet, self.progress = samples, points, fleet, progress
        self.keep_going = keep_going
        self.stored: list[SweepRun] = []
        self.fresh: list[SweepRun] = []
        self.stopped: str | None = None
        self.interrupted = False
        self.set_aside: dict[str, TwinrunError] = {}
        self._flying: dict[Future[Capture], Point] = {}

    def carry_out(self, hands: workers.Workers, repeats: int | None) -> None:
        try:
            self._recall()
            self._rounds(hands, repeats)
        except KeyboardInterrupt:
            self.stopped, self.interrupted = "It was interrupted.", True
        finally:
            # The runners must end their programs and put the user's files back.
            hands.each_fleet(Fleet.stop)
            wait(self._flying, _CANCEL_SECONDS)
        for failures in hands.each_fleet(workers.failures):
            self.set_aside |= failures
        self.stored += self.samples.stored(set(self.points))

    def tally(self) -> SweepTally:
        return tally(self.points, [*self._reusable(), *self.fresh])

    def _reusable(self) -> list[SweepRun]:
        """Return the stored runs that had the binary, the watched files and the libraries of today's."""
        newest = {each.point.setting: each.run.files for each in (*self.stored, *self.fresh) if each.counts}
        kept = [each for each in self.stored if each.counts and each.run.files == newest[each.point.setting]]
        return with_current_libraries(kept, self.fresh)

    def course(self) -> Course:
        runs: dict[Setting, list[Run]] = {}
        for each in self.fresh:
            runs.setdefault(each.point.setting, []).append(each.run)
        changed = {name for twins in runs.values() for name in differing_files(twins)}
        changed |= rebuilt_meanwhile(self.fresh)
        changed |= {str(path) for plan in self.samples.plans.values() for path in plan.changed_files()}
        return Course(
            fresh=tuple(self.fresh),
            stored=tuple(self.stored),
            changed=tuple(sorted(changed)),
            stopped=self.stopped,
            interrupted=self.interrupted,
            set_aside={name: error.cause for name, error in self.set_aside.items()},
            damaged=tuple(self.samples.damaged),
        )

    def _recall(self) -> None:
        self.stored += self.samples.stored(set(self.points))
        if jobs := self.samples.unfinished(set(self.tally().missing)):
            self.progress("asking the guests for runs that they finished alone")
            remote = [each for each in self.fleet.sessions.values() if each.guest.ssh]
            with ThreadPoolExecutor(len(remote) or 1) as pool:
                try:
                    list(pool.map(lambda session: self.samples.recover(session, jobs), remote))
                except KeyboardInterrupt:
                    self.fleet.stop()
                    raise
            self.stored += self.samples.stored(set(self.points))

    def _rounds(self, hands: workers.Workers, repeats: int | None) -> None:
        # Only a fresh run can show that the stored ones are of today's binary, so each setting gets one.
        before = self.tally()
        if before.crashes and not self.keep_going:
            self._take(hands, [before.crashes[0].point], "repeats")
        else:
            lacking = {point.setting for point in before.missing}
            least_checked = sorted(before.runs, key=lambda point: len(before.runs[point]), reverse=True)
            again = {point.setting: point for point in least_checked if point.setting not in lacking}
            self._take(hands, [*before.missing, *again.values()], "runs")
        if not self._halted():
            self._take(hands, points_to_recheck(self._reusable(), self.fresh), "runs")
        tried = {each.point for each in self.fresh}
        if not self._halted():
            self._take(hands, [point for point in self.tally().missing if point not in tried], "runs")
        if not self._halted() and not self.course().changed:
            self._take(hands, self._repeats(self.tally(), repeats), "repeats")

    def _halted(self) -> bool:
        now = self.tally()
        return bool(self.stopped or (not self.keep_going and (now.crashes or now.unsound)))

    def _repeats(self, now: SweepTally, asked: int | None) -> list[Point]:
        named = any(plan.probe.spec.sweep.outcome for plan in self.samples.plans.values())
        return choose_repeats(now, self.points, asked, named=named)

    def _take(self, hands: workers.Workers, points: list[Point], what: str) -> None:
        """No more are handed out than there are guests, so that none starts after a crash is known."""
        waiting, earlier, done, drained = deque(points), self.tally().runs, 0, False

        def hand_out() -> None:
            while waiting and len(self._flying) < len(self.fleet.sessions):
                point = waiting.popleft()
                not_before = next_second(each.run for each in earlier.get(point, [])[:1])
                self._flying[hands.submit(self.samples.order(point, not_before))] = point

        hand_out()
        while self._flying:
            # With a time-out, since Windows delivers no Ctrl-C to an endless wait.
            finished = wait(self._flying, 1, FIRST_COMPLETED).done
            arrived = [(self._flying.pop(future), self._capture(future)) for future in finished]
            if self.stopped or (not self.keep_going and any(each and faults(each) for _, each in arrived)):
                waiting.clear()
                drained = True
                hands.each_fleet(Fleet.drain)
            hand_out()  # First, so that the guests work while the outcomes are read.
            for point, capture in arrived:
                if capture:
                    self.fresh.append(self.samples.read(point, capture))
                    self.progress(f"{(done := done + 1)} of {len(points)} {what}")
        if drained:
            hands.each_fleet(Fleet.resume)

    def _capture(self, future: Future[Capture]) -> Capture | None:
        try:
            return future.result()
        except StoppedError:
            pass
        except (GuestError, StoreError) as error:
            self.stopped = f"{error.cause} {error.fix}"
        return None
