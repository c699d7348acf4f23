"""A sweep's verdict, and the repeats that it needs. docs/sweeps.md gives these rules in words."""

from collections.abc import Sequence
from itertools import cycle, islice, zip_longest

from twinrun.sweeping.outcomes import Point, Tally
from twinrun.verdicts.judgement import Judgement
from twinrun.verdicts.standard import FULL, PINNED_LUCK

MOST_REPEATS = 12
"""The most repeats that a sweep takes unasked, under each setting."""
PLANNED_LUCK = 1 / 50
"""Unasked, a sweep takes repeats until seeds that decide nothing would pass no more often than this."""
RESUME = "Run the same command again: it keeps the finished samples and takes the rest."


def wanted_repeats(tally: Tally, *, named: bool) -> list[Point]:
    """Return the seeds to run again, so that no setting's agreement is luck. Their cost plays no part."""
    if tally.refuting:
        return []
    return [point for each in tally.by_setting().values() for point in _wanted_under_one(each, named=named)]


def asked_repeats(tally: Tally, number: int) -> list[Point]:
    """Return that many seeds to run again. The settings take turns, and each starts with its least repeated."""
    settings = sorted(tally.by_setting().values(), key=lambda each: len(each.checked))
    turns = zip_longest(*map(_least_repeated_first, settings))
    return list(islice(cycle(point for turn in turns for point in turn if point), number))


def _least_repeated_first(tally: Tally) -> list[Point]:
    points = dict.fromkeys([*(each.first.point for each in tally.outcomes), *tally.runs])
    return sorted(points, key=lambda point: len(tally.checks(point)))


def _wanted_under_one(tally: Tally, *, named: bool) -> list[Point]:
    """Return one seed of each named outcome of a setting, and as many more as its verdict needs."""
    sound = [each.point for each in tally.samples if not each.crash]
    if not sound:
        return []
    unconfirmed = [each.first.point for each in reversed(tally.outcomes) if each.reproduced is None]
    wanted = list(dict.fromkeys(unconfirmed if named else []))[:MOST_REPEATS]
    rarest = sorted(sound, key=tally.share)[:MOST_REPEATS]
    if not wanted and not tally.checked:
        wanted = rarest[:1]
    if tally.share(rarest[0]) == 1:
        lacking = FULL.agreeing - len(tally.samples) - len(tally.repeats) - len(wanted)
        return [*wanted, *islice(cycle(rarest), max(lacking, 0))]

    def chance(*more: Point) -> float:
        return tally.coincidence([*tally.checked, *wanted, *more])

    while chance() > PLANNED_LUCK and len(wanted) < MOST_REPEATS:
        wanted.append(min(rarest, key=lambda point: (chance(point), wanted.count(point))))
    return wanted


def judge_sweep(tally: Tally, *, changed: Sequence[str] = (), stopped: str | None = None) -> Judgement:
    """`changed` names files that were not the same throughout. `stopped` says why the sweep ended early."""
    taken, wanted = len(tally.samples), len(tally.points)
    partial = f"The sweep is partial, with {taken} of {wanted} {_noun(tally)}. " if tally.missing else ""
    if changed:
        reason = f"{partial}{', '.join(changed)} changed during the sweep, or differs between its guests."
        return Judgement("inconclusive", reason, "Run it again once they are the same everywhere.")
    if refuting := tally.refuting:
        pair = tally.runs[refuting[0].point][0], refuting[0]
        where = f", on {pair[0].guest} and on {pair[1].guest}" * (pair[0].guest != pair[1].guest)
        return Judgement(
            "varies",
            f"{partial}Two runs of {pair[0].point} had different results{where}, so the seed does not decide the result.",
            "Compare the two with `twinrun diff`, and run `twinrun hunt` to find what else must be pinned.",
            differing=tuple(each.run.name for each in pair),
        )
    go_on = " Add --keep-going to take the other seeds." * bool(tally.missing)
    if crashes := tally.crashes:
        more = f" So did {len(crashes) - 1} more of the runs." * (len(crashes) > 1)
        reason = f"{partial}With {crashes[0].point}, {crashes[0].crash}.{more}"
        return Judgement(
            "inconclusive", reason, f"Look at it with `twinrun show`: {crashes[0].run.name}.{go_on}"
        )
    if tally.unsound:
        last = tally.unsound[-1]
        reason = f"{partial}With {last.point} on {last.guest}, {'; '.join(last.run.faults)}."
        return Judgement("inconclusive", reason, f"Look at it with `twinrun show`: {last.run.name}.{go_on}")
    if partial or stopped:
        return Judgement("inconclusive", f"{partial}{stopped or ''}".strip(), RESUME)
    return _on_repeats(tally)


def _noun(tally: Tally) -> str:
    return "pairs of seed and setting" if tally.points[0].setting else "seeds"


def _on_repeats(tally: Tally) -> Judgement:
    repeated = [each for each in tally.samples if tally.checks(each.point)]
    checks = [repeat for each in repeated for repeat in tally.checks(each.point)]
    more = "Take more with --repeats."
    if not checks:
        return Judgement(
            "inconclusive", "No seed was repeated, so none is known to give its outcome again.", more
        )
    facts = f"{len(repeated)} of {len(tally.samples)} {_noun(tally)} were run again, and gave the same result each time"
    chances = []
    for setting, own in tally.by_setting().items():
        under = f" under {' '.join(map('='.join, setting))}" if setting else ""
        if not own.checked:
            return Judgement("inconclusive", f"{facts}, but no seed was repeated{under}.", more)
        if any(own.share(point) < 1 for point in own.runs):
            chances.append(own.coincidence(own.checked))
            if chances[-1] > PINNED_LUCK:
                luck = f"as they would{under} in {chances[-1]:.0%} of sweeps if the seeds decided nothing"
                return Judgement("inconclusive", f"{facts}, {luck}.", more)
    notes: tuple[str, ...] = ()
    if not chances and len({each.point.seed for each in tally.samples}) > 1:
        notes = ("The seed made no difference: check that the pins reach what you meant to vary.",)
    return Judgement(
        "reproducible-when-pinned",
        f"{facts}.",
        "Use an outcome's capture as its reference, or take it again with --seed-list SEED.",
        notes,
        agreeing=tuple(each.run.name for each in (*repeated, *checks)),
        coincidence=max(chances, default=None),
    )
