"""Which of a sweep's stored samples were taken with libraries that have since been rebuilt."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from twinrun.sweeping.outcomes import Point, Setting, SweepRun
from twinrun.verdicts.surroundings import Libraries, changed_libraries, differing_libraries, own_names

_Place = tuple[Setting, str]
"""A setting and a guest. Either may rightly have its own build of a library."""


def with_current_libraries(stored: Sequence[SweepRun], fresh: Sequence[SweepRun]) -> list[SweepRun]:
    """Return the stored runs whose libraries are all the newest builds that are known."""
    stored_at, fresh_at = _by_place(stored), _by_place(fresh)

    @cache
    def is_current(place: _Place, libraries: Libraries) -> bool:
        elsewhere = [each for other in fresh_at if other[0] == place[0] for each in fresh_at[other]]
        newest: dict[str, frozenset[str]] = {}
        for each in [*stored_at[place], *elsewhere, *fresh_at.get(place, [])]:
            newest.update(each)
        return not differing_libraries(libraries, frozenset(newest.items()))

    return [each for each in stored if is_current(_place(each), each.run.libraries)]


def points_to_recheck(stored: Sequence[SweepRun], fresh: Sequence[SweepRun]) -> list[Point]:
    """Return a point for each library that stored runs used and no fresh run has, as a rare plugin may be."""
    seen: dict[Setting, set[str]] = defaultdict(set)
    for (setting, _), distinct in _by_place(fresh).items():
        seen[setting].update(*map(own_names, distinct))
    points = []
    for each in stored:
        if unseen := own_names(each.run.libraries) - seen[each.point.setting]:
            seen[each.point.setting] |= unseen
            points.append(each.point)
    return points


def rebuilt_meanwhile(fresh: Sequence[SweepRun]) -> set[str]:
    """Return the names of the libraries that changed on a guest during the sweep."""
    return {name for distinct in _by_place(fresh).values() for name in changed_libraries(distinct)}


def _place(taken: SweepRun) -> _Place:
    return taken.point.setting, taken.guest


def _by_place(runs: Sequence[SweepRun]) -> dict[_Place, list[Libraries]]:
    """Return each place's distinct sets of libraries, with the one that was used most recently last."""
    newest_first: dict[_Place, dict[Libraries, None]] = defaultdict(dict)
    for each in reversed(runs):
        newest_first[_place(each)].setdefault(each.run.libraries)
    return {place: list(reversed(distinct)) for place, distinct in newest_first.items()}
