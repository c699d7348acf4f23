"""The runs of a hunt. They go to a scratch store: they are questions, not evidence about any probe."""

import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.faults import faults
from twinrun.captures.notes import Notes
from twinrun.captures.store import Store
from twinrun.errors import UsageError
from twinrun.hunting.catalogue import SourceKind, catalogue_for
from twinrun.hunting.pinning import Pinning
from twinrun.hunting.sites import Site, merged, objection, sightings
from twinrun.probe.hook_schema import HookSpec
from twinrun.probe.load import Probe
from twinrun.probe.plan import Plan, digest_of, make_plan
from twinrun.progress import Progress
from twinrun.runner.job import Arm
from twinrun.running.order import Order, Placement
from twinrun.running.pins import bind_pins
from twinrun.running.scheduler import Scheduler
from twinrun.verdicts.evidence import Run, run_of
from twinrun.wording import count

_SLOWDOWN, _GRACE = 8, 5.0
"""A pinned run that takes this many times as long as a watched one, and these seconds more, is stuck."""


class Trials:
    """The `Experiment` of the search."""

    def __init__(self, probe: Probe, scheduler: Scheduler, scratch: Store, progress: Progress) -> None:
        self.probe, self.scheduler, self.scratch, self.progress = probe, scheduler, scratch, progress
        hooks = probe.spec.hooks
        self.given = [name for name, hook in hooks.items() if any(pin.has_values for pin in hook.pin)]
        """The probe's pins with values are the user's experiment, so every trial has them."""
        self.own = [Site(name, None) for name, hook in hooks.items() if hook.pin and name not in self.given]
        self.by_result: dict[str, Capture] = {}
        self.refused: dict[Site, str] = {}
        self.sometimes: set[Site] = set()
        """Those that some run did not reach."""
        self.runs, self.slowest = 0, 0.0
        self._last_run: dict[str, Run] = {}
        """The last run with each set of hooks."""
        self._pace: list[float] = []
        self.first = self._take(make_plan(probe), "log" if hooks else "bare", "as it is")
        self._pace = self.first.run["step_seconds"]

    @cached_property
    def pinning(self) -> Pinning:
        return Pinning(catalogue_for(self.first.run["system"]), self.probe.spec.hooks, {})

    def kind(self, site: Site) -> SourceKind:
        return self.pinning.catalogue.sources[site.source].kind if site.caller else "hook"

    def candidates(self, *kinds: SourceKind) -> list[Site]:
        """The callers of one function are neighbours, so that the search can rule them out together."""
        order = list(self.pinning.catalogue.sources)
        reached = [site for site in self.own if self.first.calls[site.source]]
        reached += sorted(self.pinning.seen, key=lambda site: order.index(site.source))
        return [site for site in reached if self.kind(site) in kinds and site not in self.refused]

    def baseline(self, runs: int) -> list[Capture]:
        """Two sound runs that disagree with nothing added, or none."""
        plan = self._plan((), {}) if self.given else make_plan(self.probe)
        seen = {} if self.probe.spec.hooks else {self.first.result: self.first}
        for number in range(runs):
            capture = self._take(plan, "pin" if self.given else "bare", "as it is", later=number == 1)
            if faults(capture):
                break
            if len(seen := {capture.result: capture} | seen) > 1:
                return list(seen.values())
        return []

    def watch(self, pinned: Collection[Site] = ()) -> Capture:
        """A run that logs every source."""
        plan = self._plan(pinned, self.pinning.write(pinned, watching=True))
        capture = self._take(plan, "pin" if plan.has_pins else "log", "watching the sources")
        self.slowest = max([self.slowest, *capture.run["step_seconds"]])
        return capture

    def learn(self, captures: Iterable[Capture]) -> bool:
        """Whether these runs reached a site that no earlier one did."""
        known = self.pinning
        for capture in captures:
            seen = merged([self.pinning.seen, sightings(capture, known.hooks)])
            self.pinning = replace(known, seen=seen)
            size = Notes(capture).pointer_size
            for site, sighting in seen.items():
                if why := objection(known.catalogue, site, sighting, size):
                    self.refused[site] = why
        return len(self.pinning.seen) > len(known.seen)

    def __call__(self, pinned: Collection[Site], *, shaken: bool = False, later: bool = False) -> str | None:
        hooks = self.pinning.write(pinned, shaken=self.candidates("clock") if shaken else ())
        plan = self._plan(pinned, hooks)
        for step in plan.workload["steps"]:
            step["timeout"] = min(step["timeout"], _SLOWDOWN * self.slowest + _GRACE)
        try:
            capture = self._take(
                plan, "pin" if plan.has_pins else "log", count(len(pinned), "pin"), later=later
            )
        except UsageError:
            # The probe was sound when it was watched, so a caller's module has not loaded this time.
            if not hooks:
                raise
            return None
        sound = not faults(capture, pins=False)
        if sound and not shaken:
            self._note_silent(capture, hooks)
        if not sound or self.by_result.setdefault(capture.result, capture) is not capture:
            shutil.rmtree(capture.folder)
        return capture.result if sound else None

    def _note_silent(self, capture: Capture, hooks: Mapping[str, Any]) -> None:
        for name, number, _, tally in capture.tallies:
            if name in hooks and not tally["pinned"]:
                self.sometimes.add(Site(self.pinning.hooks[name][0], hooks[name]["pin"][number]["caller"]))

    def _plan(self, pinned: Collection[Site], added: Mapping[str, Any]) -> Plan:
        hooks = dict(self.probe.spec.hooks)
        for site in self.own:
            if site not in pinned:
                hooks[site.source] = hooks[site.source].model_copy(update={"pin": ()})
        hooks |= {name: HookSpec.model_validate(hook) for name, hook in added.items()}
        return make_plan(replace(self.probe, spec=self.probe.spec.model_copy(update={"hooks": hooks})))

    def _take(self, plan: Plan, arm: Arm, what: str, *, later: bool = False) -> Capture:
        self.runs += 1
        self.progress(f"run {self.runs}, {what}")
        pins = bind_pins(plan, logged=self.first) if arm == "pin" else None
        setup = digest_of([arm, pins.instrument if pins else plan.instrument])
        earlier = [self._last_run[setup]] if later and setup in self._last_run else []
        capture = self.scheduler.take(Order(plan, arm, self.scratch, pins, Placement(earlier), self._pace))
        self._last_run[setup] = run_of(capture)
        return capture

    def publish(self, captures: Iterable[Capture], store: Store) -> list[Capture]:
        """Copies runs that are evidence after all into the user's store."""
        try:
            copies = [shutil.copytree(each.folder, store.root / each.folder.name) for each in captures]
        except OSError as error:
            raise UsageError(
                f"Cannot write a capture in {store.root}: {error.strerror}.",
                "Make room, or choose another with --captures.",
            ) from None
        return list(map(open_capture, copies))
