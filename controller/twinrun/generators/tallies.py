"""The running totals behind a ledger's accounts, call sites and regions."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from twinrun.algorithms.protocol import StateCheck
from twinrun.arrays import Indices
from twinrun.generators.calls import GeneratorCall, GeneratorFunction

MAX_BOUNDS = 64

Checkpoint = int
"""A place in the code at which an object is read: the entry or the exit of a call site, packed into one number."""
UNSEEN_SEEDING = -1
"""The checkpoint that stands for a seeding which no hook saw."""
_OneOrMany = TypeVar("_OneOrMany", int, Indices)


def checkpoint(site: _OneOrMany, side: _OneOrMany) -> _OneOrMany:
    """Pack a site's number and its side, `ENTRY` or `EXIT`, into a checkpoint. `divmod(…, 2)` unpacks it."""
    return 2 * site + side


@dataclass
class SiteTally:
    """The draws of one function from one caller."""

    calls: int = 0
    words: int = 0
    exact: bool = True
    redraws: int | None = None
    """The tries beyond each call's first, or None if no call had a bound."""
    bounds: Counter[int] = field(default_factory=Counter)
    """How many calls had each bound. A negative bound is kept as its 64 bits."""


@dataclass
class Leak:
    """Words that were drawn between two checkpoints, where no hook saw."""

    seq: int
    """The call at which it was first noticed."""
    words: int = 0
    exact: bool = True
    times: int = 0


@dataclass
class AccountTally:
    """One generator object, from one seeding on."""

    name: str
    seed: int | None = None
    seeding: GeneratorCall | None = None
    state_check: StateCheck | None = None
    unreadable_at_seeding: bool = False
    was_read: bool = False
    """Whether a draw or a region read it. The reading at its seeding does not count."""
    replaced: int = 0
    """How often its state was replaced where no hook saw."""
    first_replaced_between: tuple[Checkpoint, Checkpoint] | None = None
    replaced_after_a_draw: bool = False
    """If so, some of its words can never be counted."""
    sites: dict[int, SiteTally] = field(default_factory=lambda: defaultdict(SiteTally))
    leaks: dict[tuple[Checkpoint, Checkpoint], Leak] = field(default_factory=dict)
    """Its leaks, by the checkpoints before and after them."""


@dataclass
class Visit:
    """One call of a region that the ledger lists."""

    call: GeneratorCall
    measured_object: str | None = None
    """The name of the object that the region reads at its entry and exit."""
    exact: bool = True
    unexplained: int = 0
    objects: Counter[str] = field(default_factory=Counter)
    """How many words it took from each object."""
    sites: dict[int, SiteTally] = field(default_factory=lambda: defaultdict(SiteTally))


@dataclass
class RegionTally:
    """All the calls of one region."""

    first_visits: list[Visit]
    costs: Counter[int] = field(default_factory=Counter)
    """How many calls cost each number of words."""
    exact: bool = True


class Doubts(Counter[str]):
    """What was odd about a generator's calls, and in how many of them. Any doubt keeps a ledger from balancing."""

    def add_calls(self, message: str, functions: list[GeneratorFunction], numbers: Indices) -> None:
        """Count a doubt about some calls, given the numbers of their functions. It may use {hook} and {words}."""
        for function, times in zip(functions, np.bincount(numbers).tolist(), strict=False):
            if times:
                self[message.format(hook=function.hook, words=function.words)] += times
