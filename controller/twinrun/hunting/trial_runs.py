"""Takes a hunt's trial runs in rounds. They go to a scratch store, since they are no evidence about any probe."""

from collections.abc import Sequence
from dataclasses import dataclass

from twinrun.captures.capture import Capture
from twinrun.probe.plan import Plan, digest_of
from twinrun.progress import Progress
from twinrun.runner.job import Arm
from twinrun.running.journal import Journal
from twinrun.running.order import Order, Placement
from twinrun.running.pins import Pins
from twinrun.running.scheduler import Scheduler
from twinrun.running.scratch import ScratchStore
from twinrun.verdicts.evidence import Run, run_of


@dataclass(frozen=True)
class Trial:
    """One run that a hunt wants."""

    plan: Plan
    arm: Arm
    what: str
    """What the progress message calls it."""
    pins: Pins | None = None
    later: bool = False
    """Whether it starts in a later second than the last run with the same hooks and pins."""
    may_break: bool = False
    """Whether it is an experiment, in which a hook may be misplaced or the program may fail with nobody at fault."""


class TrialRuns:
    """Orders trials from the scheduler. The first that it ever takes must be of the probe as it is."""

    def __init__(
        self, scheduler: Scheduler, journal: Journal, scratch: ScratchStore, progress: Progress
    ) -> None:
        self.scheduler, self.journal, self.scratch, self.progress = scheduler, journal, scratch, progress
        self.taken = 0
        self._first: Capture | None = None
        self._last_run: dict[str, Run] = {}
        """The last run with each set of hooks and pins."""

    def take(self, trials: Sequence[Trial], guests: Sequence[str], *, among: Sequence[str]) -> list[Capture]:
        """Take the trials at the same time, each on the guest in the same place or, failing that, on one `among` these."""
        if not trials:
            return []
        numbers = f"run {self.taken + 1}"
        if len(trials) > 1:
            numbers = f"runs {self.taken + 1} to {self.taken + len(trials)}"
        self.progress(", ".join([numbers, *dict.fromkeys(trial.what for trial in trials)]))
        self.taken += len(trials)
        others = [guest for guest in self.scheduler.guests if guest not in among]
        orders, setups = [], []
        for trial, guest in zip(trials, guests, strict=False):
            pins = trial.pins
            setup = digest_of([trial.arm, pins.instrument if pins else trial.plan.instrument])
            twins = [self._last_run[setup]] if trial.later and setup in self._last_run else []
            order = Order(
                trial.plan,
                trial.arm,
                self.scratch,
                pins,
                Placement(later_than=twins, other_guest_than=others, on=guest),
                self._first.run.step_seconds if self._first else (),
                allow_misplaced=trial.may_break,
                may_break=trial.may_break,
            )
            orders.append(order)
            setups.append(setup)
        captures = self.journal.take_round(self.scheduler, orders)
        self._first = self._first or captures[0]
        self._last_run |= dict(zip(setups, map(run_of, captures), strict=True))
        return captures
