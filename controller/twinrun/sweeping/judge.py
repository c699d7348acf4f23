"""Decides a sweep's verdict. docs/sweeps.md gives these rules in words."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from twinrun.sweeping.outcome_set import Declared, is_missing, label
from twinrun.sweeping.outcomes import SweepRun, SweepTally
from twinrun.verdicts.judgement import Judgement
from twinrun.verdicts.standard import PINNED_LUCK
from twinrun.wording import count, first_few

_RESUME = "Run the same command again: it keeps the finished samples and takes the rest."
_REPEAT_MORE = "Take more with --repeats."


def judge_sweep(
    tally: SweepTally,
    *,
    changed: Sequence[str] = (),
    stopped: str | None = None,
    named: Iterable[str] = (),
    declared: Declared | None = None,
    store: Path = Path(),
) -> Judgement:
    """Return the verdict that a sweep's runs carry.

    `changed` names the files that were not the same throughout, and `stopped` says why the sweep ended early.
    `named` are the values that the probe lists under `sweep.outcome`. `declared` is how the outcomes compare
    with the probe's declared set, and `store` is where the captures are, for the next step to point at.
    """
    judgement = _judge_failures(tally, changed, stopped) or _judge_repeats(tally)
    unread = names_without_value(tally, named)
    if unread and tally.outcomes and judgement.verdict != "varies":
        reason = f"No sample has a value for {', '.join(unread)}. {judgement.reason}"
        return Judgement("inconclusive", reason, "Correct it under `sweep.outcome`. The samples are kept.")
    if declared and judgement.verdict == "reproducible-when-pinned":
        return replace(judgement, next_step=_step_for_set(declared, tally, store) or judgement.next_step)
    return judgement


def names_without_value(tally: SweepTally, named: Iterable[str]) -> list[str]:
    """Return those of an outcome's named values that could be read from no sample."""
    return [name for name in named if all(is_missing(outcome.value[name]) for outcome in tally.outcomes)]


def _judge_failures(tally: SweepTally, changed: Sequence[str], stopped: str | None) -> Judgement | None:
    """Return the verdict of a sweep in which something went wrong, or None if nothing did."""
    judgement = _judge_bad_runs(tally, changed)
    if judgement is None and (tally.missing or stopped):
        judgement = Judgement("inconclusive", stopped or "", _RESUME)
    if judgement and tally.missing:
        partial = f"The sweep is partial, with {len(tally.samples)} of {len(tally.points)} {_noun(tally)}."
        return replace(judgement, reason=f"{partial} {judgement.reason}".strip())
    return judgement


def _judge_bad_runs(tally: SweepTally, changed: Sequence[str]) -> Judgement | None:
    """Return the verdict if runs were no twins, disagreed, crashed or were unsound. Otherwise return None."""
    if changed:
        reason = f"{first_few(changed)} changed during the sweep, or differs between its guests."
        return Judgement("inconclusive", reason, "Run it again once they are the same everywhere.")
    if refuting := tally.refuting:
        return _judge_refuted(tally.runs[refuting[0].point][0], refuting[0])
    if crashes := tally.crashes:
        reason = f"With {crashes[0].point}, {crashes[0].crash}."
        if len(crashes) > 1:
            reason += f" {count(len(crashes) - 1, 'more run')} failed too."
        return Judgement("inconclusive", reason, _step_for_bad_run(crashes[0], tally))
    if tally.unsound:
        last = tally.unsound[-1]
        reason = f"With {last.point} on {last.guest}, {'; '.join(last.run.faults)}."
        return Judgement("inconclusive", reason, _step_for_bad_run(last, tally))
    return None


def _judge_refuted(sample: SweepRun, repeat: SweepRun) -> Judgement:
    """Judge a sweep in which a repeat did not give its sample's result."""
    facts = f"Two runs of {sample.point} had different results"
    if sample.guest != repeat.guest:
        facts += f", on {sample.guest} and on {repeat.guest}"
    return Judgement(
        "varies",
        f"{facts}, so the seed does not decide the result.",
        "Compare the two with `twinrun diff`, and run `twinrun hunt` to find what else must be pinned.",
        differing=(sample.run.name, repeat.run.name),
    )


def _judge_repeats(tally: SweepTally) -> Judgement:
    """Judge a whole and sound sweep by whether its repeats show that the seed decides the result."""
    repeated = [sample for sample in tally.samples if tally.checks(sample.point)]
    repeats = [repeat for sample in repeated for repeat in tally.checks(sample.point)]
    if not repeats:
        reason = "No seed was repeated, so none is known to give its outcome again."
        return Judgement("inconclusive", reason, _REPEAT_MORE)
    facts = f"{len(repeated)} of {len(tally.samples)} {_noun(tally)} were run again, and gave the same result each time"
    chances = []
    for setting, of_setting in tally.by_setting().items():
        under = f" under {' '.join(map('='.join, setting))}" if setting else ""
        if not of_setting.checked:
            return Judgement("inconclusive", f"{facts}, but no seed was repeated{under}.", _REPEAT_MORE)
        if all(of_setting.share(point) == 1 for point in of_setting.runs):
            continue  # The seeds made no difference here, so there is no luck to rule out.
        chance = of_setting.coincidence(of_setting.checked)
        if chance > PINNED_LUCK:
            luck = f"as they would{under} in {chance:.0%} of sweeps if the seeds decided nothing"
            return Judgement("inconclusive", f"{facts}, {luck}.", _REPEAT_MORE)
        chances.append(chance)
    judgement = Judgement(
        "reproducible-when-pinned",
        f"{facts}.",
        "Use an outcome's capture as its reference, or take it again with --seed-list SEED.",
        agreeing=tuple(taken.run.name for taken in (*repeated, *repeats)),
        coincidence=max(chances, default=None),
    )
    if not chances and len({sample.point.seed for sample in tally.samples}) > 1:
        return judgement.noting(
            "The seed made no difference: check that the pins reach what you meant to vary."
        )
    return judgement


def _step_for_bad_run(bad: SweepRun, tally: SweepTally) -> str:
    step = f"Look at it with `twinrun show`: {bad.run.name}."
    if tally.missing:
        step += " Add --keep-going to take the other seeds."
    return step


def _step_for_set(declared: Declared, tally: SweepTally, store: Path) -> str | None:
    """Return what to do about outcomes that are not the declared ones, or None if they are."""
    for outcome in tally.outcomes:
        if declared.outside and label(outcome.value) == declared.outside[0]:
            return f"See how {declared.outside[0]} came about: twinrun show {store / outcome.first.run.name}"
    if declared.unreached:
        return "Take more seeds, to reach the rest of the set. These are reused."
    return None


def _noun(tally: SweepTally) -> str:
    """Return what this sweep's points are called."""
    return "pairs of seed and setting" if tally.points[0].setting else "seeds"
