"""The two-process control: takes runs until they carry a verdict."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.store import DEFAULT, Store
from twinrun.errors import UsageError
from twinrun.guests.fleet import choose
from twinrun.guests.session import Session
from twinrun.guests.waiting import WAITING, BusyError
from twinrun.operations.check_result import CheckResult, conclude
from twinrun.operations.findings import keep
from twinrun.operations.pins import Pins, bind_pins, needs_logged_run, parse_seeds
from twinrun.operations.predictions import evaluate
from twinrun.operations.take import take
from twinrun.probe.load import Probe, load_probe
from twinrun.probe.plan import make_plan
from twinrun.progress import Progress, quiet
from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Evidence, Run, agree, apart, next_second, run_of
from twinrun.verdicts.judge import Judgement, judge
from twinrun.verdicts.placement import across_guests

CHEAP_SECONDS = 1.5
"""What an arm may spend on runs beyond its two, for a surer verdict."""
_BYTES_A_SECOND = 100e6
"""What a capture's size adds to its cost."""
MOST_RUNS = 10
SURE_RUNS, SURE_SECONDS = 6, 15.0
"""Fewer agreeing runs miss one of two equally likely outcomes over 1 time in 20. A check spends this to reach them."""
EXTRA_RUNS = 20
"""How many more a verdict may ask for, or three times as many if runs are cheap."""
_SPACED_EXTRAS = 6
ENOUGH_TO_EXPLAIN = 3


def check(
    probe: Path | str,
    *,
    runs: int | None = None,
    pin_from: Path | str | None = None,
    seeds: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
    guest: str | Sequence[str] = "local",
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> CheckResult:
    """`runs` is the least for each arm. By default it is 2, and up to 10 where runs are cheap."""
    require_twins(runs)
    loaded = load_probe(probe, variables)
    guests, store = choose(guest), Store(captures)
    with ExitStack() as stack:
        purpose = f"a check of {loaded.path.name}"
        sessions = [stack.enter_context(Session(each, purpose, patient=len(guests) == 1)) for each in guests]
        result = Check(loaded, sessions, store, progress, seeds, pin_from).settle(runs)
    result = replace(result, predictions=evaluate(loaded.spec, result.captures, result.verdict))
    return keep(result, store, "check", loaded, runs=runs, seeds=seeds, pin_from=pin_from, guest=guest)


def require_twins(runs: int | None) -> None:
    if runs is not None and runs < 2:
        raise UsageError("One run proves nothing.", "Ask for 2 runs or more.")


def _cost(capture: Capture) -> float:
    stored = sum(digest["size"] for digest in capture.run["files"].values())
    return capture.run["seconds"] + stored / _BYTES_A_SECOND + 0.001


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
        # The log arm goes first: a wrong hook shows at once, and the others take their values and pace from it.
        wanted: dict[Arm, object] = {"log": probe.spec.hooks, "bare": True, "pin": main.has_pins}
        self.evidence = Evidence(
            (), tuple(arm for arm in wanted if wanted[arm]), has_control="control" in self.plans
        )
        self.captures: list[Capture] = []
        self.history: list[Capture] = []
        given, source = parse_seeds(main, seeds), open_capture(pin_from) if pin_from else None
        self._bind: Callable[[Capture | None], Pins] = lambda logged: bind_pins(
            main, seeds=given, pin_from=source, logged=logged
        )
        self.pins = (
            self._bind(None) if source or (main.has_pins and not needs_logged_run(main, given)) else None
        )

    def settle(self, runs: int | None) -> CheckResult:
        targets: dict[Arm, int] = {}
        while arms := [arm for arm in self.evidence.arms if self._wants_more(arm, targets.get(arm, 2), runs)]:
            for arm in arms:
                done = self.evidence.of(arm)
                halfway = len(done) >= targets.get(arm, 2) / 2
                capture = self._take(
                    "main", arm, done[:1] if halfway and agree(done) and not apart(done) else []
                )
                if self.evidence.runs[-1].faults:
                    return self._conclude(judge(self.evidence))
                affordable = int(CHEAP_SECONDS / _cost(capture))
                targets[arm] = runs or max(targets.get(arm, 2), min(affordable, MOST_RUNS))
        cheap = min(targets.values()) >= MOST_RUNS
        spare = 0.0 if runs else SURE_SECONDS
        for extra in range(EXTRA_RUNS * (3 if cheap else 1)):
            judgement = judge(self.evidence)
            wants = judgement.wants
            if 0 < len(judgement.agreeing) < SURE_RUNS:
                cheapest = min(self._repeatable(judgement), key=_cost)
                spare -= _cost(cheapest)
                wants = ("main", cheapest.arm) if spare >= 0 else None
            if not wants:
                break
            role, arm = wants
            done = self.evidence.of(arm, role=role)
            # Bare runs in new seconds soon show up a program that reads the clock.
            spaced = not apart(done) or (arm == "bare" and extra < _SPACED_EXTRAS)
            self._take(role, arm, done if spaced else [])
        changed = {str(path) for plan in self.plans.values() for path in plan.changed_files()}
        self.evidence = replace(self.evidence, changed=tuple(sorted(changed)))
        return self._conclude(judge(self.evidence))

    def _repeatable(self, judgement: Judgement) -> list[Capture]:
        """The agreeing runs whose twins would agree too: so not the logged run that pins replay."""
        agreeing = [each for each in self.captures if each.folder.name in judgement.agreeing]
        return [each for each in agreeing if each.arm == "pin"] or agreeing

    def _wants_more(self, arm: Arm, target: int, asked: int | None) -> bool:
        done = self.evidence.of(arm)
        # Once every unpinned run has differed from every other, more of them would say nothing new.
        unpinned = [run.result for run in self.evidence.of("bare", "log")]
        settled = not agree(done) if arm == "pin" else len(set(unpinned)) == len(unpinned)
        return len(done) < (min(target, ENOUGH_TO_EXPLAIN) if settled and not asked else target)

    def _take(self, role: str, arm: Arm, after: list[Run]) -> Capture:
        logged = [each for each in self.captures if each.arm == "log" and each.manifest["role"] == role]
        if arm == "pin" and self.pins is None:
            self.pins = self._bind(logged[0])
        label = f"{'control, ' * (role == 'control')}{arm} run {len(self.evidence.of(arm, role=role)) + 1}"
        self.progress(label)
        paced = logged or self.captures[:1]
        capture = self._place(
            [each for each in self.captures if (each.manifest["role"], each.arm) == (role, arm)],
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
        fingerprint = capture.manifest["fingerprint"]
        stored = []
        if all(each.manifest["fingerprint"] != fingerprint for each in self.captures):
            stored = [each for each in self.store.matching(fingerprint) if each.folder != capture.folder]
        self.captures.append(capture)
        self.history += stored
        sound = (replace(run, role=role) for run in map(run_of, stored) if not run.faults)
        self.evidence = replace(
            self.evidence,
            runs=(*self.evidence.runs, run_of(capture)),
            history=(*self.evidence.history, *sound),
        )
        return capture

    def _place(self, twins: list[Capture], take_on: Callable[[Session], Capture]) -> Capture:
        """On the guest that has had the fewest of its twins, and is free. The first two are on different ones."""
        had = Counter(each.manifest["guest"] for each in twins)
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

    def _conclude(self, judgement: Judgement) -> CheckResult:
        guests = {each.folder.name: each.manifest["guest"] for each in self.captures}
        held, notes = across_guests(judgement, self.evidence, guests)
        result = conclude(replace(judgement, notes=(*judgement.notes, *notes)), self.captures, self.history)
        return replace(result, across_guests=held)
