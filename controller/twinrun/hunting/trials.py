"""Takes the runs of a hunt. They go to a scratch store, since they are questions and no evidence about any probe."""

import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.faults import faults
from twinrun.captures.notes import read_notes
from twinrun.captures.store import Store
from twinrun.errors import UsageError
from twinrun.hunting.catalogue import SourceKind, catalogue_for
from twinrun.hunting.pinning import Pinning
from twinrun.hunting.sites import Site, merged, objection, sites_called
from twinrun.probe.hooks.schema import HookSpec
from twinrun.probe.load import Probe
from twinrun.probe.plan import Plan, digest_of, make_plan
from twinrun.progress import Progress
from twinrun.runner.job import Arm
from twinrun.running.order import Order, Placement
from twinrun.running.pins import bind_pins
from twinrun.running.scheduler import Scheduler
from twinrun.running.scratch import ScratchStore
from twinrun.verdicts.evidence import Run, run_of
from twinrun.wording import count

_SLOWDOWN = 8
"""A pinned run is stuck if a step takes this many times as long as in a watched one, and `_GRACE` seconds more."""
_GRACE = 5.0


class Trials:
    """Runs a probe with chosen sites pinned, and remembers what the runs showed. It is the search's `Experiment`.

    Making one takes the first run, of the probe as it is.
    """

    def __init__(self, probe: Probe, scheduler: Scheduler, scratch: ScratchStore, progress: Progress) -> None:
        self.probe, self.scheduler, self.progress = probe, scheduler, progress
        hooks = probe.spec.hooks
        self.given = [name for name, hook in hooks.items() if any(pin.has_values for pin in hook.pin)]
        """The probe's hooks whose pins have values. They are the user's experiment, so every trial has them."""
        self.own = [Site(name, None) for name, hook in hooks.items() if hook.pin and name not in self.given]
        """The probe's other pins, which are candidates like any site."""
        self.by_result: dict[str, Capture] = {}
        """One sound run for each result that the search has met."""
        self.refused: dict[Site, str] = {}
        """The sites that must not be pinned, each with the reason."""
        self.sometimes: set[Site] = set()
        """The pinned sites that some run did not reach."""
        self.tries_system_dlls = False
        """Whether callers in system DLLs are candidates. Graphics, sound and COM read clocks all the time."""
        self.runs = 0
        self._scratch = scratch
        self._slowest_step = 0.0
        self._last_run: dict[str, Run] = {}
        """The last run with each set of hooks and pins."""
        self._pace: list[float] = []
        self.first = self._take(make_plan(probe), "log" if probe.spec.is_instrumented else "bare", "as it is")
        self._pace = self.first.run.step_seconds

    @cached_property
    def pinning(self) -> Pinning:
        """The sites that are known so far. There are none until `learn` replaces this."""
        return Pinning(catalogue_for(self.first.run.system), self.probe.spec.hooks, {})

    def candidates(self, *kinds: SourceKind) -> list[Site]:
        """Return the sites of these kinds that were reached and may be pinned.

        The callers of one function are neighbours, so that the search can rule them out together.
        Those in system DLLs come last, since the search prefers the earlier ones.
        """
        sources = list(self.pinning.catalogue.sources)
        reached = [site for site in self.own if self.first.calls[site.source]]
        reached += sorted(self._in_play(), key=lambda site: (site.in_system_dll, sources.index(site.source)))
        return [site for site in reached if self._kind(site) in kinds and site not in self.refused]

    def set_aside(self) -> list[Site]:
        """Return the sites in system DLLs, for as long as they are no candidates."""
        return [site for site in self.pinning.seen if site.in_system_dll and not self.tries_system_dlls]

    def baseline(self, runs: int) -> list[Capture]:
        """Run the probe with nothing added, up to that many times. Return two sound runs that disagree, or none."""
        plan = self._plan((), {}) if self.given else make_plan(self.probe)
        # If the probe has hooks, the first run had them too, and so is no twin of these.
        reference = None if self.probe.spec.is_instrumented else self.first
        for number in range(runs):
            capture = self._take(plan, "pin" if self.given else "bare", "as it is", later=number == 1)
            if faults(capture):
                break
            if reference is None:
                reference = capture
            elif capture.result != reference.result:
                return [capture, reference]
        return []

    def watch(self, pinned: Collection[Site] = ()) -> Capture:
        """Take a run that logs every source, with these sites pinned."""
        plan = self._plan(pinned, self.pinning.write(pinned, watching=True))
        capture = self._take(plan, _hooked_arm(plan), "watching the sources")
        self._slowest_step = max([self._slowest_step, *capture.run.step_seconds])
        return capture

    def learn(self, captures: Iterable[Capture]) -> bool:
        """Note the sites that these runs reached, and return whether any is new and not set aside."""
        before, in_play = self.pinning, len(self._in_play())
        for capture in captures:
            seen = merged([self.pinning.seen, sites_called(capture, before.hooks)])
            self.pinning = replace(before, seen=seen)
            pointer_size = read_notes(capture).pointer_size
            for site, calls in seen.items():
                if why := objection(before.catalogue, site, calls, pointer_size):
                    self.refused[site] = why
        return len(self._in_play()) > in_play

    def __call__(self, pinned: Collection[Site], *, shaken: bool = False, later: bool = False) -> str | None:
        """Take a run for the search, and return its result, or None if it broke. `Experiment` has the options."""
        hooks = self.pinning.write(pinned, shaken=self.candidates("clock") if shaken else ())
        plan = self._plan(pinned, hooks)
        for step in plan.workload["steps"]:
            step["timeout"] = min(step["timeout"], _SLOWDOWN * self._slowest_step + _GRACE)
        try:
            capture = self._take(plan, _hooked_arm(plan), count(len(pinned), "pin"), later=later)
        except UsageError:
            # The probe was sound when it was watched, so a caller's module has not loaded this time.
            if not hooks:
                raise
            return None
        if faults(capture, pins=False):
            self._scratch.discard(capture)
            return None
        if not shaken:
            self._note_unreached(capture, hooks)
        if capture.result in self.by_result:
            shutil.rmtree(capture.folder)
        else:
            self.by_result[capture.result] = capture
        return capture.result

    def publish(self, captures: Iterable[Capture], store: Store) -> list[Capture]:
        """Copy runs that are evidence after all into the user's store, and return the copies."""
        try:
            copies = [
                shutil.copytree(capture.folder, store.root / capture.folder.name) for capture in captures
            ]
        except OSError as error:
            raise UsageError(
                f"Cannot write a capture in {store.root}: {error.strerror}.",
                "Make room, or choose another with --captures.",
            ) from None
        return list(map(open_capture, copies))

    def _in_play(self) -> list[Site]:
        set_aside = set(self.set_aside())
        return [site for site in self.pinning.seen if site not in set_aside]

    def _kind(self, site: Site) -> SourceKind:
        return self.pinning.catalogue.sources[site.source].kind if site.caller else "hook"

    def _note_unreached(self, capture: Capture, hooks: Mapping[str, Any]) -> None:
        """Remember the sites that these hooks would have pinned, and that this run never called."""
        for name, number, _, tally in capture.tallies:
            if name in hooks and not tally.pinned:
                self.sometimes.add(
                    Site(self.pinning.hooks[name].source, hooks[name]["pin"][number]["caller"])
                )

    def _plan(self, pinned: Collection[Site], added: Mapping[str, Any]) -> Plan:
        """Return the probe's plan with hooks added, and with only those of its own candidates that are `pinned`."""
        hooks = dict(self.probe.spec.hooks)
        for site in self.own:
            if site not in pinned:
                hooks[site.source] = hooks[site.source].model_copy(update={"pin": ()})
        hooks |= {name: HookSpec.model_validate(hook) for name, hook in added.items()}
        return make_plan(replace(self.probe, spec=self.probe.spec.model_copy(update={"hooks": hooks})))

    def _take(self, plan: Plan, arm: Arm, what: str, *, later: bool = False) -> Capture:
        """Take one run. If `later`, it starts in a later second than the last with the same hooks and pins."""
        self.runs += 1
        self.progress(f"run {self.runs}, {what}")
        pins = bind_pins(plan, logged=self.first) if arm == "pin" else None
        setup = digest_of([arm, pins.instrument if pins else plan.instrument])
        twins = [self._last_run[setup]] if later and setup in self._last_run else []
        order = Order(plan, arm, self._scratch, pins, Placement(later_than=twins), self._pace)
        capture = self.scheduler.take(order)
        self._last_run[setup] = run_of(capture)
        return capture


def _hooked_arm(plan: Plan) -> Arm:
    return "pin" if plan.has_pins else "log"
