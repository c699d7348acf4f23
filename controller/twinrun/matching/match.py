"""The `match` function, which runs the user's engine on samples of the original."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.captures.left_out import left_out_notes
from twinrun.captures.opening import CaptureOrPath
from twinrun.captures.store import DEFAULT, Store
from twinrun.errors import UsageError, suggest
from twinrun.matching.all_cores import run_on_all, usable_cores
from twinrun.matching.baseline import StoredScore, against_baseline, read_score, write_score
from twinrun.matching.comparer_pool import ComparerPool
from twinrun.matching.comparing import SampleComparer, SampleComparison
from twinrun.matching.engine import Engine
from twinrun.matching.finding import MatchedSample, ShortestSample
from twinrun.matching.judge import (
    check_note,
    judge_membership,
    judge_samples,
    with_disagreeing_twins,
    without_samples,
)
from twinrun.matching.membership import OutcomeSet
from twinrun.matching.predicted import evaluate_match
from twinrun.matching.result import MatchResult
from twinrun.matching.samples import (
    OriginalSample,
    SamplePool,
    disagreeing_twins,
    first_samples,
    without_twins,
)
from twinrun.matching.stored import ProbeRuns
from twinrun.matching.tallies import shortest, spoiling_leaves
from twinrun.matching.told import Telling
from twinrun.matching.vouching import newest_check
from twinrun.probe.load import Probe, load_probe
from twinrun.progress import Progress, quiet
from twinrun.sweeping.seeds import MAX_SAMPLES, derive
from twinrun.verdicts.findings import command_line, keep, near, probe_arguments
from twinrun.verdicts.luck import detectable_rate
from twinrun.wording import count, first_few, percent

FIRST_SAMPLES = 10
"""How many samples are taken when the store has none, and no number is asked for."""
MOST_CORES = 1_024


def match(
    probe: Path | str,
    samples: CaptureOrPath | Sequence[CaptureOrPath] = (),
    *,
    seeds: int | None = None,
    baseline: Path | str | None = None,
    save_score: Path | str | None = None,
    hooks: Sequence[str] = (),
    force: bool = False,
    keep_in: Path | str | None = None,
    cores: int | None = None,
    variables: Mapping[str, str] | None = None,
    guest: str | Sequence[str] = "local",
    jobs: int = 1,
    cluster: str | None = None,
    captures: Path | str = DEFAULT,
    progress: Progress = quiet,
) -> MatchResult:
    """Run the probe's engine on samples of the original, and find where it departs from them.

    The samples are the captures in `samples`, or `seeds` many, or else all that the store has. The guests take only
    those that are missing. `baseline` is a stored score to compare with, and `save_score` is where to store this one.
    `keep_in` is a folder in which the engine's runs are left. `hooks` are compared even if the trace lacks them.
    """
    named = [samples] if isinstance(samples, Capture | Path | str) else list(samples)
    _require_sensible(named, seeds, cores)
    stored_score = read_score(Path(baseline)) if baseline else None
    loaded, store = load_probe(probe, variables), Store(captures)
    matching = _Match(
        loaded, store, hooks, cores or usable_cores(), Path(keep_in) if keep_in else None, progress
    )
    result = matching.on_named(named) if named else matching.on_stored(seeds, guest, jobs, cluster)
    result = replace(
        result, predictions=evaluate_match(loaded.spec.predictions, result.verdict, result.samples)
    )
    if baseline and stored_score and result.verdict != "inconclusive":
        compared = against_baseline(Path(baseline), stored_score, result.samples, result.membership)
        result = replace(result, baseline=compared)
    if save_score:
        result = _with_score_saved(result, Path(save_score), stored_score, force=force)
    return keep(
        result,
        store,
        "match",
        loaded,
        operands=[near(one.folder if isinstance(one, Capture) else Path(one)) for one in named],
        seeds=seeds,
        hook=list(hooks),
        baseline=Path(baseline) if baseline else None,
        guest=guest,
    )


def _require_sensible(named: Sequence[CaptureOrPath], seeds: int | None, cores: int | None) -> None:
    if seeds is not None and named:
        raise UsageError(
            "Captures are named, so there is no number to ask for.", "Leave out --seeds, or them."
        )
    if seeds is not None and not 1 <= seeds <= MAX_SAMPLES:
        raise UsageError(f"A match cannot have {seeds} samples.", f"Ask for 1 to {MAX_SAMPLES:,}.")
    if cores is not None and not 1 <= cores <= MOST_CORES:
        raise UsageError(f"The engine cannot run on {cores} cores.", f"Give 1 to {MOST_CORES:,}.")


def _with_score_saved(
    result: MatchResult, path: Path, baseline: StoredScore | None, *, force: bool
) -> MatchResult:
    """Store the score, unless that would hide from a later match what is wrong now."""
    if result.verdict == "inconclusive":
        note = f"The score is not stored in {path}, since the match is inconclusive."
    elif result.baseline and result.baseline.worse:
        note = f"The score is not stored in {path}, since it got worse. Without --baseline it would be."
    else:
        # A sample that this match did not run stands as it did.
        standings = [*(baseline.samples if baseline else ()), *result.samples]
        write_score(path, standings, result.membership, force=force)
        note = f"The score is stored in {path}."
    return replace(result, notes=(*result.notes, note))


def _rarity_notes(samples: Sequence[OriginalSample]) -> list[str]:
    """Say how rare a fault these matching samples could have missed.

    Only seeds that were drawn at random count, and each only once. Those of logged runs may be a clock's next seconds.
    """
    drawn = len({sample.seeds for sample in samples if sample.seeds and sample.sweep_seed is not None})
    if drawn < 2:
        return []
    which = (
        "These samples"
        if drawn == len(samples)
        else f"The {drawn:,} different seeds that were drawn at random"
    )
    return [
        f"{which} would probably (95%) have caught a fault that shows with "
        f"{percent(detectable_rate(drawn))} of seeds or more. Rarer ones need more --seeds."
    ]


class _Match:
    """Chooses the samples of one match, and has the engine run on them."""

    def __init__(
        self,
        probe: Probe,
        store: Store,
        hooks: Sequence[str],
        cores: int,
        keep_in: Path | None,
        progress: Progress,
    ) -> None:
        if not probe.spec.engine:
            raise UsageError(
                f"{probe.path} names no engine.",
                'Add `engine: {command: [./engine, "${original.seeds}"], inputs: [engine]}`.',
            )
        for hook in hooks:
            if not probe.spec.engine.trace:
                raise UsageError(
                    f"The engine has no trace in which to look for {hook}.", "Name one under `engine.trace`."
                )
            if hook not in probe.spec.hooks:
                raise UsageError(f"{probe.path} has no hook {hook!r}.", suggest(hook, list(probe.spec.hooks)))
        self._probe, self._store, self._cores, self._progress = probe, store, cores, progress
        self._required = set(hooks)
        """The hooks that are compared even where a trace has no line of them."""
        self._runs = ProbeRuns(probe)
        self._telling = Telling(probe, probe.spec.engine)
        self._engine = Engine(self._runs, probe.spec.engine, self._telling)
        self._comparer = SampleComparer(probe, self._engine)
        self._pool = SamplePool(self._runs, self._telling)
        self._run_on_all = partial(run_on_all, self._engine, cores=cores, keep=keep_in, progress=progress)
        self._keeps = keep_in is not None
        self._may_test_membership = bool(probe.spec.sweep.outcome) and not self._telling.names

    def on_named(self, named: Sequence[CaptureOrPath]) -> MatchResult:
        samples = self._pool.add_named(named)
        if samples and self._may_test_membership and not any(sample.seeds for sample in samples):
            self._pool.add_stored(self._store)
            result = self._by_membership(self._pool.current())
        else:
            result = self._by_comparison(samples, twins=samples, wanted=1)
        return replace(result, notes=(*result.notes, *self._pool.notes(named=True)))

    def on_stored(
        self, seeds: int | None, guest: str | Sequence[str], jobs: int, cluster: str | None
    ) -> MatchResult:
        pool, taken = self._pool, 0
        pool.add_stored(self._store)
        wanted = seeds or (1 if pool.current() else FIRST_SAMPLES)
        if pool.lacking(wanted):
            # The guests' libraries are slow to import, and an engine's CI never needs them.
            from twinrun.matching.taking import take_missing
            from twinrun.running.guest_choice import GuestChoice

            choice = GuestChoice(guest, jobs, cluster)
            taken = take_missing(self._probe, pool, wanted, self._store, choice, self._progress)
        runs = pool.current()
        if self._may_test_membership and self._original_varies(runs):
            result = self._by_membership(runs)
        else:
            samples = without_twins(runs)
            if seeds:
                samples = first_samples(samples, derive(0, seeds))
            result = self._by_comparison(samples, twins=runs, wanted=len(samples) + pool.lacking(seeds or 1))
        notes = [f"Took {count(taken, 'run')} of the original, which the store now has."] if taken else []
        return replace(result, taken=taken, notes=(*result.notes, *notes, *pool.notes(named=False)))

    def _original_varies(self, runs: Sequence[OriginalSample]) -> bool:
        """Return whether the runs differ in their results, or in an outcome that the engine's trace can have."""
        if len({run.result for run in runs}) > 1:
            return True
        is_traced = any(value.hook for value in self._probe.spec.sweep.outcome.values())
        return bool(is_traced and self._engine.spec.trace) and OutcomeSet(self._probe, runs).varies

    def _by_comparison(
        self, samples: Sequence[OriginalSample], *, twins: Sequence[OriginalSample], wanted: int
    ) -> MatchResult:
        """Compare the engine with each sample. `twins` are all the runs in which the original may contradict itself."""
        if not samples:
            return MatchResult(without_samples(), store=self._store.root)
        if pair := disagreeing_twins(twins):
            has_seeds = any(sample.seeds for sample in twins)
            judgement = with_disagreeing_twins(pair[0].folder.name, pair[1].folder.name, has_seeds=has_seeds)
            return MatchResult(judgement, store=self._store.root, captures=(pair[0].folder, pair[1].folder))
        self._engine.require_something_to_compare([sample.capture for sample in samples])
        comparisons = self._compare_all(samples)
        listed = [comparison.listed for comparison in comparisons]
        check = newest_check(self._runs, samples[0].capture, self._store.root)
        notes = [check_note(check), *self._coverage_notes(samples, comparisons)]
        result = MatchResult(
            judge_samples(listed, wanted=wanted, check=check, limits=self._limits(listed)),
            store=self._store.root,
            captures=tuple(Path(sample.capture) for sample in listed),
            samples=tuple(listed),
            leaves=tuple(spoiling_leaves(comparisons)),
            check=check,
            notes=tuple(notes),
        )
        if departing := [sample for sample in listed if sample.departs]:
            to_debug = shortest(departing)
            last_words = comparisons[listed.index(to_debug)].last_words if to_debug.failure else ""
            result = replace(result, shortest=self._to_rerun(to_debug), last_words=last_words)
        return result

    def _compare_all(self, samples: Sequence[OriginalSample]) -> list[SampleComparison]:
        """Run and compare each sample, and then again those whose trace lacks a hook that another's has.

        By itself, a trace in which the engine forgot every call of a hook looks like one that does not cover that hook.
        """
        comparisons = self._compare(samples)
        if self._engine.spec.hooks:
            return comparisons
        traced = {hook for one in comparisons for hook in one.listed.traced_hooks}
        forgotten = [traced.intersection(one.listed.untraced_hooks) for one in comparisons]
        if lacking := [at for at, hooks in enumerate(forgotten) if hooks]:
            self._required.update(*forgotten)
            for at, comparison in zip(lacking, self._compare([samples[at] for at in lacking]), strict=False):
                comparisons[at] = comparison
        return comparisons

    def _compare(self, samples: Sequence[OriginalSample]) -> list[SampleComparison]:
        pool = ComparerPool(self._probe, self._comparer, samples=len(samples), cores=self._cores)
        with closing(pool):
            return self._run_on_all(samples, partial(pool.compare, kept=self._keeps, required=self._required))

    def _limits(self, listed: Sequence[MatchedSample]) -> list[str]:
        """Say what a match does not show. The engine is told the seeds, so their hooks do not count."""
        limits = []
        untraced = {hook for sample in listed for hook in sample.untraced_hooks}
        if untraced := untraced.difference(self._pool.seed_hooks):
            limits.append(f"The calls of {first_few(sorted(untraced))} were not compared.")
        if valueless := {hook for sample in listed for hook in sample.valueless_hooks}:
            limits.append(f"Its trace gives no value of {first_few(sorted(valueless))}.")
        scores = [sample.score for sample in listed if sample.score]
        if any(score.copied.baseline for score in scores) and not any(score.baseline for score in scores):
            limits.append("Every leaf that changes is copied from the recording.")
        return limits

    def _by_membership(self, runs: Sequence[OriginalSample]) -> MatchResult:
        samples = list({run.capture.folder.resolve(): run for run in runs}.values())
        samples = [sample for sample in samples if not sample.seeds] + without_twins(
            sample for sample in samples if sample.seeds
        )
        (pick,) = self._run_on_all(samples[:1], OutcomeSet(self._probe, samples).test)
        check = newest_check(self._runs, samples[0].capture, self._store.root)
        return MatchResult(
            judge_membership(pick.membership, declared=pick.declared, check=check),
            store=self._store.root,
            captures=tuple(sample.capture.folder for sample in samples),
            check=check,
            membership=pick.membership,
            last_words=pick.last_words if pick.membership.failure else "",
            notes=(check_note(check),),
        )

    def _to_rerun(self, sample: MatchedSample) -> ShortestSample:
        words = ["twinrun", "match", *probe_arguments(self._probe), near(Path(sample.capture))]
        for hook in sorted(self._required):
            words += ["--hook", hook]
        if self._store.root != DEFAULT:
            words += ["--captures", near(self._store.root)]
        return ShortestSample(sample.capture, command_line(words))

    def _coverage_notes(
        self, samples: Sequence[OriginalSample], comparisons: Sequence[SampleComparison]
    ) -> list[str]:
        """Say what was compared and what was not, so that a match is not taken for more than it is."""
        spec, notes = self._engine.spec, []
        listed = [comparison.listed for comparison in comparisons]
        wrapped = Counter(name for sample in listed for name in sample.wrapping_differs)
        for name, number in wrapped.items():
            notes.append(
                f"In {count(number, 'sample')}, {name} differs only in how it is compressed or packed, which is a match."
            )
        if len(samples) > 1 and len({sample.result for sample in samples}) == 1:
            notes.append(
                "The original's outputs are the same in all samples, so they test no use of the seeds."
            )
        elif all(sample.equal for sample in listed):
            notes += _rarity_notes(samples)
        if events := sum(sample.events for sample in listed if sample.equal):
            notes.append(f"The samples that match agree in {count(events, 'event')} of their traces too.")
        if untraced := list(
            dict.fromkeys(what for one in comparisons if one.listed.equal for what in one.uncompared)
        ):
            notes.append(f"Not in the trace, and so not compared: {first_few(untraced)}.")
        starts = {self._comparer.start_of(name) for name in self._engine.compared_outputs(samples[0].capture)}
        if (
            not spec.start
            and (guessed := sorted(filter(None, starts)))
            and any(sample.score for sample in listed)
        ):
            notes.append(f"The score counts from {first_few(guessed)}. `engine.from` can name another input.")
        notes += left_out_notes([sample.capture for sample in samples])
        if spec.without:
            notes.append(f"Not compared, as `engine.without` asks: {', '.join(spec.without)}.")
        if any(sample.capture.shapes for sample in samples):
            notes.append("The links, empty folders and modes among the original's outputs were not compared.")
        if unrun := len(samples) - len(listed):
            notes.append(f"The engine hung in every run, so it was not run on {count(unrun, 'more sample')}.")
        if absent := self._runs.inputs.absent:
            notes.append(
                f"This machine lacks the probe's input {', '.join(absent)}, so the engine ran without it."
            )
        return notes
