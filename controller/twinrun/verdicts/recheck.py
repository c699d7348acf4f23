"""Holds a stored finding against its captures, so that a report never repeats what they refute.

Each question has its own rules, in its `recheck.py`, and this is what they share. Those rules never give a verdict
its evidence. They only find what the question could not have concluded from these runs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal

from msgspec import structs

from twinrun.captures.capture import Capture
from twinrun.predictions.rules import Tested
from twinrun.probe.withheld import WITHHELD
from twinrun.verdicts.conclusion import FindingT
from twinrun.verdicts.evidence import Run
from twinrun.wording import capture_name


@dataclass(frozen=True)
class Refutation:
    """What the runs show in place of a stored verdict that they contradict."""

    verdict: Literal["varies", "inconclusive"]
    reason: str


def refute_by_faults(runs: Iterable[Run]) -> Refutation | None:
    """Return a refutation if any of the runs cannot be evidence."""
    unsound = next((run for run in runs if run.faults), None)
    if unsound is None:
        return None
    return Refutation("inconclusive", f"In {unsound.name}, {'; '.join(unsound.faults)}.")


class Recheck(Generic[FindingT]):
    """A finding that is being corrected, with the captures that correct it."""

    def __init__(self, finding: FindingT, captures: Sequence[Capture], *, all_there: bool) -> None:
        self.finding = finding
        """The finding, with what the captures show in place of what they refute."""
        self.captures = captures
        """Those of the finding's captures that are still whole."""
        self.all_there = all_there
        """Whether none is missing or damaged. If one is, what the others lack proves nothing."""
        self.corrections: list[str] = []
        """A phrase for each thing that was stored wrongly."""
        self._by_name = {capture.folder.name: capture for capture in captures}

    def find(self, paths: Iterable[str]) -> list[Capture]:
        """Return the whole captures among those that the finding names by these paths."""
        names = map(capture_name, paths)
        return [self._by_name[name] for name in names if name in self._by_name]

    def change(self, **fields: object) -> None:
        self.finding = structs.replace(self.finding, **fields)

    def correct_verdict(self, refutation: Refutation) -> None:
        self.corrections.append(f"the verdict was stored as {self.finding.verdict}")
        self.change(
            verdict=refutation.verdict,
            reason=refutation.reason,
            next_step=f"Run the {self.finding.kind} again.",
            notes=(),
        )

    def correct_predictions(self, retested: Sequence[Tested]) -> None:
        """Replace the stored predictions that fare otherwise when they are tested again on the captures."""
        stored = {tested.name: tested for tested in self.finding.predictions}
        shown = dict(stored)
        for now in retested:
            before = stored.get(now.name)
            if not self._overrules(now, before):
                continue
            shown[now.name] = now
            if before is None:
                self.corrections.append(f"the prediction {now.name!r} was left out")
            elif before.status != now.status:
                self.corrections.append(f"the prediction {now.name!r} was stored as {before.status}")
        not_on_record = stored.keys() - {tested.name for tested in retested}
        for name in sorted(not_on_record):
            if self.all_there and stored[name].status == "held":
                shown[name] = Tested(name, stored[name].claim, "untested", "no capture has it on record")
                self.corrections.append(f"the prediction {name!r} was stored as held")
        self.change(predictions=list(shown.values()))

    def _overrules(self, now: Tested, before: Tested | None) -> bool:
        """Return whether a prediction's new test takes the place of its stored one."""
        if WITHHELD in now.claim:
            return False
        if before and (before.status, before.claim) == (now.status, now.claim):
            return False
        if now.status == "falsified":
            return True
        return self.all_there and before is not None and before.status != "untested"
