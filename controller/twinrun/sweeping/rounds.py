"""Takes a sweep's runs in rounds: first what the store lacks, and then the repeats."""

from collections.abc import Iterator

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.store import StoreError
from twinrun.errors import GuestError
from twinrun.progress import Progress
from twinrun.running.estimate import announce_batch
from twinrun.running.order import Order, Placement
from twinrun.running.scheduler import Scheduler
from twinrun.sweeping.dissent import Surroundings, SweepDissent
from twinrun.sweeping.outcomes import Point, Setting, SweepRun, SweepTally, tally
from twinrun.sweeping.repeats import choose_repeats
from twinrun.sweeping.result import Course
from twinrun.sweeping.samples import SampleStore
from twinrun.sweeping.stale_samples import points_to_recheck, rebuilt_meanwhile, with_current_libraries
from twinrun.verdicts.evidence import Run, differing_files


class Rounds:
    """One invocation of a sweep over these points.

    Unless it is to `keep_going`, it halts at the first crash or unsound run. With `reset`, each run gets a
    freshly reset guest.
    """

    def __init__(
        self,
        samples: SampleStore,
        points: list[Point],
        scheduler: Scheduler,
        progress: Progress,
        *,
        keep_going: bool,
        reset: bool,
    ) -> None:
        self._samples, self._points, self._scheduler, self._progress = samples, points, scheduler, progress
        self._keep_going, self._reset = keep_going, reset
        self._stored: list[SweepRun] = []
        self._fresh: list[SweepRun] = []
        self._stopped: str | None = None
        """Why the sweep ended early, if it did."""
        self._interrupted = False
        self._set_aside: dict[str, str] = {}

    def carry_out(self, repeats: int | None) -> None:
        """Take all the runs. Ctrl-C or a failure of the guests ends this early, and keeps what has been taken."""
        try:
            self._recall()
            self._take_rounds(repeats)
        except KeyboardInterrupt:
            self._stopped, self._interrupted = "It was interrupted.", True
        except (GuestError, StoreError) as error:
            self._stopped = f"{error.cause} {error.fix}"
        finally:
            self._scheduler.stop()
        self._set_aside = {name: error.cause for name, error in self._scheduler.set_aside().items()}
        self._read_store()  # A run may have finished while it was being cancelled.

    def tally(self) -> SweepTally:
        """Add up the runs so far."""
        return tally(self._points, [*self._reusable(), *self._fresh])

    def course(self) -> Course:
        """Return how this invocation went."""
        return Course(
            fresh=tuple(self._fresh),
            stored=tuple(self._stored),
            changed=tuple(sorted(self._changed_files())),
            stopped=self._stopped,
            interrupted=self._interrupted,
            set_aside=self._set_aside,
            damaged=tuple(self._samples.damaged),
            dissent=tuple(self._left_out_dissent()),
        )

    def _recall(self) -> None:
        """Find the runs of earlier invocations, in the store and on the guests."""
        self._read_store()
        if jobs := self._samples.unfinished(set(self.tally().missing)):
            self._progress("asking the guests for runs that they finished alone")
            self._scheduler.recover(jobs)
            self._read_store()

    def _read_store(self) -> None:
        self._stored += self._samples.unread(set(self._points))

    def _take_rounds(self, repeats: int | None) -> None:
        before = self.tally()
        if before.crashes and not self._keep_going:
            # The binary may have been mended since, which one run of that seed will show.
            self._take([before.crashes[0].point], "repeats")
        else:
            self._take([*before.missing, *_one_for_each_whole_setting(before)], "runs")
        if self._halted():
            return
        self._take(points_to_recheck(self._reusable(), self._fresh), "runs")
        if self._halted():
            return
        self._complete(repeats)
        if not self._halted() and self._untried():
            self._complete(repeats)

    def _complete(self, repeats: int | None) -> None:
        """Take the samples that are missing, and then the repeats."""
        self._take(self._untried(), "runs")
        if self._halted() or self._changed_files():
            return
        named = any(plan.probe.spec.sweep.outcome for plan in self._samples.plans.values())
        self._take(choose_repeats(self.tally(), self._points, repeats, named=named), "repeats")

    def _untried(self) -> list[Point]:
        """Return the points whose stored runs a fresh one has shown to be of another binary, library or environment."""
        tried = {taken.point for taken in self._fresh}
        return [point for point in self.tally().missing if point not in tried]

    def _halted(self) -> bool:
        if self._keep_going:
            return False
        so_far = self.tally()
        return bool(so_far.crashes or so_far.unsound)

    def _take(self, points: list[Point], noun: str) -> None:
        """Run these points as one batch. Progress is counted in `noun`."""
        earlier = self.tally().runs
        point_of: dict[Order, Point] = {}

        def orders() -> Iterator[Order]:
            for point in points:
                sample = [earlier[point][0].run] if point in earlier else []
                order = self._samples.order(point, Placement(later_than=sample, freshly_reset=self._reset))
                point_of[order] = point
                yield order

        filled = self._scheduler.take_all(orders(), halt_on=None if self._keep_going else _has_faults)
        for done, (order, capture) in enumerate(filled, 1):
            self._fresh.append(self._samples.read(point_of.pop(order), capture))
            if done == 1:
                announce_batch(self._progress, capture, len(points), len(self._scheduler.guests))
            self._progress(f"{done} of {len(points)} {noun}")

    def _reusable(self) -> list[SweepRun]:
        """Return the stored runs that had the files and libraries of today's, and no environment that may matter."""
        same_libraries = with_current_libraries(self._with_todays_files(), self._fresh)
        return self._surroundings().in_todays_environment(same_libraries)

    def _left_out_dissent(self) -> list[SweepDissent]:
        """Return the stored runs that have another result, and are not counted because of their surroundings."""
        reused = {taken.run.name for taken in self._reusable()}
        found = self._surroundings().dissent(self._with_todays_files())
        return [dissent for dissent in found if dissent.stored.run.name not in reused]

    def _surroundings(self) -> Surroundings:
        return Surroundings(self._fresh, self._samples.environment_of)

    def _with_todays_files(self) -> list[SweepRun]:
        """Return the stored runs that had the binary and the watched files of today's."""
        stored = [taken for taken in self._stored if taken.counts]
        newest = {taken.point.setting: taken.run.files for taken in (*stored, *self._fresh) if taken.counts}
        return [taken for taken in stored if taken.run.files == newest[taken.point.setting]]

    def _changed_files(self) -> set[str]:
        """Return the files that were not the same throughout this invocation, or on all its guests."""
        runs: dict[Setting, list[Run]] = {}
        for taken in self._fresh:
            runs.setdefault(taken.point.setting, []).append(taken.run)
        changed = {name for twins in runs.values() for name in differing_files(twins)}
        changed |= rebuilt_meanwhile(self._fresh)
        changed |= {str(path) for plan in self._samples.plans.values() for path in plan.changed_files()}
        return changed


def _one_for_each_whole_setting(stored: SweepTally) -> list[Point]:
    """Return the least repeated point of each setting that lacks no sample.

    Only a fresh run can show that the stored ones are of today's binary, so every setting needs one.
    """
    lacking = {point.setting for point in stored.missing}
    chosen: dict[Setting, Point] = {}
    for point in sorted(stored.runs, key=lambda point: len(stored.runs[point]), reverse=True):
        if point.setting not in lacking:
            chosen[point.setting] = point
    return list(chosen.values())


def _has_faults(capture: Capture) -> bool:
    return bool(faults(capture))
