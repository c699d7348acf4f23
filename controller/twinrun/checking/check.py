"""The `check` function, which takes runs of a probe until they carry a verdict."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path
from random import Random

from twinrun.captures.capture import Capture
from twinrun.captures.opening import opened
from twinrun.captures.store import DEFAULT, Store
from twinrun.checking.across_guests import across_guests, noting_absent_guests
from twinrun.checking.judge import judge
from twinrun.checking.plan import Planner, before_any_run, prerequisites_of, with_round
from twinrun.checking.result import CheckResult, conclude
from twinrun.checking.slot import Slot
from twinrun.errors import UsageError
from twinrun.guests.waiting import WAITING
from twinrun.predictions.evaluate import evaluate
from twinrun.probe.load import Probe, load_probe
from twinrun.probe.plan import Plan, make_plan
from twinrun.progress import Progress, quiet
from twinrun.runner.job import Arm
from twinrun.running.estimate import announce, usual_seconds
from twinrun.running.given_seeds import needs_logged_run, parse_seeds
from twinrun.running.guest_choice import GuestChoice
from twinrun.running.journal import Journal, identity_of, resuming
from twinrun.running.order import Order, Placement, second_after
from twinrun.running.pins import Pins, bind_pins
from twinrun.running.replay_source import stored_source
from twinrun.running.scheduler import Scheduler
from twinrun.verdicts.evidence import Evidence, Run, run_of
from twinrun.verdicts.findings import keep
from twinrun.verdicts.surroundings import changed_libraries, environment_of, libraries_of
from twinrun.wording import count

_MOST_FORESEEN = 1000
"""The most runs that an estimate of the time counts."""


def check(
    probe: Path | str,
    *,
    runs: int | None = None,
    pin_from: Path | str | None = None,
    seeds: Sequence[str] = (),
    order_seed: int | None = None,
    variables: Mapping[str, str] | None = None,
    guest: str | Sequence[str] = "local",
    jobs: int = 1,
    cluster: str | None = None,
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> CheckResult:
    """Run a probe bare, logged and pinned until the runs carry a verdict.

    `runs` is the least for each arm, and below 6 it also lowers the evidence that a verdict needs.
    `order_seed` is that of an earlier check, to draw the arms in its order again. After an interruption, the
    same call resumes with the runs that it had.
    """
    require_twins(runs)
    loaded = load_probe(probe, variables)
    store, choice, plans = Store(captures), GuestChoice(guest, jobs, cluster), plans_of(loaded).values()
    with choice.scheduler(f"a check of {loaded.path.name}", plans, store, progress) as scheduler:

        def settle(journal: Journal) -> CheckResult:
            check = Check(loaded, scheduler, store, progress, seeds, pin_from, journal=journal)
            return check.settle(runs, order_seed)

        identity = identity_of(plans, store, scheduler, runs, seeds, pin_from, order_seed)
        result = resuming("check", identity, settle, progress)
        result = replace(result, notes=(*result.notes, *scheduler.notes()))
    result = replace(
        result, predictions=evaluate(loaded.spec, result.captures, result.verdict, withheld=loaded.withheld)
    )
    return keep(result, store, "check", loaded, runs=runs, seeds=seeds, pin_from=pin_from, **choice.options())


def require_twins(runs: int | None) -> None:
    if runs is not None and runs < 2:
        raise UsageError("One run proves nothing.", "Ask for 2 runs or more.")


def plans_of(probe: Probe) -> dict[str, Plan]:
    """Return the plan of each of the probe's workloads, by its role."""
    plans = {"main": make_plan(probe)}
    if probe.spec.control:
        plans["control"] = make_plan(probe, "control")
    return plans


def _twin(capture: Capture) -> Run:
    """Return a run with its environment, which decides whether stored runs are true twins of today's."""
    return replace(run_of(capture), environment=environment_of(capture))


class Check:
    """Orders the runs of one check, and turns their captures into evidence. A hunt and `doctor` use it too.

    It keeps off the scheduler's guests that are in `without`.
    """

    def __init__(
        self,
        probe: Probe,
        scheduler: Scheduler,
        store: Store,
        progress: Progress,
        seeds: Sequence[str] = (),
        pin_from: Path | str | None = None,
        *,
        journal: Journal | None = None,
        without: Sequence[str] = (),
    ) -> None:
        self._scheduler, self._store, self._progress = scheduler, store, progress
        self._journal = journal or Journal("check")
        self._without = without
        self._guests = [guest for guest in scheduler.guests if guest not in without]
        self._plans = plans_of(probe)
        main = self._plans["main"]
        self._announced = False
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
            order_seed = self._journal.draw_seed()
        pins_replay = self._plans["main"].has_pins and self._pins is None
        prerequisites = prerequisites_of(self._plans, pins_replay=pins_replay)
        planner = Planner(runs, Random(order_seed), self._guests, prerequisites)

        def take(evidence: Evidence, slots: list[Slot]) -> Evidence:
            self._announce(planner, evidence)
            return self._take_round(evidence, slots)

        evidence = planner.gather(before_any_run(self._plans), take)
        if self._journal.resumed:
            evidence = self._brought_up_to_date(planner, evidence)
        evidence = replace(evidence, changed=tuple(sorted(self._changed_files())))
        judgement = noting_absent_guests(judge(evidence), evidence)
        machines = across_guests(judgement, evidence)
        if machines.note:
            judgement = judgement.noting(machines.note)
        result = conclude(judgement, self._captures, self._history)
        return replace(result, across_guests=machines.held, order_seed=order_seed)

    def _brought_up_to_date(self, planner: Planner, evidence: Evidence) -> Evidence:
        """Finish a check that has resumed, so that it neither drops an old run nor rests on an old program."""
        if judge(evidence).verdict == "varies" and self._journal.pending():
            return evidence  # A hunt goes on from here, and will ask for those runs.
        # A run that was taken again may have changed the plan. The runs that the new plan left over are history.
        known = {capture.fingerprint for capture in self._captures}
        left_over = [capture for capture in self._journal.give_up_pending() if capture.fingerprint in known]
        for capture in left_over:
            evidence = self._with_history(evidence, [capture], capture.request.role)
        evidence = planner.gather(evidence, self._take_round)
        while slots := self._lacking_fresh_runs(evidence):
            evidence = planner.gather(with_round(evidence, slots, self._take_round), self._take_round)
        return evidence

    def _lacking_fresh_runs(self, evidence: Evidence) -> list[Slot]:
        """Return a run for each guest on which some workload has only runs from before the interruption."""
        if any(run.faults for run in evidence.runs):
            return []
        slots = {
            run.guest: Slot(run.role, run.arm, guest=run.guest)
            for run in evidence.runs
            if run.guest not in evidence.absent and not self._journal.has_fresh_run(run.guest, run.role)
        }
        return list(slots.values())

    def _announce(self, planner: Planner, evidence: Evidence) -> None:
        """Print the plan once, as soon as it is known that the check will be slow."""
        if self._announced or self._journal.pending():
            return
        if self._captures:
            seconds: float | None = max(capture.run.seconds for capture in self._captures)
        else:
            seconds = usual_seconds(self._plans["main"], self._store)
        if seconds is None:
            return
        self._announced = bool(self._captures)
        foreseen = planner.foresee(evidence, _MOST_FORESEEN, Random(0))
        guests = len(self._guests)
        # Twins need a later second, so a check that has just begun has at least two rounds to go.
        rounds = max(ceil(len(foreseen) / guests), 1 if self._captures else 2)
        what = (
            f"about {count(len(foreseen), 'more run' if self._captures else 'run')} ({_in_words(foreseen)})"
        )
        if announce(self._progress, what, rounds=rounds, guests=guests, seconds_each=seconds):
            self._announced = True

    def _bind_pins(self, logged: Capture | None) -> Pins:
        return bind_pins(self._plans["main"], seeds=self._seeds, pin_from=self._pin_from, logged=logged)

    def _captures_of(self, role: str, arm: Arm) -> list[Capture]:
        return [capture for capture in self._captures if (capture.request.role, capture.arm) == (role, arm)]

    def _take_round(self, evidence: Evidence, slots: list[Slot]) -> Evidence:
        """Take these runs at the same time, and return the evidence with them."""
        if self._pins is None and any(slot.arm == "pin" for slot in slots):
            self._pins = self._bind_pins(logged=self._captures_of("main", "log")[0])
        label = _label(evidence, slots)

        def report_phase(text: str) -> None:
            self._progress(text if text.startswith(WAITING) else f"{label}: {text}")

        self._progress(label)
        now = time.time()
        orders = [self._order(slot, now) for slot in slots]
        captures = self._journal.take_round(self._scheduler, orders, report_phase)
        known = {capture.fingerprint for capture in self._captures}
        self._captures += captures
        for capture in captures:
            evidence = self._add(evidence, capture, with_history=capture.fingerprint not in known)
            known.add(capture.fingerprint)
        return evidence

    def _order(self, slot: Slot, now: float) -> Order:
        second = None if slot.delay is None else second_after(now, slot.delay)
        placement = Placement(slot.later_than, self._without, on=slot.guest, second=second)
        timed = self._captures_of(slot.role, "log") or self._captures[:1]
        seconds_by_step = zip(*(capture.run.step_seconds for capture in timed), strict=False)
        pace = [max(seconds) for seconds in seconds_by_step]
        return Order(self._plans[slot.role], slot.arm, self._store, self._pins, placement, pace)

    def _add(self, evidence: Evidence, capture: Capture, *, with_history: bool) -> Evidence:
        """Add a run to the evidence and, if `with_history`, the stored runs that it has to agree with."""
        role = capture.request.role
        if capture.arm == "pin" and role == "main" and not evidence.of("pin"):
            source = stored_source(self._plans[role], capture, self._pin_from)
            if source:
                self._history.append(source)
                evidence = replace(evidence, source=run_of(source))
        if with_history:
            own = {other.folder.name for other in [*self._captures, *self._journal.pending()]}
            stored = [
                other for other in self._store.matching(capture.fingerprint) if other.folder.name not in own
            ]
            evidence = self._with_history(evidence, stored, role)
        return replace(evidence, runs=(*evidence.runs, _twin(capture)))

    def _with_history(self, evidence: Evidence, stored: list[Capture], role: str) -> Evidence:
        """Add the sound ones among these earlier runs of a workload to the history."""
        self._history += stored
        sound = (replace(run, role=role) for run in map(_twin, stored) if not run.faults)
        return replace(evidence, history=(*evidence.history, *sound))

    def _changed_files(self) -> set[str]:
        """Return the probe's files that changed during the check, and the libraries that did so on some guest."""
        changed = {str(path) for plan in self._plans.values() for path in plan.changed_files()}
        for guest in {capture.request.guest for capture in self._captures}:
            there = [capture for capture in self._captures if capture.request.guest == guest]
            changed |= changed_libraries(map(libraries_of, there))
        return changed


def _label(evidence: Evidence, slots: list[Slot]) -> str:
    """Return the progress message of a round."""
    if len(slots) > 1:
        taken = len(evidence.runs)
        return f"runs {taken + 1} to {taken + len(slots)}, {_in_words(slots)}"
    (slot,) = slots
    label = f"{slot.arm} run {len(evidence.of(slot.arm, role=slot.role)) + 1}"
    return f"control, {label}" if slot.role == "control" else label


def _in_words(slots: list[Slot]) -> str:
    """Count runs by their arm, as in "2 log, 5 pin, 6 of the control"."""
    kinds = Counter(slot.arm if slot.role == "main" else "of the control" for slot in slots)
    return ", ".join(f"{number} {kind}" for kind, number in kinds.items())
