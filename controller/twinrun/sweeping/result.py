"""What a sweep found, and how far it can be trusted."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from twinrun.captures.capture import Capture, open_capture
from twinrun.captures.store import Store
from twinrun.predictions.evaluate import Trial, evaluate_trials
from twinrun.predictions.on_record import Stated
from twinrun.sweeping.judge import judge_sweep, names_without_value
from twinrun.sweeping.outcome_set import Declared, against_declared, label, some
from twinrun.sweeping.outcomes import Outcome, Setting, SweepRun, SweepTally
from twinrun.verdicts.conclusion import Conclusion
from twinrun.verdicts.unlisted import differing_unlisted, unlisted_notes
from twinrun.wording import count


@dataclass(frozen=True)
class Course:
    """How one invocation went."""

    fresh: tuple[SweepRun, ...]
    stored: tuple[SweepRun, ...]
    changed: tuple[str, ...]
    stopped: str | None
    interrupted: bool
    set_aside: dict[str, str]
    damaged: tuple[str, ...]


@dataclass(frozen=True)
class SweepResult(Conclusion):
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
        """One for each seed and setting that was taken, in their order."""
        return [self.store / each.run.name for each in self.tally.samples]

    def as_json(self) -> dict[str, Any]:
        tally, fresh = self.tally, self.course.fresh
        reused = len(set(tally.samples).difference(fresh))
        outside = set(self.declared.outside if self.declared else ())
        ends = [each for each in fresh if each.point.setting == fresh[0].point.setting] or tally.samples
        return super().as_json() | {
            "complete": self.complete,
            "seeds": {"wanted": len(tally.points), "taken": len(tally.samples), "reused": reused},
            "every_setting_ran": {each.point.setting for each in fresh}
            == {one.setting for one in tally.points},
            "samples": sum(each.count for each in self.outcomes),
            "per_process": self.per_process,
            "captures": list(map(str, self.captures)),
            "outcomes": [self._outcome(each, outside) for each in self.outcomes],
            "unseen": tally.unseen,
            "detectable": tally.detectable,
            "coincidence": self.judgement.coincidence,
            "declared": self.declared and asdict(self.declared),
            "repeats": [self._repeat(each, tally.runs[each.point][0]) for each in tally.repeats],
            "crashes": [self._run(each) | {"detail": each.crash} for each in tally.crashes],
            "unsound": [self._run(each) | {"detail": "; ".join(each.run.faults)} for each in tally.unsound],
            "differing": [str(self.store / name) for name in self.judgement.differing],
            "guests": dict(Counter(each.guest for each in (*tally.samples, *tally.repeats))),
            "set_aside": self.course.set_aside,
            "fingerprints": {
                end: dict(each.run.files)
                for end, each in zip(("start", "end"), ends[:1] + ends[-1:], strict=False)
            },
        }

    def _run(self, taken: SweepRun) -> dict[str, Any]:
        point = taken.point
        return {
            "seed": point.seed,
            "variables": dict(point.setting),
            "capture": str(self.store / taken.run.name),
        }

    def _repeat(self, repeat: SweepRun, sample: SweepRun) -> dict[str, Any]:
        return self._run(repeat) | {
            "of": str(self.store / sample.run.name),
            "agrees": repeat.result == sample.result,
        }

    def _outcome(self, outcome: Outcome, outside: set[str]) -> dict[str, Any]:
        return {
            "label": label(outcome.value),
            "value": outcome.value,
            "count": outcome.count,
            **self._run(outcome.first),
            "reload": outcome.reload,
            "reproduced": outcome.reproduced,
            "declared": self.declared and label(outcome.value) not in outside,
            "settings": [
                {"variables": dict(each), "count": number} for each, number in outcome.settings.items()
            ],
        }


def conclude(
    tally: SweepTally, stated: Mapping[Setting, Stated], store: Store, course: Course, per_process: int
) -> SweepResult:
    spec = next(iter(stated.values()))
    sound = not (tally.missing or course.changed or tally.crashes)
    # A prediction is about a fresh process, so the calls and outputs of one that reloaded say nothing of it.
    wanted = tally.samples + tally.refuting if spec.predictions and per_process == 1 else []
    captures: dict[Setting, list[Capture]] = {setting: [] for setting in stated}
    for each in wanted:
        captures[each.point.setting].append(open_capture(store.root / each.run.name))
    trials = [Trial(stated[setting], own) for setting, own in captures.items()]
    predictions = evaluate_trials(trials, sweep=True, whole=sound)
    declared = None
    if spec.sweep.declared and not names_without_value(tally, spec.sweep.outcome):
        specs = {setting: each.sweep for setting, each in stated.items()}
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
    notes = (*judgement.notes, *unlisted_notes(unlisted), *_estimates(result), *_events(result))
    return replace(result, notes=notes, differing_unlisted=unlisted)


def _differing_unlisted(tally: SweepTally, store: Store) -> tuple[str, ...]:
    """Compare each sample with the repeats that agree with it. Runs with other seeds may rightly differ."""
    names: list[str] = []
    for sample in tally.samples:
        agreeing = [each for each in tally.runs[sample.point] if each.result == sample.result]
        if len(agreeing) > 1 and not sample.crash:
            names += differing_unlisted([open_capture(store.root / each.run.name) for each in agreeing])
    return tuple(dict.fromkeys(names))


def _estimates(result: SweepResult) -> list[str]:
    tally, notes = result.tally, []
    if result.per_process > 1:
        notes.append(
            f"Reloaded: each process gave {result.per_process} samples. They are not fresh processes, and may "
            "depend on those before them."
        )
    if tally.unseen is not None and tally.detectable is not None:
        notes.append(
            f"The chance that one more sample has a new outcome is about {_percent(tally.unseen)}. An outcome of "
            f"{_percent(tally.detectable)} of seeds or more would have shown 19 times in 20."
        )
    return notes


def _percent(chance: float) -> str:
    return f"{chance:.0%}" if chance >= 0.1 else f"{100 * chance:.2g}%"


def _events(result: SweepResult) -> list[str]:
    tally, course = result.tally, result.course
    counted = {each.run.name for each in (*tally.samples, *tally.repeats)}
    files = {each.run.files for each in tally.samples}
    other = [each for each in course.stored if each.counts and each.run.files not in files]
    unsound = [each for each in course.stored if not each.counts]
    reused = len(set(tally.samples).difference(course.fresh))
    crossed = [each for each in tally.repeats if each.guest != tally.runs[each.point][0].guest]
    notes = [
        (reused, f"Reused {count(reused, 'stored run')}."),
        (other, f"Left out {count(len(other), 'stored run')} of another binary or other watched files."),
        (course.damaged, f"Left out as damaged: {some(course.damaged)}."),
        (unsound, f"Earlier tries left {count(len(unsound), 'inconclusive run')}, kept but not counted."),
        (
            crossed and not tally.refuting,
            f"Repeats on another guest than their sample's: {len(crossed)}, all agreeing.",
        ),
        (
            course.stopped and course.stopped not in result.judgement.reason,
            f"It ended early. {course.stopped}",
        ),
        (
            counted and course.fresh and not course.changed,
            "The probe, its inputs, the binary and the watched files were the same at the start and the end.",
        ),
    ]
    aside = [
        f"{name} was set aside: {cause}"
        for name, cause in course.set_aside.items()
        if cause not in (course.stopped or "")
    ]
    return [text for applies, text in notes if applies] + aside
