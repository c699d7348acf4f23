"""Finds a sweep's stored runs that had other surroundings than today's, and another result."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from twinrun.sweeping.outcomes import Point, Setting, SweepRun
from twinrun.verdicts.surroundings import Environment, libraries_unlike, variables_unlike
from twinrun.wording import first_few

EnvironmentOf = Callable[[SweepRun], Environment | None]


class SweepDissent(NamedTuple):
    """A stored run with another result than a later run of its point, and what else set it apart."""

    stored: SweepRun
    libraries: list[str]
    variables: list[str]


class Surroundings:
    """Compares stored runs with the fresh ones of their setting. It reads an environment only where results differ."""

    def __init__(self, fresh: Sequence[SweepRun], environment_of: EnvironmentOf) -> None:
        self._environment_of = environment_of
        self._fresh = [taken for taken in fresh if taken.counts]
        self._environments: dict[Setting, list[Environment | None]] = {}

    def dissent(self, stored: Sequence[SweepRun]) -> list[SweepDissent]:
        """Return the stored runs whose other result may be due to their libraries or their environment."""
        by_point: dict[Point, list[SweepRun]] = defaultdict(list)
        for taken in (*stored, *self._fresh):
            by_point[taken.point].append(taken)
        found = []
        for taken in stored:
            rivals = [other for other in by_point[taken.point] if _differ(taken, other)]
            if todays := [rival for rival in rivals if not self._variables_unlike(rival)]:
                libraries = libraries_unlike(taken.run.libraries, [todays[-1].run.libraries])
                variables = self._variables_unlike(taken)
                if libraries or variables:
                    found.append(SweepDissent(taken, libraries, variables))
        return found

    def in_todays_environment(self, stored: Sequence[SweepRun]) -> list[SweepRun]:
        """Return the stored runs, without those that differ from today's in a variable that may have changed a result."""
        suspects: dict[Setting, set[str]] = defaultdict(set)
        for dissent in self.dissent(stored):
            suspects[dissent.stored.point.setting].update(dissent.variables)

        def is_suspect(taken: SweepRun) -> bool:
            names = suspects[taken.point.setting]
            return bool(names) and not names.isdisjoint(self._variables_unlike(taken))

        return [taken for taken in stored if not is_suspect(taken)]

    def _variables_unlike(self, taken: SweepRun) -> list[str]:
        setting = taken.point.setting
        if setting not in self._environments:
            today = {self._environment_of(fresh) for fresh in self._fresh if fresh.point.setting == setting}
            self._environments[setting] = list(today)
        return variables_unlike(self._environment_of(taken), self._environments[setting])


def _differ(a: SweepRun, b: SweepRun) -> bool:
    """A run of format 1 has no shapes, so only its files can set it apart."""
    if a.run.has_shapes and b.run.has_shapes:
        return a.result != b.result
    return a.run.contents != b.run.contents


def dissent_notes(found: Sequence[SweepDissent]) -> list[str]:
    """Name the stored runs with another result, together with what else was different about them."""
    groups: dict[str, list[str]] = defaultdict(list)
    for dissent in found:
        parts = []
        if dissent.libraries:
            parts.append(f"libraries ({first_few(dissent.libraries)})")
        if dissent.variables:
            parts.append(f"environment ({first_few(dissent.variables)})")
        groups[" and ".join(parts)].append(dissent.stored.run.name)
    return [
        f"These stored runs have another result, but also differed in their {differences}, so fresh runs decide: "
        f"{first_few(names)}."
        for differences, names in groups.items()
    ]
