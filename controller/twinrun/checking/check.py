"""The `check` function, which takes runs of a probe until they carry a verdict."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.captures.opening import opened
from twinrun.captures.store import DEFAULT, Store
from twinrun.checking.across_guests import across_guests
from twinrun.checking.judge import judge
from twinrun.checking.plan import before_any_run, gather
from twinrun.checking.result import CheckResult, conclude
from twinrun.errors import UsageError
from twinrun.guests.waiting import WAITING
from twinrun.predictions.evaluate import evaluate
from twinrun.probe.load import Probe, load_probe
from twinrun.probe.plan import make_plan
from twinrun.progress import Progress, quiet
from twinrun.runner.job import Arm
from twinrun.running.given_seeds import needs_logged_run, parse_seeds
from twinrun.running.guest_choice import choose_guests
from twinrun.running.order import Order, Placement
from twinrun.running.pins import Pins, bind_pins
from twinrun.running.replay_source import stored_source
from twinrun.running.scheduler import Scheduler
from twinrun.verdicts.evidence import Evidence, Run, run_of
from twinrun.verdicts.findings import keep
from twinrun.verdicts.surroundings import changed_libraries, environment_of, libraries_of


def check(
    probe: Path | str,
    *,
    runs: int | None = None,
    pin_from: Path | str | None = None,
    seeds: Sequence[str] = (),
    order_seed: int | None = None,
    variables: Mapping[str, str] | None = None,
    guest: str | Sequence[str] = "local",
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> CheckResult:
    """Run a probe bare, logged and pinned until the runs carry a verdict.

    `runs` is the least for each arm, and below 6 it also lowers the evidence that a verdict needs.
    `order_seed` is that of an earlier check, to draw the arms in its order again.
    """
    require_twins(runs)
    loaded = load_probe(probe, variables)
    store = Store(captures)
    with Scheduler(choose_guests(guest), f"a check of {loaded.path.name}", progress) as scheduler:
        result = Check(loaded, scheduler, store, progress, seeds, pin_from).settle(runs, order_seed)
    result = replace(
        result, predictions=evaluate(loaded.spec, result.captures, result.verdict, withheld=loaded.withheld)
    )
    return keep(result, store, "check", loaded, runs=runs, seeds=seeds, pin_from=pin_from, guest=guest)


def require_twins(runs: int | None) -> None:
    if runs is not None and runs < 2:
        raise UsageError("One run proves nothing.", "Ask for 2 runs or more.")


def _twin(capture: Capture) -> Run:
    """Return a run with its environment, which decides whether stored runs are true twins of today's."""
    return replace(run_of(capture), environment=environment_of(capture))


class Check:
    """Orders the runs of one check, and turns their captures into evidence. A hunt and `doctor` use it too."""

    def __init__(
        self,
        probe: Probe,
        scheduler: Scheduler,
        store: Store,
        progress: Progress,
        seeds: Sequence[str] = (),
        pin_from: Path | str | None = None,
    ) -> None:
        self._scheduler, self._store, self._progress = scheduler, store, progress
        main = make_plan(probe)
        self._plans = {"main": main}
        if probe.spec.control:
            self._plans["control"] = make_plan(probe, "control")
        self._captures: list[Capture] = []
        self._history: list[Capture] = []
        self._seeds = parse_seeds(main, seeds)
        self._pin_from = opened(pin_from) if pin_from else None
        self._pins: Pins | None = None
        # Pins that need no logged run are bound now, so that a wrong value is refused before anything runs.
        if self._pin_from or (main.has_pins and not needs_logged_run(main, self._seeds)):
            self._pins = self._bind_pins(logged=None)

    def settle(self, runs: int | None, order_seed: int | None = None) -> CheckResult:
        """Take runs until the judge has enough of them, and return what they show."""
        if order_seed is None:
            order_seed = random.SystemRandom().getrandbits(32)
        evidence = gather(before_any_run(self._plans), self._take, runs, random.Random(order_seed))
        evidence = replace(evidence, changed=tuple(sorted(self._changed_files())))
        judgement = judge(evidence)
        guests = {capture.folder.name: capture.request.guest for capture in self._captures}
        machines = across_guests(judgement, evidence, guests)
        if machines.note:
            judgement = judgement.noting(machines.note)
        result = conclude(judgement, self._captures, self._history)
        return replace(result, across_guests=machines.held, order_seed=order_seed)

    def _bind_pins(self, logged: Capture | None) -> Pins:
        return bind_pins(self._plans["main"], seeds=self._seeds, pin_from=self._pin_from, logged=logged)

    def _captures_of(self, role: str, arm: Arm) -> list[Capture]:
        return [capture for capture in self._captures if (capture.request.role, capture.arm) == (role, arm)]

    def _take(self, evidence: Evidence, role: str, arm: Arm, after: list[Run]) -> Evidence:
        """Take one run, in a later second than the runs `after`, and return the evidence with it."""
        if arm == "pin" and self._pins is None:
            self._pins = self._bind_pins(logged=self._captures_of(role, "log")[0])
        label = f"{arm} run {len(evidence.of(arm, role=role)) + 1}"
        if role == "control":
            label = f"control, {label}"

        def report_phase(text: str) -> None:
            self._progress(text if text.startswith(WAITING) else f"{label}: {text}")

        self._progress(label)
        capture = self._scheduler.take(self._order(role, arm, after), report_phase)
        return self._add(evidence, role, capture)

    def _order(self, role: str, arm: Arm, after: list[Run]) -> Order:
        """Return the order for a run. An arm is spread over the guests, and its first two never share one."""
        twins_guests = [twin.request.guest for twin in self._captures_of(role, arm)]
        placement = Placement(
            later_than=after,
            other_guest_than=twins_guests if len(twins_guests) == 1 else (),
            spread_from=twins_guests,
        )
        timed = self._captures_of(role, "log") or self._captures[:1]
        seconds_by_step = zip(*(capture.run.step_seconds for capture in timed), strict=False)
        pace = [max(seconds) for seconds in seconds_by_step]
        return Order(self._plans[role], arm, self._store, self._pins, placement, pace)

    def _add(self, evidence: Evidence, role: str, capture: Capture) -> Evidence:
        """Add a run to the evidence, with the stored runs that it has to agree with."""
        if capture.arm == "pin" and role == "main" and not evidence.of("pin"):
            source = stored_source(self._plans[role], capture, self._pin_from)
            if source:
                self._history.append(source)
                evidence = replace(evidence, source=run_of(source))
        fingerprint = capture.fingerprint
        stored = []
        if all(earlier.fingerprint != fingerprint for earlier in self._captures):
            stored = [other for other in self._store.matching(fingerprint) if other.folder != capture.folder]
        self._captures.append(capture)
        self._history += stored
        sound = (replace(run, role=role) for run in map(_twin, stored) if not run.faults)
        return replace(evidence, runs=(*evidence.runs, _twin(capture)), history=(*evidence.history, *sound))

    def _changed_files(self) -> set[str]:
        """Return the probe's files that changed during the check, and the libraries that did so on some guest."""
        changed = {str(path) for plan in self._plans.values() for path in plan.changed_files()}
        for guest in {capture.request.guest for capture in self._captures}:
            there = [capture for capture in self._captures if capture.request.guest == guest]
            changed |= changed_libraries(map(libraries_of, there))
        return changed
