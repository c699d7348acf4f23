"""Takes traced runs until they show where the program parts, and concludes."""

import math
from collections import defaultdict
from collections.abc import Sequence

from twinrun.captures.capture import Capture
from twinrun.diffing.results import result_faults, result_notes, result_of
from twinrun.progress import Progress
from twinrun.running.estimate import announce
from twinrun.tracing.control import MOST_UNTRACED, Effect, effect_of_tracing
from twinrun.tracing.describing import Describer
from twinrun.tracing.finding import Parting
from twinrun.tracing.locating import Comparison, Located, compare_traces, has_twins
from twinrun.tracing.losses import losses
from twinrun.tracing.reach import unequal_reach
from twinrun.tracing.recorded import RecordedTrace
from twinrun.tracing.result import TraceResult
from twinrun.tracing.taking import Runs
from twinrun.verdicts import machines
from twinrun.verdicts.judgement import Judgement
from twinrun.wording import at_tick, count

BATCH, LEAST_RUNS, MOST_RUNS = 4, 8, 24
RUNS_THAT_AGREE = 12
"""After so many traced runs with one outcome, no more are taken."""
_FIRST_UNTRACED, _NEVER_REPEATING = 2, 8
_DIGITS = 8


class Tracing:
    """One trace. With two settings, a run's outcome is its setting. With one, it is the run's outputs."""

    def __init__(self, runs: Runs, progress: Progress) -> None:
        self._runs, self._progress = runs, progress
        self._is_versus = len(runs.settings) > 1
        self.traces: dict[str, RecordedTrace] = {}
        """By the names of their captures."""
        self._outcomes: dict[str, str] = {}
        self._announced = False

    def settle(self, runs: int | None = None) -> TraceResult:
        """Take runs until the parting is sure, or take exactly so many traced ones. Return what they show."""
        self._runs.take(traced=0, untraced=_FIRST_UNTRACED)
        if runs is None and self._outputs_never_repeat():
            runs = 2  # Further traces could teach nothing, and they cost far more than those runs did.
        totals = (runs // 2, runs) if runs else range(LEAST_RUNS // 2, MOST_RUNS + 1, BATCH)
        comparison = Comparison(None, has_lost_step=False)
        # There are at least two batches, so that the runs do not all share one second of the clock.
        for number, total in enumerate(totals):
            self._announce(totals[1])
            self._take_until(total)
            if self._runs.unsound or self._cannot_compare():
                break
            outcomes = list(self._outcomes.values())
            if len(set(outcomes)) == 1 and total >= RUNS_THAT_AGREE and not runs:
                break
            if number == 0 or len(set(outcomes)) == 1:
                continue
            self._progress(f"comparing {len(outcomes)} traces")
            is_final = total == totals[-1] or not has_twins(outcomes)
            traces = list(self.traces.values())
            comparison = compare_traces(traces, outcomes, is_final=is_final, after_start=self._is_versus)
            if is_final or comparison.located is None or comparison.located.is_sure:
                break
        while "unknown" in self._effects() and len(self._runs.settings[0].untraced) < MOST_UNTRACED:
            self._runs.take(traced=0, untraced=len(self._runs.settings[0].untraced))
        return self._result(comparison)

    def _announce(self, least: int) -> None:
        """Print the plan once, as soon as it is known that tracing at least that many runs will be slow."""
        lacking, guests = least - len(self.traces), len(self._runs.guests)
        if self._announced or lacking <= 0:
            return
        what = f"at least {count(lacking, 'more run')}, traced"
        if not self.traces:
            what += " and so probably much slower than this"
        batches = 1 if self.traces else 2
        rounds = max(math.ceil(lacking / guests), batches)
        seconds = max(capture.run.seconds for capture in self._runs.captures)
        self._announced = announce(self._progress, what, rounds=rounds, guests=guests, seconds_each=seconds)

    def _outputs_never_repeat(self) -> bool:
        """Take untraced twins until two have the same outputs, and return whether many runs gave no such pair."""
        untraced = self._runs.settings[0].untraced
        while not (self._is_versus or self._runs.unsound or has_twins(_results(untraced))):
            if len(untraced) >= _NEVER_REPEATING:
                return True
            self._runs.take(traced=0, untraced=_NEVER_REPEATING - len(untraced))
        return False

    def _take_until(self, total: int) -> None:
        """Take traced runs until there are so many, shared evenly among the settings."""
        settings = self._runs.settings
        self._runs.take(traced=math.ceil(total / len(settings)) - len(settings[0].traced), untraced=0)
        if self._runs.unsound:
            return
        for setting in settings:
            for capture in setting.traced:
                if (name := capture.folder.name) not in self.traces:
                    self.traces[name] = RecordedTrace(capture)
                    self._outcomes[name] = setting.label if self._is_versus else _short(result_of(capture))

    def _effects(self) -> list[Effect]:
        if self._runs.unsound or self._cannot_compare():
            return []
        return [
            effect_of_tracing(_results(each.traced), _results(each.untraced)) for each in self._runs.settings
        ]

    def _cannot_compare(self) -> Judgement | None:
        """Return the verdict on traces that are empty, or that are of different code."""
        traces = self.traces.values()
        if not any(trace.lanes for trace in traces):
            if self._within:
                reason = (
                    f"The hook {self._within} was never called in the probe's target, so nothing was traced."
                )
                return Judgement("inconclusive", reason, "Name a hook that the program calls with --within.")
            reason = "Nothing was traced, since no program of the run was the probe's target."
            return Judgement("inconclusive", reason, "Name the program to trace as `target: {binary: …}`.")
        if len({trace.capture.run.files_before["binary"] for trace in traces}) > 1:
            reason = "The runs did not all have the same binary, so their traces cannot be compared."
            return Judgement("inconclusive", reason, "Trace one build of the program.")
        return None

    def _result(self, comparison: Comparison) -> TraceResult:
        captures = tuple(self._runs.captures)
        untraced = tuple(capture for setting in self._runs.settings for capture in setting.untraced)
        if judgement := self._unsound() or self._cannot_compare() or self._perturbed():
            return TraceResult(judgement, captures=captures, untraced=untraced)
        by_outcome = defaultdict(list)
        for name, outcome in self._outcomes.items():
            by_outcome[outcome].append(self.traces[name].capture)
        lost, located = losses(list(self.traces.values())), comparison.located
        notes = [
            *self._comparison_notes(comparison),
            self._control_note(len(untraced)),
            *self._notes_on_machines(),
            *lost,
            *result_notes(captures),
        ]
        common = {
            "captures": captures,
            "untraced": untraced,
            "outcomes": dict(by_outcome),
            "lost": tuple(lost),
        }
        if located is None:
            judgement = (
                self._unequal_reach()
                or _too_noisy(comparison, len(self.traces))
                or self._without_parting(is_whole=not lost and not comparison.has_lost_step)
            )
            return TraceResult(judgement, notes=tuple(notes), **common)  # type: ignore[arg-type]
        describer = Describer(located, self._outcomes)
        parting = describer.parting(located.parting)
        return TraceResult(
            Judgement("parts", _reason(parting, is_versus=self._is_versus), "Hook that place."),
            notes=tuple(notes),
            parting=parting,
            branch=describer.parting(located.branch) if located.branch else None,
            at_start=describer.parting(located.at_start) if located.at_start else None,
            earlier=tuple(map(describer.parting, located.earlier)),
            luck=located.separator.luck if self._learnt else None,
            set_aside=describer.set_aside() if self._learnt else None,
            **common,  # type: ignore[arg-type]
        )

    @property
    def _learnt(self) -> bool:
        return has_twins(list(self._outcomes.values()))

    @property
    def _within(self) -> str | None:
        return self._runs.settings[0].traced_plan.instrument["trace"]["within"]

    def _unequal_reach(self) -> Judgement | None:
        if not self._is_versus:
            return None
        first, second = (
            [self.traces[capture.folder.name] for capture in each.traced] for each in self._runs.settings
        )
        return unequal_reach(first, second, self._within)

    def _unsound(self) -> Judgement | None:
        capture = self._runs.unsound
        if capture is None:
            return None
        reason = f"In {capture.folder.name}, {'; '.join(result_faults(capture))}."
        if "trace" in (capture.request.instrument or {}):
            fix = "If `twinrun run` has no such fault, tracing causes it: trace less of the program with --within."
        else:
            fix = "Make the probe's runs sound first, with `twinrun run`."
        return Judgement("inconclusive", reason, fix)

    def _perturbed(self) -> Judgement | None:
        if "changes" not in self._effects():
            return None
        reason = "Tracing changes the outputs, so the traces do not show what the program does without it."
        return Judgement(
            "inconclusive", reason, "Pin the clocks that it reads, or trace less of it with --within."
        )

    def _without_parting(self, *, is_whole: bool) -> Judgement:
        """Judge runs that nothing in the traces separates. `is_whole` says that all of them was traced and compared."""
        settings = self._runs.settings
        results = {result for each in settings for result in _results([*each.traced, *each.untraced])}
        runs = count(len(self.traces), "traced run")
        if len(results) == 1 and not self._is_versus:
            return Judgement(
                "agrees", f"All {runs} have the same outputs.", "A rarer difference needs more --runs."
            )
        varies_anyway = self._is_versus and set(self._effects()) == {"varies anyway"}
        if is_whole and (len(results) == 1 or varies_anyway):
            reason = (
                f"No branch or value in {runs} depends on the setting. "
                "That leaves out signal handlers and libraries' initialisers, which are never traced."
            )
            return Judgement(
                "agrees", reason, "To look further, trace a library with --module, or more of the program."
            )
        if len(set(self._outcomes.values())) == 1:
            reason = f"All {runs} have the same outputs, though runs without tracing differ."
            return Judgement(
                "inconclusive", reason, "Take more --runs, or trace less of the program with --within."
            )
        return Judgement(
            "inconclusive",
            "Nothing in the traced code separates the outcomes. The runs part elsewhere, or only in memory that "
            "goes straight to the outputs.",
            "Trace more: leave out --within, name a library with --module, or make a launched program the target.",
        )

    def _comparison_notes(self, comparison: Comparison) -> list[str]:
        notes = []
        if comparison.located:
            notes += _evidence_notes(comparison.located, len(self.traces), learnt=self._learnt)
        if comparison.has_lost_step:
            notes.append(
                "Some runs went their own way and were not brought back into step, so the rest was not compared."
            )
        return notes

    def _notes_on_machines(self) -> list[str]:
        """Say so if the outputs differ between guests, and have not been seen to differ on any one of them."""
        for setting in self._runs.settings:
            captures = [*setting.traced, *setting.untraced]
            results = machines.by_guest((capture.request.guest, result_of(capture)) for capture in captures)
            if machines.each_agrees_with_itself(results) and len(machines.alike(results)) > 1:
                return [
                    f"The outputs differ only between machines: {machines.how_they_differ(results)}. "
                    "Trace on one guest to see whether processes differ too."
                ]
        return []

    def _control_note(self, untraced: int) -> str:
        effects = set(self._effects())
        if effects == {"none"}:
            return f"Tracing left the outputs alone: they are those of {untraced} runs without it."
        if "unknown" in effects:
            return f"{untraced} runs without tracing were too few to show whether it changes the outputs."
        alike = sum(
            result in _results(setting.traced)
            for setting in self._runs.settings
            for result in _results(setting.untraced)
        )
        if alike:
            return f"The outputs vary without tracing too, and {alike} of {untraced} such runs gave a traced run's."
        return "The outputs vary without tracing too, so these runs cannot show that it leaves them alone."


def _results(captures: Sequence[Capture]) -> list[str]:
    return [result_of(capture) for capture in captures]


def _short(result: str) -> str:
    return result[: _DIGITS // 2] + result[-_DIGITS // 2 :]


def _reason(parting: Parting, *, is_versus: bool) -> str:
    subject = "The settings" if is_versus else "The runs"
    return (
        f"{subject} part at a {parting.kind}{at_tick(parting.tick)}: {parting.address} in {parting.function}."
    )


def _too_noisy(comparison: Comparison, runs: int) -> Judgement | None:
    if not comparison.is_too_noisy:
        return None
    reason = f"Something separates the outcomes of {runs} traced runs, but among so much noise something was bound to."
    return Judgement("inconclusive", reason, "Take more --runs, or trace less of the program with --within.")


def _evidence_notes(located: Located, runs: int, *, learnt: bool) -> list[str]:
    if not learnt:
        return [
            f"No two of the {runs} traced runs had the same outcome, so nothing is known to be harmless. "
            "The more you pin, the surer the answer."
        ]
    if located.is_sure:
        return []
    return [
        f"A harmless difference would look like this one in {located.separator.luck:.0%} of traces. Take more --runs."
    ]
