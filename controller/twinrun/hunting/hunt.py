"""Finds the per-process inputs, and the smallest set of pins that removes the variation."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.captures.log import EventLog
from twinrun.captures.store import DEFAULT, Store
from twinrun.checking.check import Check, require_twins
from twinrun.checking.result import CheckResult
from twinrun.compare.captures import compare_outputs
from twinrun.compare.events import differing_fields
from twinrun.guests import registry
from twinrun.hunting.probe_file import PinnedProbeFile
from twinrun.hunting.result import LISTED, HuntResult, described, explained, what_remains
from twinrun.hunting.search import BrokenError, SearchResult, search
from twinrun.hunting.sites import Site
from twinrun.hunting.trials import Trials
from twinrun.probe.load import Probe, load_probe
from twinrun.progress import Progress, quiet
from twinrun.running.scheduler import Scheduler
from twinrun.verdicts.findings import command_line, keep, near
from twinrun.verdicts.judgement import Judgement
from twinrun.verdicts.standard import FULL
from twinrun.verdicts.unlisted import unlisted_notes
from twinrun.wording import count

_LEAST_RUNS = FULL.agreeing - 1
"""By default, this many runs must agree with a first one before an input is held to be idle."""
_CHEAP_SECONDS, _MOST_RUNS = 2.0, 16
"""More must agree if they fit in these seconds."""
_ATTEMPTS = 3


def hunt(
    probe: Path | str,
    *,
    write: Path | str | None = None,
    force: bool = False,
    runs: int | None = None,
    variables: Mapping[str, str] | None = None,
    guest: str = "local",
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> HuntResult:
    """`runs` is how many must agree before an input is held to be idle: by default 5 to 16, by their cost.

    The pinned probe goes to `write`, or else into the store. An existing file is replaced only with `force`.
    """
    require_twins(runs)
    began, loaded, store = time.monotonic(), load_probe(probe, variables), Store(captures)
    file = PinnedProbeFile(loaded, write, store, force=force)
    with (
        Scheduler([registry.find(guest)], f"a hunt of {loaded.path.name}") as scheduler,
        tempfile.TemporaryDirectory(prefix="twinrun-") as scratch,
    ):
        trials = Trials(loaded, scheduler, Store(scratch, temporary=True), progress)
        result = _Hunt(trials, store, file, runs).settle()
    result = replace(result, runs=trials.runs, seconds=round(time.monotonic() - began, 1))
    return keep(result, store, "hunt", loaded, runs=runs, guest=guest)


class _Hunt:
    def __init__(self, trials: Trials, store: Store, file: PinnedProbeFile, runs: int | None) -> None:
        self.trials, self.store, self.file, self.runs = trials, store, file, runs

    def settle(self) -> HuntResult:
        trials = self.trials
        if faults(trials.first):
            return self._unsound(trials.first, "As it is")
        # As history, these keep a later check from taking a rare variation for none.
        if not trials.publish(trials.baseline(self._sure(trials.first)), self.store):
            steady = self._confirm(SearchResult(), keeping=trials.own)
            if steady.verdict != "varies":
                return steady
        for _ in range(2):
            if faults(watched := trials.watch(), pins=False):
                return self._unsound(watched, "With the sources watched")
            trials.learn([watched])
        # A check that says `varies` shows that the search met with luck, so the next asks for more runs.
        for attempt in range(_ATTEMPTS):
            try:
                outcome = self._search(self._sure(watched) * 3**attempt)
            except BrokenError:
                return self._unsound(trials.watch(), "The program breaks in some runs. In the last")
            result = self._unsolved(outcome.disagreement) if outcome.disagreement else self._confirm(outcome)
            if outcome.disagreement or result.verdict != "varies":
                break
        return result

    def _sure(self, typical: Capture) -> int:
        affordable = int(_CHEAP_SECONDS / max(typical.run["seconds"], 0.001))
        return self.runs or min(max(affordable, _LEAST_RUNS), _MOST_RUNS)

    def _search(self, sure: int) -> SearchResult[Site]:
        """Pinned values may lead the program to sites that the watched runs did not reach."""
        trials = self.trials
        while True:
            roots = trials.candidates("random", "clock", "process", "thread")
            derived = trials.candidates("hook", "seed")
            clocks = {site: site.source for site in trials.candidates("clock")}
            outcome = search(trials, roots, derived, clocks, sure)
            trials.refused |= dict.fromkeys(outcome.harmful, "pinning it breaks the program")
            if not outcome.disagreement:
                return outcome
            watched = trials.watch([site for site in roots + derived if site not in trials.refused])
            if not trials.learn([watched, *(trials.by_result[each] for each in outcome.disagreement)]):
                return outcome

    def _check(self, probe: Probe) -> CheckResult:
        trials = self.trials
        result = Check(
            probe, trials.scheduler, self.store, lambda text: trials.progress(f"check, {text}")
        ).settle(None)
        trials.runs += len(result.captures)
        return result

    def _confirm(self, outcome: SearchResult[Site], keeping: Sequence[Site] = ()) -> HuntResult:
        """Checks the very file that the user gets."""
        trials = self.trials
        pinned = [*(each.candidate for each in outcome.needed), *keeping]
        inputs = tuple(explained(trials, each) for each in outcome.needed if not each.latent)
        latent = tuple(explained(trials, each) for each in outcome.needed if each.latent)
        comments = [f"{each}: {each.where}" for each in inputs]
        comments += [f"{each}, on another day or a slower machine: {each.where}" for each in latent]
        hooks = trials.pinning.write(pinned, optional=trials.sometimes)
        unpinned = [site.source for site in trials.own if site not in pinned]
        with self.file.written(hooks, unpinned, comments) as (probe, keep_file):
            checked = self._check(probe)
            holds, varies = not checked.exit_status, checked.verdict == "varies"
            written = keep_file() if (outcome.needed and not varies) or (self.file.asked and holds) else None
        reason, step = checked.reason, checked.next_step
        if varies:
            step = "Hunt again with more --runs: whatever remains shows only in a few."
        elif holds and not outcome.needed:
            reason += f" There is nothing {'more ' * bool(trials.given)}to pin."
        elif holds and written:
            settings = [word for name in probe.variables for word in ("--set", f"{name}=VALUE")]
            step = f"Use the written probe: {command_line(['twinrun', 'check', near(written), *settings])}"
        result = HuntResult(
            Judgement(checked.verdict, reason, step),
            checked.captures,
            inputs,
            latent,
            covered=tuple(described(trials, site) for site in outcome.covered),
            differences=checked.differences[:LISTED] if varies else (),
            written=written,
            needs=tuple(probe.variables) if written else (),
            check=checked,
            notes=tuple(unlisted_notes(checked.differing_unlisted)),
            differing_unlisted=checked.differing_unlisted,
        )
        return self._with_the_rest(result, [*pinned, *outcome.covered])

    def _unsolved(self, disagreement: tuple[str, str]) -> HuntResult:
        trials = self.trials
        a, b = trials.publish((trials.by_result[each] for each in disagreement), self.store)
        differences = compare_outputs(a, b).differences
        fields = differing_fields(EventLog(a), EventLog(b)) if trials.probe.spec.hooks else []
        leads = dict.fromkeys(
            f"{each.hook}.{each.field}" for each in fields if each.hook in trials.probe.spec.hooks
        )
        step = "Hook the function that turns what varies into a seed or an order, give it a `pin`, and hunt again."
        if a.run["system"].startswith("Linux") and not trials.probe.spec.fixed_addresses:
            step += " To rule addresses in or out, add `fixed_addresses: true` to the probe."
        reason = "No pins suffice: runs disagree with every source that can be pinned held still."
        result = HuntResult(
            Judgement("varies", reason, step),
            (a, b),
            remains=what_remains(differences),
            differences=differences[:LISTED],
            notes=(f"Of the probe's own fields, these still differ: {', '.join(leads)}.",) if leads else (),
        )
        return self._with_the_rest(result, [])

    def _with_the_rest(self, result: HuntResult, named: list[Site]) -> HuntResult:
        trials = self.trials
        tried = trials.candidates("random", "clock", "process", "thread", "seed", "hook")
        given = f"Every run had the probe's own {count(len(trials.given), 'pin')}: {', '.join(trials.given)}."
        return replace(
            result,
            ruled_out=tuple(described(trials, site) for site in tried if site not in named),
            not_pinned=tuple(described(trials, site, why) for site, why in trials.refused.items()),
            notes=(*result.notes, *[given] * bool(trials.given)),
        )

    def _unsound(self, capture: Capture, when: str) -> HuntResult:
        (kept,) = self.trials.publish([capture], self.store)
        reason = f"{when}, {'; '.join(faults(kept, pins=False)) or 'it ran well'}."
        return HuntResult(
            Judgement("inconclusive", reason, f"Look at it with `twinrun show`: {kept.folder}"), (kept,)
        )
