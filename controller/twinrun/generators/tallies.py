"""The running totals behind a ledger's sites, accounts and regions."""

from collections import Counter
from dataclasses import dataclass, field

from twinrun.captures.notes import Notes
from twinrun.generators.calls import Call
from twinrun.generators.position import Follower, Move
from twinrun.generators.result import Site, StateCheck

MAX_BOUNDS = 64
Moment = tuple[Call, bool]
"""A call, and whether it is at its exit."""


@dataclass
class _SiteTally:
    calls: int = 0
    words: int = 0
    exact: bool = True
    redraws: int | None = None
    bounds: Counter[int] = field(default_factory=Counter)


class Sites:
    def __init__(self) -> None:
        self._sites: dict[tuple[str, int], _SiteTally] = {}

    def add(self, call: Call, cost: Move) -> None:
        key = call.function.name, call.caller
        site = self._sites.get(key) or self._sites.setdefault(key, _SiteTally())
        site.calls += 1
        site.words += cost.words
        site.exact &= cost.exact
        if (bound := call.values.get("bound")) is not None:
            if bound in site.bounds or len(site.bounds) < MAX_BOUNDS:
                site.bounds[bound] += 1
            site.redraws = (site.redraws or 0) + max(cost.words // (call.function.words or 1) - 1, 0)

    def listed(self, notes: Notes) -> tuple[Site, ...]:
        return tuple(
            Site(
                function,
                notes.disassembled(caller),
                each.calls,
                each.words,
                each.exact,
                each.redraws if each.exact else None,
                dict(each.bounds),
            )
            for (function, caller), each in self._sites.items()
        )


@dataclass
class Drawing:
    """A draw that has not returned yet."""

    call: Call
    words: int = 0
    """By the counter or, without one, by the hooked draws inside it."""
    exact: bool = True


@dataclass
class Leak:
    after: Moment | None
    before: Moment
    words: int = 0
    exact: bool = True
    times: int = 0


@dataclass
class Book:
    """One account."""

    follower: Follower
    seed: int | None = None
    seeding: Call | None = None
    is_seeding: bool = False
    state_check: StateCheck | None = None
    position: int | None = None
    last: Moment | None = None
    drawing: list[Drawing] = field(default_factory=list)
    drawn: bool = False
    replaced: int = 0
    broken: bool = False
    """Whether it was replaced after a draw, so that some words can never be counted."""
    sites: Sites = field(default_factory=Sites)
    leaks: dict[object, Leak] = field(default_factory=dict)


@dataclass
class Visit:
    """One call of a region."""

    call: Call
    owner: str | None
    """The name of the object that it reads."""
    exact: bool = True
    unexplained: int = 0
    objects: Counter[str] = field(default_factory=Counter)
    sites: Sites = field(default_factory=Sites)


@dataclass
class RegionTally:
    costs: Counter[int] = field(default_factory=Counter)
    exact: bool = True
    first: list[Visit] = field(default_factory=list)
