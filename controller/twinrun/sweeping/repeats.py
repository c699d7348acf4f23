"""Chooses the seeds that a sweep runs again. docs/sweeps.md gives these rules in words."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice, zip_longest

from twinrun.sweeping.outcomes import Point, SweepTally
from twinrun.verdicts.standard import FULL

MOST_REPEATS = 12
"""The most repeats that a sweep takes unasked, under each setting."""
PLANNED_LUCK = 1 / 50
"""Unasked, a sweep takes repeats until seeds that decide nothing would pass no more often than this."""


def choose_repeats(
    tally: SweepTally, listed: Sequence[Point], asked: int | None, *, named: bool
) -> list[Point]:
    """Return all the points to run again. A seed that is `listed` twice is run twice.

    `asked` is the number of repeats that the user wants, and `named` is whether the probe names its outcomes.
    """
    taken = Counter({point: len(runs) for point, runs in tally.runs.items()})
    listed_again = [point for point in (Counter(listed) - taken).elements() if point in tally.runs]
    if asked is None:
        wanted = Counter(wanted_repeats(tally, named=named))
        return list((Counter(listed_again) | wanted).elements())
    lacking = asked - len(tally.checked) - len(listed_again)
    return [*listed_again, *_asked_repeats(tally, max(lacking, 0))]


def wanted_repeats(tally: SweepTally, *, named: bool) -> list[Point]:
    """Return the seeds to run again, so that no setting's agreement is luck. Their cost plays no part."""
    if tally.refuting:
        return []
    wanted = []
    for of_setting in tally.by_setting().values():
        wanted += _wanted_under_one_setting(of_setting, named=named)
    return wanted


def _asked_repeats(tally: SweepTally, number: int) -> list[Point]:
    """Return that many seeds to run again. The settings take turns, and each starts with its least repeated."""
    settings = sorted(tally.by_setting().values(), key=lambda of_setting: len(of_setting.checked))
    turns = zip_longest(*map(_least_repeated_first, settings))
    in_turn = [point for turn in turns for point in turn if point]
    return list(islice(cycle(in_turn), number))


def _least_repeated_first(tally: SweepTally) -> list[Point]:
    """Order the points by their repeats. Among equals, those that stand for an outcome come first."""
    points = dict.fromkeys([*(outcome.first.point for outcome in tally.outcomes), *tally.runs])
    return sorted(points, key=lambda point: len(tally.checks(point)))


def _wanted_under_one_setting(tally: SweepTally, *, named: bool) -> list[Point]:
    """Return one seed of each named outcome of a setting, and as many more as its verdict needs."""
    sound = [sample.point for sample in tally.samples if not sample.crash]
    if not sound:
        return []
    rarest = sorted(sound, key=tally.share)[:MOST_REPEATS]
    wanted = _unconfirmed_outcomes(tally) if named else []
    if not wanted and not tally.checked:
        wanted = rarest[:1]
    if tally.share(rarest[0]) == 1:
        # All the samples agree, so they need only be as many as any other agreement.
        lacking = FULL.agreeing - len(tally.samples) - len(tally.repeats) - len(wanted)
        return [*wanted, *islice(cycle(rarest), max(lacking, 0))]

    def chance(*more: Point) -> float:
        return tally.coincidence([*tally.checked, *wanted, *more])

    while chance() > PLANNED_LUCK and len(wanted) < MOST_REPEATS:
        most_telling = min(rarest, key=lambda point: (chance(point), wanted.count(point)))
        wanted.append(most_telling)
    return wanted


def _unconfirmed_outcomes(tally: SweepTally) -> list[Point]:
    """Return a seed for each outcome that no repeat has given again, the rarest outcome first."""
    points = [outcome.first.point for outcome in reversed(tally.outcomes) if outcome.reproduced is None]
    return list(dict.fromkeys(points))[:MOST_REPEATS]
