"""The ledger as plain data."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

StateCheck = Literal["twisted", "untwisted", "differs"]


@dataclass(frozen=True)
class Site:
    """The draws of one function from one caller."""

    function: str
    caller: str
    calls: int
    words: int
    exact: bool
    """Otherwise `words` is the least that it can be."""
    redraws: int | None
    """Tries beyond each call's first. None without a bound, or without a counter."""
    bounds: dict[int, int]
    """The calls with each bound, for the first 64 bounds."""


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
    seed: int | None
    seeded_by: str | None
    """The caller of the seed function. None for a seed that was recovered from the state."""
    seed_pinned: bool
    state_check: StateCheck | None
    seed_source: str | None
    """The other object whose output the seed is."""
    words: int
    """Taken by hooked calls."""
    exact: bool
    remainder: int | None
    """Words that no hooked call took, up to the last reading. None without a counter or a reading."""
    remainder_exact: bool
    position: int | None
    """Words since the seeding, at the last reading."""
    replaced: int
    """How often the state was replaced where no hook saw."""
    sites: tuple[Site, ...]
    unexplained: tuple[Unexplained, ...]


@dataclass(frozen=True)
class RegionCall:
    region: str
    seq: int
    id: int | None
    words: int
    """With `unexplained`, from all the generator's objects."""
    exact: bool
    """Otherwise `words` is the least that it can be, as it always is unless `measured`."""
    unexplained: int
    measured: bool
    """Whether its object was read at entry and exit. Otherwise draws that no hook saw may be missing."""
    objects: dict[str, int]
    sites: tuple[Site, ...]
    events: tuple[dict[str, Any], ...]
    """The first calls of the probe's other hooks inside it, as `show --jsonl` has them."""


@dataclass(frozen=True)
class Region:
    name: str
    generator: str
    calls: int
    words: int
    exact: bool
    costs: dict[int, int]
    """How many calls cost each number of words."""
    first_calls: tuple[RegionCall, ...]


@dataclass(frozen=True)
class Ledger:
    accounts: tuple[Account, ...]
    regions: tuple[Region, ...]
    findings: tuple[str, ...]
    """Why it does not balance."""
    faults: tuple[str, ...]
    """Why it cannot be said to balance, even without findings."""
    notes: tuple[str, ...]

    @property
    def balanced(self) -> bool | None:
        """None if the capture cannot tell."""
        return False if self.findings else None if self.faults else True

    @property
    def exit_status(self) -> int:
        return {True: 0, False: 1, None: 3}[self.balanced]

    def as_json(self) -> dict[str, Any]:
        return {"balanced": self.balanced, **asdict(self)}
