"""A sweep's finding: what `sweep --json` prints, and what is stored for `report`."""

from typing import Any, ClassVar

from msgspec import Struct

from twinrun.sweeping.outcome_set import Declared
from twinrun.verdicts.conclusion import Finding


class SeedCounts(Struct, frozen=True):
    """A seed counts once for each setting."""

    wanted: int
    taken: int
    reused: int
    """How many of those taken came from the store."""


class SettingCount(Struct, frozen=True):
    """How often an outcome came under one setting."""

    variables: dict[str, str]
    count: int


class ListedOutcome(Struct, frozen=True):
    """One outcome. `seed`, `variables`, `capture` and `reload` tell of one sample that had it."""

    label: str
    value: Any
    """The named values or, if the probe names none, the outputs' hash."""
    count: int
    seed: int | None
    """This is None only in a report, for an outcome that the stored finding had left out."""
    variables: dict[str, str]
    capture: str
    reload: int
    reproduced: bool | None
    """Whether that sample's repeats agree with it, or None if it has none."""
    declared: bool | None
    """Whether it is in the declared set, or None if there is none."""
    settings: list[SettingCount]


class ListedRepeat(Struct, frozen=True):
    """A further run of a seed."""

    seed: int
    variables: dict[str, str]
    capture: str
    of: str
    """The capture of the sample that it repeats."""
    agrees: bool


class ListedFailure(Struct, frozen=True):
    """A run that crashed, or that cannot be evidence."""

    seed: int
    variables: dict[str, str]
    capture: str
    detail: str


class FileDigests(Struct, frozen=True, omit_defaults=True):
    """The digests of the binary and the watched files in the sweep's first and last run, if it had any run."""

    start: dict[str, str | None] | None = None
    end: dict[str, str | None] | None = None


class SweepFinding(Finding, frozen=True, kw_only=True):
    """The section "JSON" of docs/sweeps.md explains its fields."""

    kind: ClassVar[str] = "sweep"

    complete: bool
    seeds: SeedCounts
    every_setting_ran: bool | None = None
    """Whether each setting had a fresh run. A finding of format 1 does not say."""
    samples: int
    per_process: int
    outcomes: list[ListedOutcome]
    unseen: float | None
    detectable: float | None
    coincidence: float | None
    declared: Declared | None
    repeats: list[ListedRepeat]
    crashes: list[ListedFailure]
    unsound: list[ListedFailure]
    differing: list[str]
    guests: dict[str, int]
    set_aside: dict[str, str]
    fingerprints: FileDigests

    def named_captures(self) -> list[str]:
        repeats = [repeat.capture for repeat in self.repeats]
        unsound = [failure.capture for failure in self.unsound]
        return [*self.captures, *repeats, *unsound]
