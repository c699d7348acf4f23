"""The stages of a hunt: see whether the program varies, watch its sources, search among them, and check the pins."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from math import ceil
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.log import EventLog
from twinrun.captures.script import script_notice
from twinrun.captures.store import Store
from twinrun.checking.check import Check
from twinrun.checking.result import CheckResult
from twinrun.compare.events import differing_fields
from twinrun.diffing.results import compare_results, result_notes, result_of
from twinrun.hunting import inspecting
from twinrun.hunting.fates import fates
from twinrun.hunting.finding import LISTED, Cause, HuntInput
from twinrun.hunting.holding import Holding
from twinrun.hunting.judge import (
    in_the_hunts_words,
    judge_checked,
    judge_unsolved,
    judge_unsound,
    worth_keeping,
)
from twinrun.hunting.parting import trace_pinned
from twinrun.hunting.probe_file import PinnedProbeFile
from twinrun.hunting.result import HuntResult, described, explained
from twinrun.hunting.search import BrokenError, Disagreement, SearchResult, search
from twinrun.hunting.sites import Site
from twinrun.hunting.trials import WATCHED_RUNS, Trials
from twinrun.probe.load import Probe
from twinrun.progress import Notice
from twinrun.running.estimate import announce
from twinrun.verdicts.findings import command_line, near
from twinrun.verdicts.standard import FULL
from twinrun.verdicts.unlisted import unlisted_notes
from twinrun.wording import count

_LEAST_RUNS = FULL.agreeing - 1
"""By default, this many runs must agree with a first one before an input is held to be idle."""
_CHEAP_SECONDS = 2.0
"""More must agree if they fit in these seconds, up to `_MOST_RUNS`."""
_MOST_RUNS = 16
_TYPICAL_RUNS, _LEAST_ROUNDS = 30, 8
"""What a hunt takes if two inputs matter. Some runs need the results of others, however many guests there are."""
_SEARCHES = 3


class Hunt:
    """One hunt. Its evidence goes to `store`, and `runs` is the user's number of runs that must agree, if any."""

    def __init__(self, trials: Trials, store: Store, file: PinnedProbeFile, runs: int | None) -> None:
        self._trials, self._store, self._file, self._runs = trials, store, file, runs
        self._watched: list[Capture] = []
        self._holding = Holding(trials, self._search)

    def settle(self) -> HuntResult:
        """Go through the stages until one of them gives a result."""
        trials = self._trials
        if faults(trials.first):
            return self._unsound(trials.first, "As it is")
        self._announce()
        if not self._varies() and (steady := self._steady()).verdict != "varies":
            return steady
        while len(self._watched) < WATCHED_RUNS:
            if faults(watched := self._watch(), pins=False):
                return self._unsound(watched, "With the sources watched")
        try:
            return self._search_and_confirm(self._runs_to_agree(self._watched[-1]))
        except BrokenError:
            return self._unsound(trials.watch(), "The program breaks in some runs. In the last")

    def _watch(self, *, may_break: bool = False) -> Capture:
        """Take a run that logs every source and, if it is sound, learn its sites."""
        watched = self._trials.watch(may_break=may_break)
        if not faults(watched, pins=False):
            self._trials.learn([watched])
            self._watched.append(watched)
        return watched

    def _steady(self) -> HuntResult:
        """Check a program whose runs agree today, after pinning any clock that would show on another day."""
        trials, found, notes = self._trials, SearchResult[Site](), []
        if problems := faults(watched := self._watch(may_break=True), pins=False):
            notes.append(
                f"A date in the outputs would have gone unseen. With its clocks watched, {problems[0]}."
            )
        elif inspecting.follows_a_clock(trials, watched):
            with suppress(BrokenError):
                found = self._search(self._runs_to_agree(watched))
            if not found.needed:
                notes.append(
                    "The outputs changed in one run with other clocks, but no pin was found for that."
                )
        result = self._confirm(found, keeping=() if found.needed else trials.own)
        return replace(result, notes=(*result.notes, *notes))

    def _announce(self) -> None:
        runs = self._trials.runs
        guests = len(runs.scheduler.guests)
        rounds = max(ceil(_TYPICAL_RUNS / guests), _LEAST_ROUNDS)
        what = f"watch the sources, search among them and check the pins: {_TYPICAL_RUNS} runs or more for two inputs"
        announce(
            runs.progress, what, rounds=rounds, guests=guests, seconds_each=self._trials.first.run.seconds
        )

    def _varies(self) -> bool:
        """Return whether runs of the probe as it is have been seen to disagree, today or in the store."""
        trials = self._trials
        if trials.varied_before(self._store):
            return True
        # A program that seems steady gets two more runs, which look for a date.
        disagreeing = trials.baseline(max(self._runs_to_agree(trials.first) - 2, self._runs or 2))
        # As history, these keep a later check from taking a rare variation for none.
        trials.publish(disagreeing, self._store)
        return bool(disagreeing)

    def _runs_to_agree(self, typical: Capture) -> int:
        """Return how many runs must agree before an input is held to be idle. Quick programs get more."""
        affordable = int(_CHEAP_SECONDS / max(typical.run.seconds, 0.001))
        return self._runs or min(max(affordable, _LEAST_RUNS), _MOST_RUNS)

    def _search_and_confirm(self, sure: int) -> HuntResult:
        """Search for the pins and check them. If the check refutes them, search again with more runs."""
        for attempt in range(_SEARCHES):
            found = self._holding.search(sure * 3**attempt)
            if found.disagreement:
                return self._unsolved(found.disagreement)
            result = self._confirm(found)
            if result.verdict != "varies":
                break
            if attempt == 0 and not found.needed and (left := self._first_runs_state(result)):
                judgement = replace(result.judgement, next_step=left[0].remedy)
                return replace(result, judgement=judgement, causes=(*result.causes, *left))
        return result

    def _first_runs_state(self, checked: HuntResult) -> list[Cause]:
        """Return a cause if the hunt's first run left something that all the later ones have found."""
        results = [*self._trials.unpinned_results, *map(result_of, checked.captures)]
        return inspecting.look_for_first_runs_state(self._trials, results)

    def _search(self, sure: int) -> SearchResult[Site]:
        """Search among the known sites, and again whenever pinned values lead the program to new ones.

        Callers in system DLLs join in only once the program's own have proved not to suffice.
        `sure` is how many runs must agree before a site is held to need no pin.
        """
        trials = self._trials
        while True:
            # Roots come from outside the program. Derived sites are seeds that it works out from them.
            roots = trials.candidates("random", "clock", "process", "thread")
            derived = trials.candidates("hook", "seed")
            clocks = {site: site.source for site in trials.candidates("clock")}
            found = search(trials.questions, roots, derived, clocks, sure)
            trials.refused |= dict.fromkeys(found.harmful, "pinning it breaks the program")
            if not found.disagreement:
                return found
            watched = trials.watch([site for site in roots + derived if site not in trials.refused])
            if trials.learn([watched, *(trials.by_result[result] for result in found.disagreement)]):
                continue
            has_more_to_try = any(site not in trials.refused for site in trials.set_aside())
            trials.tries_system_dlls = True
            if not has_more_to_try:
                return found

    def _confirm(self, found: SearchResult[Site], keeping: Sequence[Site] = ()) -> HuntResult:
        """Write a probe with the pins that were found, check that very file, and return the hunt's result.

        `keeping` has those of the probe's own pins that stay although no search has found them needed.
        """
        trials, held = self._trials, self._holding.causes(runs_agree=True)
        found_pins = bool(found.needed or held)
        pinned = [*(needed.candidate for needed in found.needed), *keeping]
        inputs = tuple(explained(trials, needed) for needed in found.needed if not needed.latent)
        latent = tuple(explained(trials, needed) for needed in found.needed if needed.latent)
        written = None
        comments = _pin_comments(inputs, latent, held)
        with self._written(self._file, pinned, trials.sometimes, comments) as probe:
            checked = self._check(probe)
            if worth_keeping(checked.judgement, found_pins=found_pins, asked_for=self._file.asked):
                written = self._file.keep()
        judgement = judge_checked(
            checked.judgement,
            found_pins=found_pins,
            had_pins=bool(trials.given),
            command=_command("check", written, probe) if written else None,
            only_latent=bool(latent) and not inputs and not held,
            holds_addresses=trials.held.addresses,
        )
        result = HuntResult(
            judgement,
            checked.captures,
            inputs,
            latent,
            causes=tuple(self._holding.causes(runs_agree=checked.verdict != "varies")),
            differences=checked.differences[:LISTED] if checked.verdict == "varies" else (),
            written=written,
            needs=tuple(probe.variables) if written else (),
            check=checked,
            notes=tuple(unlisted_notes(checked.differing_unlisted)),
            differing_unlisted=checked.differing_unlisted,
        )
        return self._with_other_sites(result, pinned, found.covered)

    def _written(
        self,
        file: PinnedProbeFile,
        pinned: Sequence[Site],
        optional: Collection[Site],
        comments: Sequence[str],
    ) -> AbstractContextManager[Probe]:
        """Write a probe that pins these sites, and holds still what the hunt does. A run may miss the `optional`."""
        trials = self._trials
        hooks = trials.pinning.write(pinned, optional=optional)
        hooks |= trials.hooks_that_hold(trials.held)
        needless_own_pins = [site.source for site in trials.own if site not in pinned]
        return file.written(hooks, needless_own_pins, comments, fixed_addresses=trials.held.addresses)

    def _check(self, probe: Probe) -> CheckResult:
        runs, guests = self._trials.runs, self._trials.questions.guests

        def progress(text: str) -> None:
            if not isinstance(text, Notice):  # The hunt's plan includes the check's.
                runs.progress(f"check, {text}")

        without = [guest for guest in runs.scheduler.guests if guest not in guests]
        check = Check(probe, runs.scheduler, self._store, progress, journal=runs.journal, without=without)
        result = check.settle(None)
        runs.taken += len(result.captures)
        pinned_runs = sum(
            capture.arm == "pin" and capture.request.role == "main" for capture in result.captures
        )
        judgement = in_the_hunts_words(result.judgement, self._trials.published, pinned_runs)
        self._trials.published.update(capture.folder.name for capture in result.captures)
        return replace(result, judgement=judgement)

    def _unsolved(self, disagreement: Disagreement) -> HuntResult:
        """Return the result of a hunt that no pins could settle, with the two runs that show it."""
        trials = self._trials
        a, b = trials.publish((trials.by_result[result] for result in disagreement), self._store)
        differences = compare_results(a, b).differences
        causes = (
            *self._holding.causes(runs_agree=False),
            *inspecting.look_for_causes(trials, a, b, differences),
        )
        leads = _own_differing_fields(trials.probe, a, b)
        notes = [f"Of the probe's own fields, these still differ: {', '.join(leads)}."] if leads else []
        file, traced = PinnedProbeFile(trials.probe, None, self._store, force=False), None
        comments = [
            "These pins do not suffice. It has all that can be pinned, so that what remains can be traced."
        ]
        with self._written(file, trials.pinnable(), trials.pinnable(), comments) as probe:
            command = _command("trace", file.keep(), probe)
            if probe.spec.attach:
                notes.append(f"A probe with `attach` is traced only within a hook: {command} --within HOOK")
            else:
                knows_a_cause = any(not cause.held for cause in causes)
                traced = trace_pinned(probe, trials, self._store, knows_a_cause=knows_a_cause)
        if traced and not traced.parting:
            notes.append(
                f"A trace did not find where they part. {traced.reason} {traced.next_step} Its command is: {command}"
            )
        judgement = judge_unsolved(
            causes,
            traced.judgement if traced and traced.parting else None,
            holds_addresses=a.request.workload.fixed_addresses,
        )
        result = HuntResult(
            judgement,
            (a, b),
            causes=causes,
            differences=differences[:LISTED],
            trace=traced,
            all_pinned=file.path,
            notes=tuple(notes),
        )
        return self._with_other_sites(result, (), ())

    def _unsound(self, capture: Capture, when: str) -> HuntResult:
        """Return the result of a hunt that ends at a run with faults. `when` begins the sentence that says so."""
        (kept,) = self._trials.publish([capture], self._store)
        return HuntResult(judge_unsound(when, faults(kept, pins=False), kept.folder), (kept,))

    def _with_other_sites(
        self, result: HuntResult, pinned: Sequence[Site], covered: Sequence[Site]
    ) -> HuntResult:
        """Add what became of the sites that the result does not name as `pinned`, and of the probe's own pins."""
        trials = self._trials
        set_aside = trials.set_aside()
        refused = {site: why for site, why in trials.refused.items() if site not in set_aside}
        own_pins = [*trials.given, *(site.source for site in trials.own if site in pinned)]
        others = fates(
            [*trials.pinnable(), *set_aside, *refused],
            pinned=pinned,
            covered=covered,
            refused=refused,
            pinned_by_probe={caller for hook in own_pins for caller in trials.own_callers[hook]},
        )
        notes = [*result.notes, *self._holding.notes]
        notes += result_notes([capture for capture in result.captures if not faults(capture)])
        if notice := script_notice(trials.first):
            notes.append(notice)
        if given := trials.given:
            notes.append(f"Every run had the probe's own {count(len(given), 'pin')}: {', '.join(given)}.")
        return replace(
            result,
            covered=tuple(described(trials, site) for site in others.covered),
            ruled_out=tuple(described(trials, site) for site in others.ruled_out),
            not_pinned=tuple(described(trials, site, why) for site, why in others.not_pinned.items()),
            notes=tuple(notes),
        )


def _pin_comments(
    inputs: Sequence[HuntInput], latent: Sequence[HuntInput], causes: Sequence[Cause]
) -> list[str]:
    """Return the comments that say, in the written probe, what each pinned input would otherwise change."""
    comments = [f"{moving}: {moving.where}" for moving in inputs]
    comments += [f"{clock}, on another day or a slower machine: {clock.where}" for clock in latent]
    return [*comments, *map(str, causes)]


def _command(name: str, written: Path, probe: Probe) -> str:
    """Return the line that runs this command on a written probe."""
    words = ["twinrun", name, near(written)]
    for name in probe.variables:
        words += ["--set", f"{name}=VALUE"]
    return command_line(words)


def _own_differing_fields(probe: Probe, a: Capture, b: Capture) -> list[str]:
    """Return the fields of the probe's own hooks that differ between two runs, as `hook.field`."""
    if not probe.spec.hooks:
        return []
    differing = differing_fields(EventLog(a), EventLog(b))
    own = [f"{found.hook}.{found.field}" for found in differing if found.hook in probe.spec.hooks]
    return list(dict.fromkeys(own))
