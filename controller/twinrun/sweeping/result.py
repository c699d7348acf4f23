"""What a sweep found, and how far it can be trusted."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.reloads import samples_of
from twinrun.captures.script import script_notice
from twinrun.captures.store import Store
from twinrun.diffing.results import NOT_CLEARED, result_notes
from twinrun.predictions.evaluate import Trial, evaluate_trials
from twinrun.predictions.on_record import Stated
from twinrun.sweeping.dissent import SweepDissent, dissent_notes
from twinrun.sweeping.finding import (
    FileDigests,
    ListedFailure,
    ListedOutcome,
    ListedRepeat,
    SeedCounts,
    SettingCount,
    SweepFinding,
)
from twinrun.sweeping.judge import judge_sweep, names_without_value
from twinrun.sweeping.outcome_set import Declared, against_declared, label
from twinrun.sweeping.outcomes import Outcome, Setting, SweepRun, SweepTally
from twinrun.verdicts.conclusion import Conclusion
from twinrun.verdicts.unlisted import differing_unlisted, unlisted_notes
from twinrun.wording import count, first_few, percent


@dataclass(frozen=True)
class Course:
    """How one invocation of a sweep went."""

    fresh: tuple[SweepRun, ...]
    stored: tuple[SweepRun, ...]
    changed: tuple[str, ...]
    """The files that changed while it ran."""
    stopped: str | None
    """Why it ended early, if it did."""
    interrupted: bool
    set_aside: dict[str, str]
    """The guests that it stopped using, each with the cause."""
    damaged: tuple[str, ...]
    """The stored captures that it could not use."""
    dissent: tuple[SweepDissent, ...]
    """The stored runs that it left out for their surroundings, and that have another result."""


@dataclass(frozen=True)
class SweepResult(Conclusion):
    """What `sweep` returns."""

    tally: SweepTally
    course: Course
    store: Path
    per_process: int
    declared: Declared | None

    @property
    def complete(self) -> bool:
        return not self.tally.missing

    @property
    def interrupted(self) -> bool:
        return self.course.interrupted

    @property
    def outcomes(self) -> list[Outcome]:
        return self.tally.outcomes

    @property
    def captures(self) -> list[Path]:
        """The folders of the samples: one for each seed and setting that was taken, in their order."""
        return [self.store / sample.run.name for sample in self.tally.samples]

    @property
    def reused(self) -> int:
        """How many of the samples' runs came from the store."""
        return len(set(self.tally.samples).difference(self.course.fresh))

    def json_form(self) -> SweepFinding:
        tally = self.tally
        fresh_settings = {taken.point.setting for taken in self.course.fresh}
        outside = set(self.declared.outside) if self.declared else None
        return self._finding(
            SweepFinding,
            complete=self.complete,
            seeds=SeedCounts(wanted=len(tally.points), taken=len(tally.samples), reused=self.reused),
            every_setting_ran=fresh_settings == {point.setting for point in tally.points},
            samples=sum(outcome.count for outcome in self.outcomes),
            per_process=self.per_process,
            captures=list(map(str, self.captures)),
            outcomes=[self._outcome(outcome, outside) for outcome in self.outcomes],
            unseen=tally.unseen,
            detectable=tally.detectable,
            coincidence=self.judgement.coincidence,
            declared=self.declared,
            repeats=list(map(self._repeat, tally.repeats)),
            crashes=list(map(self._failure, tally.crashes)),
            unsound=list(map(self._failure, tally.unsound)),
            differing=[str(self.store / name) for name in self.judgement.differing],
            guests=dict(Counter(taken.guest for taken in (*tally.samples, *tally.repeats))),
            set_aside=self.course.set_aside,
            fingerprints=self._file_digests(),
        )

    def _path(self, taken: SweepRun) -> str:
        return str(self.store / taken.run.name)

    def _failure(self, taken: SweepRun) -> ListedFailure:
        detail = taken.crash or "; ".join(taken.run.faults)
        return ListedFailure(taken.point.seed, dict(taken.point.setting), self._path(taken), detail)

    def _repeat(self, repeat: SweepRun) -> ListedRepeat:
        sample = self.tally.runs[repeat.point][0]
        return ListedRepeat(
            seed=repeat.point.seed,
            variables=dict(repeat.point.setting),
            capture=self._path(repeat),
            of=self._path(sample),
            agrees=repeat.result == sample.result,
        )

    def _outcome(self, outcome: Outcome, outside: set[str] | None) -> ListedOutcome:
        """Return the outcome as a finding lists it.

        `outside` has the labels that are outside the declared set, and is None if none was declared.
        """
        return ListedOutcome(
            label=label(outcome.value),
            value=outcome.value,
            count=outcome.count,
            seed=outcome.first.point.seed,
            variables=dict(outcome.first.point.setting),
            capture=self._path(outcome.first),
            reload=outcome.reload,
            reproduced=outcome.reproduced,
            declared=None if outside is None else label(outcome.value) not in outside,
            settings=[SettingCount(dict(setting), number) for setting, number in outcome.settings.items()],
        )

    def _file_digests(self) -> FileDigests:
        """Compare runs of one setting only, since another may have another binary."""
        fresh = self.course.fresh
        runs = [
            taken for taken in fresh if taken.point.setting == fresh[0].point.setting
        ] or self.tally.samples
        if not runs:
            return FileDigests()
        return FileDigests(start=dict(runs[0].run.files), end=dict(runs[-1].run.files))


def conclude(
    tally: SweepTally, stated: Mapping[Setting, Stated], store: Store, course: Course, per_process: int
) -> SweepResult:
    """Test the predictions and the declared set, judge the sweep, and add the notes."""
    spec = next(iter(stated.values()))
    sound = not (tally.missing or course.changed or tally.crashes)
    # A prediction is about a fresh process, so the calls and outputs of one that reloaded say nothing of it.
    wanted = tally.samples + tally.refuting if spec.predictions and per_process == 1 else []
    captures: dict[Setting, list[Capture]] = {setting: [] for setting in stated}
    for taken in wanted:
        captures[taken.point.setting].append(open_capture(store.root / taken.run.name))
    trials = [Trial(stated[setting], own) for setting, own in captures.items()]
    predictions = evaluate_trials(trials, sweep=True, whole=sound)
    declared = None
    if spec.sweep.declared and not names_without_value(tally, spec.sweep.outcome):
        specs = {setting: statements.sweep for setting, statements in stated.items()}
        declared, tested = against_declared(specs, tally, whole=sound)
        predictions += (tested,)
    judgement = judge_sweep(
        tally,
        changed=course.changed,
        stopped=course.stopped,
        named=spec.sweep.outcome,
        declared=declared,
        store=store.root,
    )
    result = SweepResult(judgement, tally, course, store.root, per_process, declared, predictions=predictions)
    unlisted = _differing_unlisted(tally, store)
    notes = [*judgement.notes, *unlisted_notes(unlisted), *_estimates(result), *_course_notes(result)]
    if tally.samples and (notice := script_notice(open_capture(store.root / tally.samples[0].run.name))):
        notes.append(notice)
    notes += _result_notes(tally, store)
    return replace(result, notes=tuple(notes), differing_unlisted=unlisted)


def _result_notes(tally: SweepTally, store: Store) -> list[str]:
    """Say what the samples' results do not cover. Most probes leave nothing out, and then one sample is opened."""
    if not tally.samples:
        return []
    workload = open_capture(store.root / tally.samples[0].run.name).request.workload
    if not workload.events and not workload.leave_out:
        return []
    captures = [open_capture(store.root / sample.run.name) for sample in tally.samples if not sample.crash]
    notes = result_notes([sample for capture in captures for sample in samples_of(capture)])
    if workload.events:
        notes.append(f"{NOT_CLEARED} `twinrun check` can, with another output or a `control`.")
    return notes


def _differing_unlisted(tally: SweepTally, store: Store) -> tuple[str, ...]:
    """Compare each sample with the repeats that agree with it. Runs with other seeds may rightly differ."""
    names: list[str] = []
    for sample in tally.samples:
        agreeing = [twin for twin in tally.runs[sample.point] if twin.result == sample.result]
        if len(agreeing) > 1 and not sample.crash:
            names += differing_unlisted([open_capture(store.root / twin.run.name) for twin in agreeing])
    return tuple(dict.fromkeys(names))


def _estimates(result: SweepResult) -> list[str]:
    """Say what the samples may have missed."""
    tally, notes = result.tally, []
    if result.per_process > 1:
        notes.append(
            f"Reloaded: each process gave {result.per_process} samples. They are not fresh processes, and may "
            "depend on those before them."
        )
    if tally.unseen is not None and tally.detectable is not None:
        notes.append(
            f"The chance that one more sample has a new outcome is about {percent(tally.unseen)}. These samples "
            f"would probably (95%) have shown any outcome that {percent(tally.detectable)} of seeds or more have."
        )
    return notes


def _course_notes(result: SweepResult) -> list[str]:
    """Say which stored runs were used or left out, and what happened while the sweep ran."""
    tally, course = result.tally, result.course
    notes = []
    if result.reused:
        notes.append(f"Reused {count(result.reused, 'stored run')}.")
    files = {sample.run.files for sample in tally.samples}
    if of_other_files := sum(taken.counts and taken.run.files not in files for taken in course.stored):
        notes.append(
            f"Left out {count(of_other_files, 'stored run')} of another binary or other watched files."
        )
    notes += dissent_notes(course.dissent)
    if course.damaged:
        notes.append(f"Left out as damaged: {first_few(course.damaged)}.")
    if unsound := sum(not taken.counts for taken in course.stored):
        notes.append(f"Earlier tries left {count(unsound, 'inconclusive run')}, kept but not counted.")
    elsewhere = sum(repeat.guest != tally.runs[repeat.point][0].guest for repeat in tally.repeats)
    if elsewhere and not tally.refuting:
        notes.append(f"Repeats on another guest than their sample's: {elsewhere}, all agreeing.")
    if course.stopped and course.stopped not in result.judgement.reason:
        notes.append(f"It ended early. {course.stopped}")
    if tally.samples and course.fresh and not course.changed:
        notes.append(
            "The probe, its inputs, the binary and the watched files were the same at the start and the end."
        )
    for guest, cause in course.set_aside.items():
        if cause not in (course.stopped or ""):
            notes.append(f"{guest} was set aside: {cause}")
    return notes
