"""Compares what runs had around them that no probe states: their libraries and their environment."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import combinations

from twinrun.captures.capture import Capture
from twinrun.runner.digests import ENVIRONMENT, SYSTEM_LIBRARY

Libraries = frozenset[tuple[str, frozenset[str]]]
"""Each library's file name, with the digests of the files that had that name."""
Environment = frozenset[tuple[str, str]]
"""Each variable's name, with a digest of its value."""


def libraries_of(capture: Capture) -> Libraries:
    """Return the run's libraries. A capture of format 1 has none."""
    recorded = capture.run.libraries or {}
    return _shared(frozenset((name, frozenset(digests)) for name, digests in recorded.items()))


@lru_cache(64)
def _shared(libraries: Libraries) -> Libraries:
    """Return an equal set that is in memory already, since the many runs of a sweep have the same few."""
    return libraries


def environment_of(capture: Capture) -> Environment | None:
    """Return the run's environment, or None if it has no whole record of it, as after a `git clone`."""
    if capture.file_problem(ENVIRONMENT):
        return None
    try:
        return frozenset(json.loads(capture.file(ENVIRONMENT).read_bytes())["variables"].items())
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def own_names(libraries: Libraries) -> set[str]:
    """Return the names of the libraries that are not the system's."""
    return {name for name, digests in libraries if digests != {SYSTEM_LIBRARY}}


def differing_libraries(a: Libraries, b: Libraries) -> set[str]:
    """Return the names of the libraries that both runs had, in different builds.

    A library that only one run is known to have had proves nothing: the other may have loaded it unseen.
    """
    others = dict(b - a)
    return {
        name
        for name, digests in a - b
        if name in others and not (digests <= others[name] or others[name] <= digests)
    }


def changed_libraries(runs: Iterable[Libraries]) -> set[str]:
    """Return the names of the libraries that were not the same build in all these runs."""
    return {name for a, b in combinations(set(runs), 2) for name in differing_libraries(a, b)}


def libraries_unlike(stored: Libraries, today: Sequence[Libraries]) -> list[str]:
    """Return the libraries that today's runs have in one build, and a stored run had in another."""
    differing = {name for libraries in set(today) for name in differing_libraries(stored, libraries)}
    return sorted(differing - changed_libraries(today))


def variables_unlike(stored: Environment | None, today: Sequence[Environment | None]) -> list[str]:
    """Return the variables that are the same in all of today's runs, and were otherwise in a stored run."""
    known = [environment for environment in today if environment is not None]
    if stored is None or not known:
        return []
    unsteady = {name for environment in known for name, _ in environment ^ known[0]}
    return sorted({name for name, _ in stored ^ known[0]} - unsteady)
