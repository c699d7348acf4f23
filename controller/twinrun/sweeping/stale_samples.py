"""Finds which of a sweep's stored samples were taken with libraries that have since been rebuilt."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from twinrun.sweeping.outcomes import Point, Setting, SweepRun
from twinrun.verdicts.surroundings import Libraries, changed_libraries, differing_libraries, own_names


class _Installation(NamedTuple):
    """A setting on a guest. Each may rightly have its own build of a library."""

    setting: Setting
    guest: str


def with_current_libraries(stored: Sequence[SweepRun], fresh: Sequence[SweepRun]) -> list[SweepRun]:
    """Return the stored runs whose libraries are all the newest builds that are known."""
    stored_at, fresh_at = _by_installation(stored), _by_installation(fresh)

    @cache
    def is_current(installation: _Installation, libraries: Libraries) -> bool:
        # Later entries overrule earlier ones: stored runs there, fresh runs of the setting, and fresh runs there.
        known = list(stored_at[installation])
        for other, used in fresh_at.items():
            if other.setting == installation.setting:
                known += used
        known += fresh_at.get(installation, [])
        newest = {name: digests for used_together in known for name, digests in used_together}
        return not differing_libraries(libraries, frozenset(newest.items()))

    return [taken for taken in stored if is_current(_installation(taken), taken.run.libraries)]


def points_to_recheck(stored: Sequence[SweepRun], fresh: Sequence[SweepRun]) -> list[Point]:
    """Return a point for each library that stored runs used and no fresh run has, as a rare plugin may be."""
    seen: dict[Setting, set[str]] = defaultdict(set)
    for installation, used in _by_installation(fresh).items():
        seen[installation.setting].update(*map(own_names, used))
    points = []
    for taken in stored:
        if unseen := own_names(taken.run.libraries) - seen[taken.point.setting]:
            seen[taken.point.setting] |= unseen
            points.append(taken.point)
    return points


def rebuilt_meanwhile(fresh: Sequence[SweepRun]) -> set[str]:
    """Return the names of the libraries that changed on a guest during the sweep."""
    return {name for used in _by_installation(fresh).values() for name in changed_libraries(used)}


def _installation(taken: SweepRun) -> _Installation:
    return _Installation(taken.point.setting, taken.guest)


def _by_installation(runs: Sequence[SweepRun]) -> dict[_Installation, list[Libraries]]:
    """Return each installation's distinct sets of libraries, with the one that was used most recently last."""
    newest_first: dict[_Installation, list[Libraries]] = defaultdict(list)
    for taken in reversed(runs):
        newest_first[_installation(taken)].append(taken.run.libraries)
    return {installation: list(dict.fromkeys(used))[::-1] for installation, used in newest_first.items()}
