"""Describes the runs that a check asks for, and what some of them must wait for."""

from dataclasses import dataclass

from twinrun.runner.job import Arm
from twinrun.verdicts.evidence import Evidence, Run


@dataclass(frozen=True)
class Slot:
    """One run of a round."""

    role: str
    arm: Arm
    later_than: tuple[Run, ...] = ()
    """It starts in a later second than these ended in."""
    guest: str | None = None
    """The guest that it is meant for, if there are several."""
    delay: int | None = None
    """If it needs a second of its own, how many seconds that lies after the one in which the round begins."""


@dataclass(frozen=True)
class Prerequisites:
    """What a probe's other arms take from a logged run, which therefore has to be in an earlier round."""

    pins_replay: bool = False
    """Whether some pin takes its values from a logged run of the main workload."""
    paced: tuple[str, ...] = ()
    """The roles whose bare runs wait for as long as a logged run took to reach a hook."""

    def met(self, evidence: Evidence, slot: Slot) -> bool:
        if slot.arm == "pin" and self.pins_replay:
            return bool(evidence.of("log"))
        if slot.arm == "bare" and slot.role in self.paced:
            return bool(evidence.of("log", role=slot.role))
        return True
