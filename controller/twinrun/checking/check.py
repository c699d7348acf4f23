"""The two-process control: takes runs until they carry a verdict."""

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.captures.opening import opened
from twinrun.captures.store import DEFAULT, Store
from twinrun.checking.judge import judge
from twinrun.checking.placement import across_guests
from twinrun.checking.result import CheckResult, conclude
from twinrun.checking.schedule import gather
from twinrun.errors import UsageError
from twinrun.guests.session import Session
from twinrun.guests.waiting import WAITING, BusyError
from twinrun.predictions.evaluate import evaluate
from twinrun.probe.load import Probe, load_probe
from twinrun.probe.plan import Plan, make_plan
from twinrun.progress import Progress, quiet
from twinrun.runner.job import Arm
from twinrun.running.fleet import choose
from twinrun.running.pins import Pins, bind_pins, needs_logged_run, parse_seeds
from twinrun.running.replay_source import stored_source
from twinrun.running.take import take
from twinrun.verdicts.evidence import Evidence, Run, next_second, run_of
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
    guests, store = choose(guest), Store(captures)
    with ExitStack() as stack:
        purpose = f"a check of {loaded.path.name}"
        sessions = [stack.enter_context(Session(each, purpose, patient=len(guests) == 1)) for each in guests]
        result = Check(loaded, sessions, store, progress, seeds, pin_from).settle(runs, order_seed)
    result = replace(
        result, predictions=evaluate(loaded.spec, result.captures, result.verdict, withheld=loaded.withheld)
    )
    return keep(result, store, "check", loaded, runs=runs, seeds=seeds, pin_from=pin_from, guest=guest)


def require_twins(runs: int | None) -> None:
    if runs is not None and runs < 2:
        raise UsageError("One run proves nothing.", "Ask for 2 runs or more.")


def _arms_of(plan: Plan) -> tuple[Arm, ...]:
    """Return the probe's arms. The log arm goes first, so that a wrong hook shows at once."""
    if plan.has_pins:
        return ("log", "bare", "pin")
    if plan.probe.spec.hooks:
        return ("log", "bare")
    return ("bare",)


def _acts_on_a_guess(plan: Plan) -> bool:
    """Return whether a step acts on the program after `wait_hook`, for which a bare run waits a set time."""
    verbs = [step["do"] for step in plan.workload["steps"]]
    if "wait_hook" not in verbs:
        return False
    later = verbs[verbs.index("wait_hook") :]
    return any(not verb.startswith("wait_") and verb != "sleep" for verb in later)


def _twin(capture: Capture) -> Run:
    """Return a run with its environment, which decides whether stored runs are true twins of today's."""
    return replace(run_of(capture), environment=environment_of(capture))


class Check:
    def __init__(
        self,
        probe: Probe,
        sessions: Sequence[Session],
        store: Store,
        progress: Progress,
        seeds: Sequence[str] = (),
        pin_from: Path | str | None = None,
    ) -> None:
        self.sessions, self.store, self.progress = sessions, store, progress
        self._busy: set[Session] = set()
        self.plans = {"main": make_plan(probe)} | (
            {"control": make_plan(probe, "control")} if probe.spec.control else {}
        )
        main = self.plans["main"]
        self._start = Evidence(
            runs=(),
            arms=_arms_of(main),
            has_control="control" in self.plans,
            guessed_waits=tuple(role for role, plan in self.plans.items() if _acts_on_a_guess(plan)),
        )
        self.captures: list[Capture] = []
        self.history: list[Capture] = []
        given, source = parse_seeds(main, seeds), opened(pin_from) if pin_from else None
        self._pin_from = source
        self._bind: Callable[[Capture | None], Pins] = lambda logged: bind_pins(
            main, seeds=given, pin_from=source, logged=logged
        )
        self.pins = (
            self._bind(None) if source or (main.has_pins and not needs_logged_run(main, given)) else None
        )

    def settle(self, runs: int | None, order_seed: int | None = None) -> CheckResult:
        if order_seed is None:
            order_seed = random.SystemRandom().getrandbits(32)
        evidence = gather(self._start, self._take, runs, random.Random(order_seed))
        changed = {str(path) for plan in self.plans.values() for path in plan.changed_files()}
        for session in self.sessions:
            there = [each for each in self.captures if each.request.guest == session.guest.name]
            changed |= changed_libraries(map(libraries_of, there))
        evidence = replace(evidence, changed=tuple(sorted(changed)))
        judgement = judge(evidence)
        guests = {each.folder.name: each.request.guest for each in self.captures}
        held, notes = across_guests(judgement, evidence, guests)
        result = conclude(judgement.noting(*notes), self.captures, self.history)
        return replace(result, across_guests=held, order_seed=order_seed)

    def _take(self, evidence: Evidence, role: str, arm: Arm, after: list[Run]) -> Evidence:
        logged = [each for each in self.captures if each.arm == "log" and each.request.role == role]
        if arm == "pin" and self.pins is None:
            self.pins = self._bind(logged[0])
        label = f"{arm} run {len(evidence.of(arm, role=role)) + 1}"
        if role == "control":
            label = f"control, {label}"
        self.progress(label)
        paced = logged or self.captures[:1]
        capture = self._place(
            [each for each in self.captures if (each.request.role, each.arm) == (role, arm)],
            lambda session: take(
                session,
                self.store,
                self.plans[role],
                arm,
                self.pins,
                not_before=next_second(after),
                pace=[max(each) for each in zip(*(one.run["step_seconds"] for one in paced), strict=False)],
                progress=lambda text: self.progress(text if text.startswith(WAITING) else f"{label}: {text}"),
            ),
        )
        return self._add(evidence, role, capture)

    def _add(self, evidence: Evidence, role: str, capture: Capture) -> Evidence:
        """Add a run to the evidence, with the stored runs that it has to agree with."""
        if capture.arm == "pin" and role == "main" and not evidence.of("pin"):
            source = stored_source(self.plans[role], capture, self._pin_from)
            if source:
                self.history.append(source)
                evidence = replace(evidence, source=run_of(source))
        fingerprint = capture.fingerprint
        stored = []
        if all(each.fingerprint != fingerprint for each in self.captures):
            stored = [each for each in self.store.matching(fingerprint) if each.folder != capture.folder]
        self.captures.append(capture)
        self.history += stored
        sound = (replace(run, role=role) for run in map(_twin, stored) if not run.faults)
        return replace(evidence, runs=(*evidence.runs, _twin(capture)), history=(*evidence.history, *sound))

    def _place(self, twins: list[Capture], take_on: Callable[[Session], Capture]) -> Capture:
        """On the guest that has had the fewest of its twins, and is free. The first two are on different ones."""
        had = Counter(each.request.guest for each in twins)
        others = [each for each in self.sessions if len(twins) != 1 or not had[each.guest.name]]
        told = set()
        while True:
            for session in sorted(
                others or self.sessions, key=lambda each: (each in self._busy, had[each.guest.name])
            ):
                try:
                    return take_on(session)
                except BusyError as busy:
                    self._busy.add(session)
                    if str(busy) not in told:
                        told.add(str(busy))
                        self.progress(str(busy))
