"""Counts, for each number that a hook records, in how many calls two runs have exactly the same value."""

from dataclasses import dataclass

from twinrun.captures.log import EventLog
from twinrun.captures.upper_halves import is_upper_name
from twinrun.compare.distances import NUMBERS
from twinrun.compare.events import EventDiff
from twinrun.compare.shared import is_own
from twinrun.generators.calls import hooks_of
from twinrun.wording import count

_SHORTEST_SERIES = 10


@dataclass(frozen=True)
class FieldSamples:
    """How well one field agrees, when each call is taken as a sample of it."""

    hook: str
    field: str
    exact: int
    samples: int
    """All samples, with those that only one run has and those that neither could read."""
    largest_difference: float | None

    def __str__(self) -> str:
        sentence = f"{self.hook}.{self.field}: {self.exact:,} of {count(self.samples, 'sample')} exact"
        if self.largest_difference is None:
            return f"{sentence}."
        style = "," if isinstance(self.largest_difference, int) else ".9g"
        return f"{sentence}, largest difference {self.largest_difference:{style}}."

    def is_worth_a_note(self, log: EventLog) -> bool:
        """Return whether to print this. Whole numbers that are few or all agree would bury the real series."""
        if log.hooks[self.hook].fields[self.field]["type"].startswith("f"):
            return True
        return self.samples >= _SHORTEST_SERIES and self.exact < self.samples


def field_samples(log: EventLog, found: EventDiff) -> list[FieldSamples]:
    """Return the counts for the probe's own hooks, or none if some threads were not compared."""
    if found.unexamined_threads:
        return []
    generator_hooks = hooks_of(log.source)
    listed = []
    for (hook, name), tally in found.fields.items():
        if hook in generator_hooks or is_own(log.hooks[hook], name) or is_upper_name(name):
            continue
        total = found.calls[hook] + found.unpaired[hook]
        if total and log.hooks[hook].fields[name]["type"] in NUMBERS:
            largest = 0 if tally.exact == total else tally.largest
            listed.append(FieldSamples(hook, name, tally.exact, total, largest))
    return listed
