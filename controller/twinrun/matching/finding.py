"""A match's finding: what `match --json` prints, and what is stored for `report`."""

from dataclasses import dataclass
from typing import ClassVar

from msgspec import Struct

from twinrun.compare.score import LeafCounts
from twinrun.formats.base import Difference
from twinrun.verdicts.conclusion import Finding
from twinrun.verdicts.judgement import Verdict


@dataclass(frozen=True)
class MatchScore(LeafCounts):
    """The counts of the leaves that the engine models, with those that it copies apart."""

    copied: LeafCounts


class Standing(Struct, frozen=True, kw_only=True):
    """How far the engine has got on one sample. A stored score has this much of each."""

    sample: str
    """A name that the sample has in any store."""
    equal: bool
    failure: str | None = None
    """How the engine crashed, hung or wrote nothing that can be read, as words that follow "the engine"."""
    score: MatchScore | None = None
    """This is None if no output has leaves, or if one of the engine's cannot be scored."""
    remaining: dict[str, int] = {}
    """How many leaves differ at each path. The paths of a sample with very many are `grouped`."""
    grouped: bool = False
    """Whether those paths have `*` for each id and index."""
    agreed: dict[str, int] = {}
    """How many events agree before the first departure, in the trace and in each part of it that departs."""
    events: int = 0
    """How many events of the trace were found equal."""


class MatchedSample(Standing, frozen=True, kw_only=True):
    """The engine's run on one sample."""

    capture: str
    seeds: str
    command: str
    """The engine's command, with the sample's values."""
    kept: str | None = None
    """The folder that the engine ran in, if it was kept."""
    place: str | None = None
    """Where it first departs, without the counts and ids that differ from sample to sample."""
    differences: list[Difference] = []
    """The first of them, in the trace and then in the outputs. `a` is the original's side."""
    unlisted: int = 0
    """How many more were found."""
    departure: tuple[str, ...] = ()
    """The lines that explain the first departure in the trace."""
    parts: dict[str, str] = {}
    """The path of the first departure in each generator, region and hook that departs."""
    wrapping_differs: tuple[str, ...] = ()
    """The outputs that are equal but for how they are compressed or packed."""
    faults: tuple[str, ...] = ()
    """Why it cannot be called equal, though nothing may differ."""
    not_compared: tuple[str, ...] = ()
    """What the original recorded, and the trace does not give."""
    traced_hooks: tuple[str, ...] = ()
    valueless_hooks: tuple[str, ...] = ()
    """Those of the traced hooks that record values, and whose lines give none."""
    untraced_hooks: tuple[str, ...] = ()
    """The hooks that the original called, and that were not compared."""
    notes: tuple[str, ...] = ()

    @property
    def departs(self) -> bool:
        return self.place is not None


class DepartureGroup(Struct, frozen=True):
    """The samples that first depart at one place."""

    place: str
    samples: int
    capture: str
    """The shortest of them."""


class SpoilingLeaves(Struct, frozen=True):
    """The remaining leaves whose paths differ only in ids and indices."""

    path: str
    samples: int
    """How many samples have such a leaf."""
    leaves: int
    regressed: int
    untouched: int
    """How many of the leaves the engine left as the input has them, though the original changed them."""


class ShortestSample(Struct, frozen=True):
    """The sample to debug."""

    capture: str
    rerun: str
    """The command that matches this sample alone."""


class StoredCheck(Struct, frozen=True):
    """The newest check of the probe in the store."""

    verdict: Verdict
    finding: str
    pinned: bool
    """Whether it had pinned runs."""

    @property
    def vouches(self) -> bool:
        return self.verdict in ("reproducible", "reproducible-when-pinned")


class Membership(Struct, frozen=True):
    """The engine's own outcome, held against those that the original was seen to have."""

    pick: str | None
    """This is None if the engine failed."""
    member: bool
    outcomes: dict[str, int]
    """How many samples had each outcome."""
    failure: str | None = None


class AgainstBaseline(Struct, frozen=True):
    """How a match compares with a stored score."""

    file: str
    compared: int
    """How many samples are in both."""
    worse: dict[str, str]
    """What got worse, by the sample's capture."""
    better: int
    missing: int
    """How many of the stored score's samples are not in this match."""


class MatchFinding(Finding, frozen=True, kw_only=True):
    """The section "JSON" of docs/match.md explains its fields."""

    kind: ClassVar[str] = "match"

    matching: int
    samples: list[MatchedSample]
    groups: list[DepartureGroup]
    shortest: ShortestSample | None
    score: MatchScore | None
    leaves: list[SpoilingLeaves]
    vouched: bool
    check: StoredCheck | None
    membership: Membership | None
    baseline: AgainstBaseline | None
    taken: int
    elsewhere: tuple[str, ...]
    """The captures that were named, and are not in the store."""

    def named_captures(self) -> list[str]:
        return [capture for capture in self.captures if capture not in self.elsewhere]
