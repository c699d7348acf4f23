"""Describes one run that a command wants, and the conditions on where and when it is taken."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from twinrun.captures.request import ProbeOnRecord
from twinrun.captures.store import Store
from twinrun.probe.plan import Plan
from twinrun.runner.job import CYCLE_SECONDS, Arm
from twinrun.running.describe import describe
from twinrun.running.pins import Pins
from twinrun.verdicts.evidence import Run

_START_LAG = 0.15
"""How long after it is ordered a run may reach its guest."""


def second_after(now: float, delay: int) -> int:
    """Return the place in the cycle of seconds of the one that comes `delay` after now.

    Each guest waits for that place by its own clock. So runs with different places never start in one second of
    their clocks, even where those are set differently.
    """
    return (int(now + _START_LAG) + delay) % CYCLE_SECONDS


@dataclass(frozen=True)
class Placement:
    """The conditions that keep a run from sharing its luck with others. By default there are none."""

    later_than: Sequence["Run | Order"] = ()
    """It starts in a later second of the clock than these ended in. An order must be earlier in the same batch."""
    other_guest_than: Sequence[str] = ()
    """It goes to none of these guests, even if that means waiting, unless there is no other."""
    spread_from: Sequence[str] = ()
    """The guest of each of its twins. Of the free guests, it goes to the one that is named least often here."""
    on: str | None = None
    """The guest that it is meant for. It goes to another only if that one has failed or someone else has it."""
    second: int | None = None
    """The second of the guest's clock that it starts in, as `second_after` gives it."""
    freshly_reset: bool = False
    """Whether the guest's reset command is run first."""


@dataclass(frozen=True, eq=False)
class Order:
    """One fresh process that is wanted. It holds all that is needed to take it, even on another machine."""

    plan: Plan
    arm: Arm
    store: Store
    pins: Pins | None = None
    """The pins' values. Only the pin arm uses them."""
    placement: Placement = Placement()
    pace: Sequence[float] = ()
    """How many seconds each step took in a logged run. A bare run waits by these where it has no hook to wait for."""
    label: str | None = None
    """What goes into the capture's name, in place of the probe's name and the arm."""
    allow_misplaced: bool = False
    """Whether to return the capture, and not raise an error, when a hook is not where the probe says."""
    may_break: bool = False
    """Whether the run is an experiment that may well break the program, which then says nothing of the guest."""
    described: ProbeOnRecord = field(init=False)
    """What the capture will say of the probe. It is worked out at once, where the probe's files are."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "described", describe(self.plan.probe))
