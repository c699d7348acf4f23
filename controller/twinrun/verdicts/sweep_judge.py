"""A sweep's verdict, and the repeats that it needs. docs/sweeps.md gives these rules in words."""

from collections.abc import Sequence

from twinrun.verdicts.judge import PINNED_LUCK, Judgement
from twinrun.verdicts.outcomes import Point, Tally

MOST_REPEATS = 12
"""That a sweep takes unasked."""
RESUME = "Run the same command again: it keeps the finished samples and takes the rest."


def wanted_repeats(tally: Tally, *, named: bool) -> list[Point]:
    """One seed of each named outcome, and enough in all that their agreement is not luck."""
    sound = [each.point for each in tally.samples if not each.crash]
    if not sound or tally.refuting:
        return []
    unconfirmed = [each.first.point for each in reversed(tally.outcomes) if each.reproduced is None]
    wanted = list(dict.fromkeys(unconfirmed if named else []))[:MOST_REPEATS]
    rarest = sorted(sound, key=tally.share)[:MOST_REPEATS]
    if not wanted and not tally.checked:
        wanted = rarest[:1]

    def chance(*more: Point) -> float:
        return tally.coincidence([*tally.checked, *wanted, *more])

    while tally.share(rarest[0]) < 1 and chance() > PINNED_LUCK and len(wanted) < MOST_REPEATS:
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
    notes: tuple[str, ...] = ()
    chance = None
    if any(tally.share(point) < 1 for point in tally.runs):
        if (chance := tally.coincidence(tally.checked)) > PINNED_LUCK:
            reason = f"{facts}, as they would in {chance:.0%} of sweeps if the seeds decided nothing."
            return Judgement("inconclusive", reason, more)
    elif len({each.point.seed for each in tally.samples}) > 1:
        notes = ("The seed made no difference: check that the pins reach what you meant to vary.",)
    return Judgement(
        "reproducible-when-pinned",
        f"{facts}.",
        "Use an outcome's capture as its reference, or take it again with --seed-list SEED.",
        notes,
        agreeing=tuple(each.run.name for each in (*repeated, *checks)),
        coincidence=chance,
    )
