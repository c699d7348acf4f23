"""A hunt's finding: what `hunt --json` prints, and what is stored for `report`."""

from dataclasses import dataclass
from typing import ClassVar

from twinrun.checking.finding import CheckFinding
from twinrun.compare.files import MAX_LISTED, Difference
from twinrun.hunting.catalogue import SourceKind
from twinrun.verdicts.conclusion import Finding
from twinrun.wording import in_function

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
        """The first places that it moves. Their output is named only once."""
        if not self.moves:
            return "nothing, but the other pins need it"
        first, *others = (move.path for move in self.moves[:_NAMED_PLACES])
        output = first.partition(":")[0]
        listing = ", ".join([first, *(path.removeprefix(f"{output}:") for path in others)])
        unnamed = self.moved - _NAMED_PLACES
        if self.moved >= MAX_LISTED:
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
