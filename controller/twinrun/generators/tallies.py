"""The running totals behind a ledger's sites, accounts and regions."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from twinrun.generators.calls import Call
from twinrun.generators.result import StateCheck

MAX_BOUNDS = 64
Spot = int
"""Twice a site's number, and one more for its exit."""
SEEDING = -1
"""The spot of a seeding that no hook saw."""


@dataclass
class SiteTally:
    calls: int = 0
    words: int = 0
    exact: bool = True
    redraws: int | None = None
    bounds: Counter[int] = field(default_factory=Counter)
    """By their bits."""


@dataclass
class Leak:
    seq: int
    words: int = 0
    exact: bool = True
    times: int = 0


@dataclass
class Book:
    """One account."""

    name: str
    seed: int | None = None
    seeding: Call | None = None
    state_check: StateCheck | None = None
    unreadable: bool = False
    """At its seeding."""
    was_read: bool = False
    """Apart from at its seeding."""
    replaced: int = 0
    broken: bool = False
    """Whether it was replaced after a draw, so that some words can never be counted."""
    sites: dict[int, SiteTally] = field(default_factory=lambda: defaultdict(SiteTally))
    leaks: dict[tuple[Spot, Spot], Leak] = field(default_factory=dict)
    """By the readings between which the words went."""


@dataclass
class Visit:
    """One call of a region."""

    call: Call
    owner: str | None = None
    """The name of the object that it reads."""
    exact: bool = True
    unexplained: int = 0
    objects: Counter[str] = field(default_factory=Counter)
    sites: dict[int, SiteTally] = field(default_factory=lambda: defaultdict(SiteTally))


@dataclass
class RegionTally:
    first: list[Visit]
    costs: Counter[int] = field(default_factory=Counter)
    exact: bool = True
