"""A hunt's finding: what `hunt --json` prints, and what is stored for `report`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from twinrun.checking.finding import CheckFinding
from twinrun.compare.files import MAX_LISTED, Difference
from twinrun.hunting.catalogue import SourceKind
from twinrun.tracing.finding import TraceFinding
from twinrun.verdicts.conclusion import Finding
from twinrun.wording import in_function

LISTED = 10
"""The most differences that a hunt keeps of one comparison."""
_NAMED_PLACES = 3


@dataclass(frozen=True)
class HuntInput:
    """The calls of one function from one caller, which may bring something new into each process."""

    function: str
    caller: str | None
    """This is None for a pin of the probe's own."""
    source: str
    """Its name in the catalogue, such as CLOCK_MONOTONIC, or that of the probe's hook."""
    only: dict[str, str]
    """Which calls of the function that is, as a hook writes it."""
    kind: SourceKind
    calls: int
    moves: tuple[Difference, ...] = ()
    """The first places in the outputs that change when it alone is left unpinned."""
    moved: int = 0
    """How many such places there are."""
    why: str | None = None
    """Why it was not pinned."""
    caller_function: str | None = None
    """The name of the function that `caller` lies in, if that is known."""

    def __str__(self) -> str:
        return f"{self.name} from {self.called_from}" if self.caller else self.name

    @property
    def called_from(self) -> str | None:
        """The caller with its function's name."""
        return self.caller and in_function(self.caller, self.caller_function)

    @property
    def name(self) -> str:
        """The function's name, with the source's if that is another."""
        return self.function if self.source == self.function else f"{self.function} ({self.source})"

    @property
    def where(self) -> str:
        """The first places that it moves."""
        return _places(self.moves, self.moved) if self.moves else "nothing, but the other pins need it"


CauseKind = Literal["addresses", "memory", "loader", "file", "state", "threads", "unhooked"]


@dataclass(frozen=True)
class Cause:
    """Something that differs between processes and is not the answer of one call, as the hunt's runs showed it."""

    kind: CauseKind
    seen: str
    """What the runs showed, in a sentence or two."""
    remedy: str
    subject: str | None = None
    """The file, output or generator that it is about."""
    moves: tuple[Difference, ...] = ()
    """The first places in the outputs that it was seen to change."""
    moved: int = 0
    held: bool = False
    """Whether the hunt holds it still, in its later runs and in the probe that it writes."""

    @classmethod
    def at(cls, places: Sequence[Difference], kind: CauseKind, seen: str, remedy: str) -> Self:
        """Return a cause that was seen to change these places."""
        return cls(kind, seen, remedy, moves=tuple(places[:LISTED]), moved=len(places))

    def __str__(self) -> str:
        return f"{self.seen} It shows in {_places(self.moves, self.moved)}." if self.moves else self.seen


def _places(moves: Sequence[Difference], moved: int) -> str:
    """Name the first of `moved` places. Their output is named only once."""
    first, *others = (move.path for move in moves[:_NAMED_PLACES])
    output = first.partition(":")[0]
    listing = ", ".join([first, *(path.removeprefix(f"{output}:") for path in others)])
    unnamed = moved - _NAMED_PLACES
    if moved >= MAX_LISTED:
        return f"{listing} and at least {unnamed:,} more"
    if unnamed > 0:
        return f"{listing} and {unnamed:,} more"
    return listing


class HuntFinding(Finding, frozen=True, kw_only=True):
    """Its fields are explained in `HuntResult`."""

    kind: ClassVar[str] = "hunt"

    remains: tuple[str, ...]
    needs: tuple[str, ...]
    runs: int
    seconds: float
    inputs: list[HuntInput]
    latent: list[HuntInput]
    covered: list[HuntInput]
    ruled_out: list[HuntInput]
    not_pinned: list[HuntInput]
    differences: list[Difference]
    written: str | None
    check: CheckFinding | None
    causes: tuple[Cause, ...] = ()
    trace: TraceFinding | None = None
    all_pinned: str | None = None
