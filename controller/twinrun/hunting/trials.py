"""Turns what a hunt wants to know into trial runs, and reads their captures."""

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.faults import faults
from twinrun.captures.notes import read_notes
from twinrun.captures.store import Store
from twinrun.checking.plan import needs_pace
from twinrun.diffing.results import result_of
from twinrun.errors import UsageError
from twinrun.hunting.catalogue import SourceKind, catalogue_for, unused_name
from twinrun.hunting.causes import loader
from twinrun.hunting.pinning import Pinning
from twinrun.hunting.questions import Answer, Question, Questions
from twinrun.hunting.sites import Site, callers_of, merged, objection, sites_called
from twinrun.hunting.trial_runs import Trial, TrialRuns
from twinrun.probe.hooks.schema import HookSpec
from twinrun.probe.load import Probe
from twinrun.probe.plan import Plan, make_plan
from twinrun.runner.job import Arm
from twinrun.running.misplaced import misplaced
from twinrun.running.pins import bind_pins
from twinrun.verdicts.surroundings import differing_libraries, environment_of, libraries_of
from twinrun.wording import count

_SLOWDOWN = 8
"""A pinned run is stuck if a step takes this many times as long as in a watched one, and `_GRACE` seconds more."""
_GRACE = 5.0
WATCHED_RUNS = 2
"""How many runs list the candidates."""


@dataclass(frozen=True)
class Held:
    """What a run has held still, besides the answers of calls."""

    addresses: bool = False
    fill: int | None = None
    """The byte that each fresh block of memory is filled with."""
    loader_bytes: bool = False


class Trials:
    """Runs a probe with chosen sites pinned, and remembers what the runs showed.

    Making one takes the first run, of the probe as it is.
    """

    def __init__(self, probe: Probe, runs: TrialRuns) -> None:
        self.probe, self.runs = probe, runs
        hooks = probe.spec.hooks
        self.given = [name for name, hook in hooks.items() if any(pin.has_values for pin in hook.pin)]
        """The probe's hooks whose pins have values. They are the user's experiment, so every trial has them."""
        self.own = [Site(name, None) for name, hook in hooks.items() if hook.pin and name not in self.given]
        """The probe's other pins, which are candidates like any site."""
        self.by_result: dict[str, Capture] = {}
        """One sound run for each result that the search has met."""
        self.refused: dict[Site, str] = {}
        """The sites that must not be pinned, each with the reason."""
        self.caller_functions: dict[Site, str] = {}
        """The name of the function that each site lies in, where that is known."""
        self.sometimes: set[Site] = set()
        """The pinned sites that some run did not reach."""
        self.tries_system_dlls = False
        """Whether callers in system DLLs are candidates. Graphics, sound and COM read clocks all the time."""
        self.held = Held()
        """What every run from now on has held still."""
        self.own_callers: defaultdict[str, set[str]] = defaultdict(set)
        """The callers of each of the probe's own hooks that has a pin."""
        self.published: set[str] = set()
        """The names of the runs that this hunt has put into the user's store."""
        self.unpinned_results: list[str] = []
        """The results of the runs that looked for a variation, in their order."""
        self.questions = Questions(self._answer, runs.scheduler.guests)
        """What the search asks."""
        self._slowest_step = 0.0
        self._early_baseline: list[Capture] = []
        self._early_watches: list[Capture] = []
        """Runs that idle guests took beside the first, before they were asked for."""
        self.first = self._take_first()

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

    def pinnable(self) -> list[Site]:
        """Return the candidates of every kind."""
        return self.candidates(*get_args(SourceKind))

    def set_aside(self) -> list[Site]:
        """Return the sites in system DLLs, for as long as they are no candidates."""
        return [site for site in self.pinning.seen if site.in_system_dll and not self.tries_system_dlls]

    def varied_before(self, store: Store) -> bool:
        """Return whether the store has a true twin of the first run with another result, as after a check."""
        first = self.first
        own = {capture.folder.name for capture in self.runs.journal.resumed}
        return not self.given and any(
            result_of(stored) != result_of(first)
            and stored.folder.name not in own
            and stored.request.guest == first.request.guest
            and environment_of(stored) == environment_of(first)
            and not differing_libraries(libraries_of(stored), libraries_of(first))
            and not faults(stored)
            for stored in store.matching(first.fingerprint)
        )

    def baseline(self, runs: int) -> list[Capture]:
        """Run the probe with nothing added, up to that many times. Return two sound runs that disagree, or none."""
        # If the probe has hooks, the first run had them too, and so is no twin of these.
        reference = None if self.probe.spec.is_instrumented else self.first
        self.unpinned_results = [result_of(reference)] if reference else []
        for capture in self._baseline_runs(runs):
            if faults(capture):
                break
            self.unpinned_results.append(result_of(capture))
            if reference is None:
                reference = capture
            elif result_of(capture) != result_of(reference):
                return [capture, reference]
        return []

    def watch(self, pinned: Collection[Site] = (), *, may_break: bool = False) -> Capture:
        """Return a run that logs every source, with these sites pinned."""
        if self._early_watches and not pinned:
            capture = self._early_watches.pop(0)
        else:
            (capture,) = self._take([replace(self._watching(self.pinning, pinned), may_break=may_break)])
        self._slowest_step = max([self._slowest_step, *capture.run.step_seconds])
        return capture

    def take_pinned(
        self, each_holding: Sequence[Held], added: Mapping[str, Any], what: str, *, in_turn: bool = False
    ) -> list[Capture]:
        """Take a run with every candidate pinned and these hooks added, for each `Held`. Return the sound ones.

        With `in_turn`, the second run follows the first on its guest, and so finds whatever that has left there.
        """
        pinned = self.pinnable()
        hooks = {**self.pinning.write(pinned), **added}
        plans = [make_plan(self._probe_with(pinned, hooks, held)) for held in each_holding]
        waiting = [replace(self._trial(plan, _hooked_arm(plan), what), may_break=True) for plan in plans]
        captures = self._take([waiting.pop(0)]) if in_turn else []
        if in_turn and waiting:
            waiting[0] = replace(waiting[0], later=True)
        at_once = len(self.questions.guests)
        for start in range(0, len(waiting), at_once):
            captures += self._take(waiting[start : start + at_once])
        sound = [capture for capture in captures if not faults(capture, pins=False)]
        self._slowest_step = max(
            [self._slowest_step, *(step for run in sound for step in run.run.step_seconds)]
        )
        return sound

    def hooks_that_hold(self, held: Held) -> dict[str, dict[str, Any]]:
        """Return the hooks that hold these things still. Addresses need none."""
        hooks = {} if held.fill is None else self.pinning.filling(held.fill)
        if held.loader_bytes:
            hooks[unused_name("loader", self.probe.spec.hooks)] = loader.HOOK
        return hooks

    def learn(self, captures: Iterable[Capture]) -> bool:
        """Note the sites that these runs reached, and return whether any is new and not set aside."""
        before, in_play = self.pinning, len(self._in_play())
        for capture in captures:
            seen = merged([self.pinning.seen, sites_called(capture, before.hooks)])
            self.pinning = replace(before, seen=seen)
            notes = read_notes(capture)
            for name in (*self.given, *(site.source for site in self.own)):
                self.own_callers[name] |= callers_of(capture, name)
            for site, calls in seen.items():
                if site.caller and (function := notes.functions.calling(site.caller)):
                    self.caller_functions[site] = function
                if why := objection(before.catalogue, site, calls, notes.pointer_size):
                    self.refused[site] = why
        return len(self._in_play()) > in_play

    def publish(self, captures: Iterable[Capture], store: Store) -> list[Capture]:
        """Copy runs that are evidence after all into the user's store, and return the copies."""
        try:
            copies = [_copy(capture.folder, store.root / capture.folder.name) for capture in captures]
        except OSError as error:
            raise UsageError(
                f"Cannot write a capture in {store.root}: {error.strerror}.",
                "Make room, or choose another with --captures.",
            ) from None
        self.published.update(copy.name for copy in copies)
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
        return make_plan(self._probe_with(pinned, added, self.held))

    def _probe_with(self, pinned: Collection[Site], added: Mapping[str, Any], held: Held) -> Probe:
        """Return the probe with hooks added, and with only those of its own candidates that are `pinned`."""
        hooks = dict(self.probe.spec.hooks)
        for site in self.own:
            if site not in pinned:
                hooks[site.source] = hooks[site.source].model_copy(update={"pin": ()})
        added = {**added, **self.hooks_that_hold(held)}
        hooks |= {name: HookSpec.model_validate(hook) for name, hook in added.items()}
        changes = {"hooks": hooks, "fixed_addresses": held.addresses or self.probe.spec.fixed_addresses}
        return replace(self.probe, spec=self.probe.spec.model_copy(update=changes))

    def _take_first(self) -> Capture:
        """Take a run of the probe as it is. Other guests meanwhile take the runs that are likely to be wanted next."""
        plan = make_plan(self.probe)
        first = Trial(plan, "log" if self.probe.spec.is_instrumented else "bare", "as it is")
        idle = len(self.questions.guests) - 1
        # The probe's own pins may take values from the first run, and a bare run its pace.
        can_watch = idle and not self.given
        system = self.runs.scheduler.system() if can_watch else None
        watches = []
        if system:
            watching = self._watching(Pinning(catalogue_for(system), self.probe.spec.hooks, {}), ())
            watches = [replace(watching, may_break=True)] * min(idle, WATCHED_RUNS)
        bare = []
        if can_watch and not needs_pace(plan):
            bare = [Trial(plan, _plainest_arm(plan), "as it is")] * (idle - len(watches))
        capture, *others = self._take([first, *watches, *bare])
        self._early_baseline = others[len(watches) :]
        for trial, watched in zip(watches, others, strict=False):
            if watched.run.system == capture.run.system == system and not misplaced(trial.plan, watched):
                self._early_watches.append(watched)
        # A slow guest must not pass for a program that a pin has stalled.
        self._slowest_step = max((seconds for run in others for seconds in run.run.step_seconds), default=0.0)
        return capture

    def _baseline_runs(self, runs: int) -> Iterator[Capture]:
        """Yield that many runs with nothing added, or more if guests had the time. One is in a later second."""
        plan = self._plan((), {}) if self.given else make_plan(self.probe)
        trial = self._trial(plan, "pin" if self.given else _plainest_arm(plan), "as it is")
        taken, has_waited = len(self._early_baseline), False
        yield from self._early_baseline
        while taken < runs:
            trials = [trial] * min(runs - taken, len(self.questions.guests))
            if taken and not has_waited:
                trials[0], has_waited = replace(trial, later=True), True
            yield from self._take(trials)
            taken += len(trials)

    def _watching(self, pinning: Pinning, pinned: Collection[Site]) -> Trial:
        plan = self._plan(pinned, pinning.write(pinned, watching=True))
        return self._trial(plan, _hooked_arm(plan), "watching the sources")

    def _answer(self, asked: list[tuple[Question[Site], str]]) -> list[Answer]:
        """Take a run for each of the search's questions, at the same time."""
        answers = [Answer(guest, None) for _, guest in asked]
        hooks = [self._hooks_for(question) for question, _ in asked]
        trials = {}
        for number, (question, _) in enumerate(asked):
            if trial := self._experiment(question, hooks[number]):
                trials[number] = trial
        guests = [asked[number][1] for number in trials]
        captures = self.runs.take(list(trials.values()), guests, among=self.questions.guests)
        for (number, trial), capture in zip(trials.items(), captures, strict=True):
            # The probe was sound when it was watched, so a misplaced hook's module has not loaded this time.
            if faults(capture, pins=False) or misplaced(trial.plan, capture):
                answers[number] = Answer(capture.request.guest, None)
                continue
            if not asked[number][0].shaken:
                self._note_unreached(capture, hooks[number])
            if result_of(capture) in self.by_result:
                self.runs.scratch.share_outputs(capture, self.by_result[result_of(capture)])
            else:
                self.by_result[result_of(capture)] = capture
            answers[number] = Answer(capture.request.guest, result_of(capture))
        return answers

    def _hooks_for(self, question: Question[Site]) -> dict[str, dict[str, Any]]:
        return self.pinning.write(question.pinned, shaken=self.candidates("clock") if question.shaken else ())

    def _experiment(self, question: Question[Site], hooks: Mapping[str, Any]) -> Trial | None:
        """Return the trial that answers a question, or None if these pins cannot be given their values."""
        plan = self._plan(question.pinned, hooks)
        for step in plan.workload["steps"]:
            step["timeout"] = min(step["timeout"], _SLOWDOWN * self._slowest_step + _GRACE)
        try:
            trial = self._trial(plan, _hooked_arm(plan), count(len(question.pinned), "pin"))
        except UsageError:
            if not hooks:
                raise
            return None
        return replace(trial, later=question.later, may_break=bool(hooks))

    def _trial(self, plan: Plan, arm: Arm, what: str) -> Trial:
        return Trial(plan, arm, what, bind_pins(plan, logged=self.first) if arm == "pin" else None)

    def _take(self, trials: Sequence[Trial]) -> list[Capture]:
        return self.runs.take(trials, self.questions.guests, among=self.questions.guests)


def _copy(folder: Path, copy: Path) -> Path:
    """Copy a capture. A hunt that resumes may have done so before."""
    return Path(shutil.copytree(folder, copy, dirs_exist_ok=True))


def _plainest_arm(plan: Plan) -> Arm:
    """Return the arm that adds the least to the program and still gives a whole result."""
    return "log" if "events" in plan.workload else "bare"


def _hooked_arm(plan: Plan) -> Arm:
    return "pin" if plan.has_pins else "log"
