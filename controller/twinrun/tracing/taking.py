"""Orders the runs of a trace, in batches."""

import copy
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from twinrun.captures.capture import Capture
from twinrun.captures.store import Store
from twinrun.diffing.results import result_faults
from twinrun.errors import UsageError, suggest
from twinrun.probe.load import Probe
from twinrun.probe.plan import Plan, make_plan
from twinrun.progress import Progress
from twinrun.runner.job import Arm, Trace
from twinrun.running.given_seeds import needs_logged_run, parse_seeds
from twinrun.running.order import Order, Placement, second_after
from twinrun.running.pins import Pins, bind_pins
from twinrun.running.scheduler import Scheduler
from twinrun.verdicts.evidence import QUICK_SECONDS, run_of

SLOWDOWN = 20
"""A traced run gets so many times as long for each step as the probe allows."""


@dataclass
class Setting:
    """The probe with one choice of its variables, and the runs that it has had."""

    label: str
    plan: Plan
    traced_plan: Plan
    traced: list[Capture] = field(default_factory=list)
    untraced: list[Capture] = field(default_factory=list)


def make_setting(probe: Probe, label: str, within: str | None, modules: Sequence[str]) -> Setting:
    """Plan a probe's runs with and without tracing. Raise an error if it cannot be traced as asked."""
    plan, spec = make_plan(probe), probe.spec
    regions = [name for name, hook in spec.hooks.items() if hook.at and not hook.watchpoint]
    if within is not None and within not in regions:
        raise UsageError(
            f"--within {within}: {probe.path} has no such hook on a function. {suggest(within, regions)}",
            "Name one of its hooks, or add one at the function to trace.",
        )
    if within is None and spec.attach:
        raise UsageError(
            f"{probe.path} attaches to a program that is already running, so it cannot be traced from its start.",
            "Name the hook whose calls to trace, with --within.",
        )
    trace: Trace = {
        "within": within,
        "tick": spec.tick if spec.tick in regions else None,
        "modules": list(modules),
    }
    workload = copy.deepcopy(plan.workload)
    for step in workload["steps"]:
        step["timeout"] *= SLOWDOWN
    return Setting(
        label, plan, replace(plan, workload=workload, instrument={**plan.instrument, "trace": trace})
    )


def guest_in_turn(guests: Sequence[str], number: int) -> str:
    """Return the guest of the run with this number. Two settings that take turns never keep to guests of their own."""
    lap = number // len(guests) if len(guests) % 2 == 0 else 0
    return guests[(number + lap) % len(guests)]


class Runs:
    """Takes the runs of one or two settings, all with the same values for their pins.

    It uses these `guests` of the scheduler's, or else all. Traced runs go to them in turn, and so do untraced ones.
    """

    def __init__(
        self,
        settings: Sequence[Setting],
        scheduler: Scheduler,
        store: Store,
        progress: Progress,
        seeds: Sequence[str] = (),
        pin_from: Capture | None = None,
        *,
        guests: Sequence[str] = (),
    ) -> None:
        self.guests = list(guests or scheduler.guests)
        self._left_out = [guest for guest in scheduler.guests if guest not in self.guests]
        self._placed: Counter[bool] = Counter()
        """How many runs have been given a guest, by whether they are traced."""
        self.settings, self._scheduler, self._store, self._progress = settings, scheduler, store, progress
        self._seeds, self._pin_from = parse_seeds(settings[0].plan, seeds), pin_from
        self._logged: Capture | None = None
        self._pins: dict[int, Pins] = {}
        self.captures: list[Capture] = []

    @property
    def unsound(self) -> Capture | None:
        """The first run that cannot be evidence. No more are taken once there is one."""
        return next((capture for capture in self.captures if result_faults(capture)), None)

    def take(self, traced: int, untraced: int) -> None:
        """Take so many more runs of each setting, in a later second than those so far."""
        first = self.settings[0].plan
        if (
            not self.captures
            and first.has_pins
            and not self._pin_from
            and needs_logged_run(first, self._seeds)
        ):
            self._progress("a logged run, for the pins' values")
            self._logged = self._scheduler.take(
                Order(first, "log", self._store, placement=Placement(other_guest_than=self._left_out))
            )
            self.captures.append(self._logged)
        if self.unsound or not (traced or untraced):
            return
        # The settings take turns, so that neither has a stretch of time to itself.
        wanted = [(setting, True) for _ in range(traced) for setting in self.settings]
        wanted += [(setting, False) for _ in range(untraced) for setting in self.settings]
        placements = self._placements([is_traced for _, is_traced in wanted])
        orders = [
            self._order(setting.traced_plan if is_traced else setting.plan, placement)
            for (setting, is_traced), placement in zip(wanted, placements, strict=True)
        ]
        filled: dict[Order, Capture] = {}
        for order, capture in self._scheduler.take_all(
            orders, halt_on=lambda capture: bool(result_faults(capture))
        ):
            filled[order] = capture
            self._progress(f"{len(self.captures) + len(filled)} of {len(self.captures) + len(orders)} runs")
        # The runs are listed as they were ordered, so that nothing depends on which finished first.
        for (setting, is_traced), order in zip(wanted, orders, strict=True):
            if order in filled:
                (setting.traced if is_traced else setting.untraced).append(filled[order])
                self.captures.append(filled[order])

    def _placements(self, are_traced: list[bool]) -> list[Placement]:
        """Give each run of a batch a guest. Slow runs that would start together get a second each."""
        earlier = [run_of(capture) for capture in self.captures]
        is_slow = any(run.ended - run.started >= QUICK_SECONDS for run in earlier)
        together = min(len(self.guests), len(are_traced))
        now, placements = time.time(), []
        for number, is_traced in enumerate(are_traced):
            is_spaced = is_slow and together > 1 and number < together
            second = second_after(now, number) if is_spaced else None
            guest = guest_in_turn(self.guests, self._placed[is_traced])
            self._placed[is_traced] += 1
            placements.append(Placement(earlier, self._left_out, on=guest, second=second))
        return placements

    def _order(self, plan: Plan, placement: Placement) -> Order:
        is_traced = "trace" in plan.instrument
        arm: Arm = "log" if is_traced or plan.probe.spec.is_instrumented else "bare"
        pins = None
        if plan.has_pins:
            if id(plan) not in self._pins:
                self._pins[id(plan)] = bind_pins(
                    plan, seeds=self._seeds, pin_from=self._pin_from, logged=self._logged
                )
            arm, pins = "pin", self._pins[id(plan)]
        label = f"{plan.probe.path.stem}-traced" if is_traced else None
        return Order(plan, arm, self._store, pins, placement, label=label)
