"""A trace's finding: what `trace --json` prints, and what is stored for `report`."""

from typing import ClassVar, Literal

from msgspec import Struct

from twinrun.verdicts.conclusion import Finding


class PartingSide(Struct, frozen=True):
    """What one of two runs did at a parting."""

    capture: str
    outcome: str
    """The setting of `--versus`, or the start of the digest of the run's outputs."""
    did: str
    """The value, or where the branch went."""


class SuggestedHook(Struct, frozen=True):
    """A hook that records a parting, in the words of a probe."""

    at: str
    fields: dict[str, str]


class Parting(Struct, frozen=True, kw_only=True):
    """A place in the program at which two runs differ. Every address is `module+0xRVA`."""

    kind: Literal["branch", "value"]
    place: str
    """The instruction that branches, or the call whose argument or result is the value."""
    address: str
    """The place as a disassembler shows it."""
    function: str
    """The name of the function that has the place, or else the address at which that starts."""
    instruction: str
    comparison: str | None = None
    """The instruction that decided the branch, if that is another."""
    value: str | None = None
    """Which value it is, such as `arg1` or `ret`."""
    callee: str | None = None
    """The function that was called, if that is part of the program's own code."""
    imported: str | None = None
    """The library's function that was called, if the program imports it by name."""
    stack: list[str]
    """The return address of each call that was under way, the innermost first."""
    stack_functions: list[str]
    """The function that has each of those."""
    tick: int | None
    thread: int
    """Its number among the threads that were followed, from 1."""
    sides: list[PartingSide]
    hook: SuggestedHook


class NoisyPlace(Struct, frozen=True):
    place: str
    function: str | None
    differences: int


class SetAside(Struct, frozen=True):
    """What differed before the parting and was harmless, since it also differs between runs with the same outcome."""

    differences: int
    places: int
    skipped: int
    """How many steps were passed over while the two runs were out of step."""
    steps: int
    """How many steps the thread had taken at the parting. A step is a block, a call or a conditional move."""
    noisiest: list[NoisyPlace]


class TraceFinding(Finding, frozen=True, kw_only=True):
    """The fields that it shares with `TraceResult` are explained there."""

    kind: ClassVar[str] = "trace"

    parting: Parting | None
    branch: Parting | None
    at_start: Parting | None
    earlier: list[Parting]
    luck: float | None
    set_aside: SetAside | None
    outcomes: dict[str, list[str]]
    untraced: list[str]
    lost: list[str]
    written: str | None
    coverage: list[str]
