"""The ledger as plain data."""

from dataclasses import dataclass, field
from typing import Any

from twinrun.algorithms.protocol import StateCheck
from twinrun.jsonable import Jsonable


@dataclass(frozen=True)
class DrawSite:
    """The draws of one function from one caller."""

    function: str
    caller: str
    caller_function: str | None
    """The name of the function that the caller lies in, if it is known."""
    calls: int
    words: int
    exact: bool
    """If this is false, `words` is only a lower bound."""
    redraws: int | None
    """The tries beyond each call's first, or None if there is no bound or no counter to tell."""
    bounds: dict[int, int]
    """How many calls had each bound, for the first 64 bounds."""


@dataclass(frozen=True)
class Unexplained:
    """Words that went between two readings, where no hook saw."""

    words: int
    exact: bool
    after: str
    before: str
    seq: int
    times: int
    """How often words went between these two places. `seq` is the first."""


@dataclass(frozen=True)
class Account:
    """One generator object, from one seeding on."""

    name: str
    generator: str
    algorithm: str
    """The name of its algorithm, as messages print it."""
    seed: int | None
    seeded_by: str | None
    """The caller of the seed function. None for a seed that was recovered from the state."""
    seeded_by_function: str | None
    """The name of the function that this caller lies in, if it is known."""
    seed_pinned: bool
    state_check: StateCheck | None
    """How its state after the seeding compared with the algorithm's, if it could be checked."""
    seed_source: str | None
    """The other object whose output the seed is."""
    words: int
    """How many words the hooked calls took."""
    exact: bool
    remainder: int | None
    """Words that no hooked call took, up to the last reading. None without a counter or a reading."""
    remainder_exact: bool
    position: int | None
    """Words since the seeding, at the last reading."""
    replaced: int
    """How often the state was replaced where no hook saw."""
    sites: tuple[DrawSite, ...]
    unexplained: tuple[Unexplained, ...]


@dataclass(frozen=True)
class RegionCall:
    """What one call of a region cost."""

    region: str
    seq: int
    id: int | None
    words: int
    """The words that it took from all the generator's objects, including the `unexplained` ones."""
    exact: bool
    """If this is false, `words` is only a lower bound. It is always false unless the call was `measured`."""
    unexplained: int
    measured: bool
    """Whether its object was read at entry and exit. Otherwise draws that no hook saw may be missing."""
    objects: dict[str, int]
    sites: tuple[DrawSite, ...]
    events: tuple[dict[str, Any], ...]
    """The first calls of the probe's other hooks inside it, as `show --jsonl` has them."""


@dataclass(frozen=True)
class Region:
    """What all the calls of one region cost."""

    name: str
    generator: str
    calls: int
    words: int
    exact: bool
    costs: dict[int, int]
    """How many calls cost each number of words."""
    first_calls: tuple[RegionCall, ...]


@dataclass(frozen=True)
class Ledger(Jsonable):
    """Where the words of a run's generators went."""

    balanced: bool | None = field(init=False)
    """Whether the hooked calls took every word, or None if the capture cannot tell."""
    accounts: tuple[Account, ...]
    regions: tuple[Region, ...]
    findings: tuple[str, ...]
    """Why it does not balance."""
    faults: tuple[str, ...]
    """Why it cannot be said to balance, even without findings."""
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        cannot_tell = self.faults and not self.findings
        object.__setattr__(self, "balanced", None if cannot_tell else not self.findings)

    @property
    def exit_status(self) -> int:
        return {True: 0, False: 1, None: 3}[self.balanced]
