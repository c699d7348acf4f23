"""Finds what a stored sweep says that its captures refute."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import structs

from twinrun.captures.capture import Capture
from twinrun.captures.concealed import StoreKey
from twinrun.predictions.evaluate import Trial, evaluate_trials
from twinrun.predictions.on_record import Stated
from twinrun.predictions.rules import Tested
from twinrun.probe.withheld import WITHHELD
from twinrun.sweeping.finding import ListedOutcome, SweepFinding
from twinrun.sweeping.outcome_set import Declared, against_declared, label
from twinrun.sweeping.outcomes import Point, Setting, SweepRun, SweepTally
from twinrun.sweeping.sample_reader import SampleReader
from twinrun.verdicts.judgement import Verdict
from twinrun.verdicts.recheck import Recheck, Refutation, refute_by_faults
from twinrun.wording import capture_name


def recheck_sweep(recheck: Recheck[SweepFinding]) -> None:
    """Correct the sweep's verdict, its counts and its predictions."""
    groups = _captures_by_sample(recheck)
    if not groups:
        return
    settings = _settings(recheck.captures)
    # A sweep takes a fresh run of each setting, so the newest has on record what the probe then stated.
    oldest_first = sorted(recheck.captures, key=lambda capture: capture.request.id)
    newest = {settings[capture.folder]: capture for capture in oldest_first}
    settings_in_order = dict.fromkeys(settings[group[0].folder] for group in groups)
    stated = {setting: Stated.recorded_in(newest[setting]) for setting in settings_in_order}

    reader = SampleReader(stated)
    runs: dict[Point, list[SweepRun]] = {}
    for number, group in enumerate(groups):
        # Only the grouping matters here, so a number stands in for the seed.
        point = Point(number, settings[group[0].folder])
        runs[point] = [reader.read(point, capture) for capture in group]
    tally = SweepTally(tuple(runs), runs)

    statements_are_known = _statements_are_known(recheck)
    if refutation := refute_sweep(recheck.finding.verdict, tally, whole=recheck.all_there):
        recheck.correct_verdict(refutation)
    if statements_are_known:
        _recheck_statements(recheck, stated, tally)


def refute_sweep(verdict: Verdict, tally: SweepTally, *, whole: bool) -> Refutation | None:
    """Return what the runs show in place of the verdict, or None if a sweep could have given it.

    `whole` says that these are all the runs that the verdict rests on, so that what they lack counts too.
    """
    if verdict == "inconclusive":
        return None
    if verdict == "varies":
        if whole and not tally.refuting:
            return Refutation("inconclusive", "No two runs of one seed differ.")
        return None
    if refutation := refute_by_faults(taken.run for taken in (*tally.samples, *tally.repeats)):
        return refutation
    if tally.refuting:
        repeat = tally.refuting[0]
        sample = tally.runs[repeat.point][0]
        reason = f"{sample.run.name} and its repeat {repeat.run.name} have different results."
        return Refutation("varies", reason)
    if whole and not all(own.repeats for own in tally.by_setting().values()):
        return Refutation("inconclusive", "Under one setting at least, no seed was repeated.")
    if verdict != "reproducible-when-pinned":
        return Refutation("inconclusive", "A sweep takes no unpinned run.")
    return None


def _captures_by_sample(recheck: Recheck[SweepFinding]) -> list[list[Capture]]:
    """Return each sample's capture followed by those of its repeats, as far as they are still whole."""
    paths = {capture_name(path): [path] for path in recheck.finding.captures}
    for repeat in recheck.finding.repeats:
        paths.setdefault(capture_name(repeat.of), []).append(repeat.capture)
    groups = [recheck.find(group) for group in paths.values()]
    return [group for group in groups if group]


def _settings(captures: Sequence[Capture]) -> dict[Path, Setting]:
    """Return what stands for each capture's setting: its series, since a capture does not name its variables."""
    known = set(map(_series, captures))
    key = StoreKey.find(captures[0].folder.parent)
    settings: dict[Path, Setting] = {}
    for capture in captures:
        series = _series(capture)
        # With a withheld value, a capture of format 1 has the plain series and a later one the keyed.
        if key and key.conceal(series) in known:
            series = key.conceal(series)
        settings[capture.folder] = (("series", series),)
    return settings


def _series(capture: Capture) -> str:
    pins = capture.request.pins
    return pins.series if pins and pins.series else ""


def _statements_are_known(recheck: Recheck[SweepFinding]) -> bool:
    """Return whether the captures have on record what the probe stated at the time of this sweep.

    Reused captures may have older statements. Then each setting needs a fresh run that is still there.
    """
    finding = recheck.finding
    if not finding.seeds.reused:
        return True
    every_setting_ran = finding.every_setting_ran
    if every_setting_ran is None:
        every_setting_ran = finding.verdict != "inconclusive"
    return every_setting_ran and recheck.all_there


def _recheck_statements(
    recheck: Recheck[SweepFinding], stated: Mapping[Setting, Stated], tally: SweepTally
) -> None:
    """Count the outcomes again, and test the predictions and the declared set again."""
    finding = recheck.finding
    whole = finding.complete and not tally.crashes
    retested: list[Tested] = [*evaluate_trials(_trials(recheck, stated, tally), sweep=True, whole=whole)]
    specs = {setting: statements.sweep for setting, statements in stated.items()}
    if any(WITHHELD in spec.model_dump_json() for spec in specs.values()):
        # The outcomes cannot be read again without the withheld value, so the stored test stands.
        retested += [tested for tested in finding.predictions if tested.name == "outcome set"]
    else:
        if recheck.all_there:
            _correct_outcomes(recheck, tally)
        if next(iter(specs.values())).declared and finding.declared:
            declared, outcome_set = against_declared(specs, tally, whole=whole)
            retested.append(outcome_set)
            if recheck.all_there:
                _mark_declared(recheck, declared)
    recheck.correct_predictions(retested)


def _trials(
    recheck: Recheck[SweepFinding], stated: Mapping[Setting, Stated], tally: SweepTally
) -> list[Trial]:
    """Return each setting's statements with the captures that test them. A process that reloaded tests none."""
    captures: dict[Setting, list[Capture]] = {setting: [] for setting in stated}
    if recheck.finding.per_process == 1:
        for taken in (*tally.samples, *tally.refuting):
            captures[taken.point.setting] += recheck.find([taken.run.name])
    return [Trial(stated[setting], own) for setting, own in captures.items()]


def _correct_outcomes(recheck: Recheck[SweepFinding], tally: SweepTally) -> None:
    """Replace the stored outcomes and their counts with the tally's, if they differ."""
    finding = recheck.finding
    stored_counts = sorted((json.dumps(listed.value), listed.count) for listed in finding.outcomes)
    true_counts = sorted((json.dumps(outcome.value), outcome.count) for outcome in tally.outcomes)
    samples = sum(outcome.count for outcome in tally.outcomes)
    if stored_counts == true_counts and finding.samples == samples:
        return
    stored = {json.dumps(listed.value): listed for listed in finding.outcomes}
    corrected = []
    for outcome in tally.outcomes:
        before = stored.get(json.dumps(outcome.value))
        corrected.append(
            ListedOutcome(
                label=label(outcome.value),
                value=outcome.value,
                count=outcome.count,
                seed=before.seed if before else None,
                variables=before.variables if before else {},
                capture=before.capture if before else outcome.first.run.name,
                reload=before.reload if before else outcome.reload,
                reproduced=outcome.reproduced,
                declared=before.declared if before else None,
                settings=[],
            )
        )
    recheck.corrections.append("the outcomes were stored with other counts")
    recheck.change(samples=samples, outcomes=corrected)


def _mark_declared(recheck: Recheck[SweepFinding], declared: Declared) -> None:
    outcomes = [
        structs.replace(listed, declared=label(listed.value) not in declared.outside)
        for listed in recheck.finding.outcomes
    ]
    recheck.change(declared=declared, outcomes=outcomes)
