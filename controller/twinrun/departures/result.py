"""What a comparison of a trace with a capture found, as plain data."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from twinrun.formats.base import Difference
from twinrun.jsonable import Jsonable

PartKind = Literal["generator", "region", "hook"]


class Uncompared(NamedTuple):
    """Something that the original recorded, and that a trace does not give."""

    subject: str
    """It in words with no counts, which are the same in every sample."""
    counted: str
    """It in words that say how much of it this capture has."""


@dataclass(frozen=True)
class GeneratorPosition:
    """How far one of the original's generator objects had come."""

    object: str
    words: int
    from_seeding: bool
    """If this is false, the words are counted from the object's first reading."""


@dataclass(frozen=True)
class Departure(Jsonable):
    """The first place at which an engine's trace leaves the original."""

    path: str
    """The place as `diff` names it, such as `events/draw[17]/bound`."""
    place: str
    """The hook, the field and the caller, with no counts, so that departures with one cause share it."""
    agreed: int
    """How many of the original's events come before it."""
    differences: tuple[Difference, ...]
    fields: tuple[str, ...]
    """The fields that differ. There are none if the two go on with different calls."""
    a: dict[str, Any] | None
    """The original's event, as `show --jsonl` has it without its walks. None if there is no further one."""
    b: dict[str, Any] | None
    """The trace's line, with its number as `line`."""
    before: tuple[dict[str, Any], ...]
    position: GeneratorPosition | None
    tick: int | None
    """The tick in which it lies, if the probe names one."""
    lines: tuple[str, ...]
    """All of this as text."""


@dataclass(frozen=True)
class TracePart:
    """One generator, region or hook, compared by itself."""

    kind: PartKind
    name: str
    events: int
    """How many events the original has in it."""
    first: Departure | None


@dataclass(frozen=True)
class TraceComparison(Jsonable):
    equal: bool
    differences: tuple[Difference, ...]
    """Those of the first departure, then the first of each hook by itself, then unequal numbers of calls."""
    first: Departure | None
    parts: tuple[TracePart, ...]
    sites: dict[str, list[str]]
    """The original's callers for each of the engine's site names, in the stretch that agrees."""
    events_compared: int
    not_compared: tuple[str, ...]
    uncompared_subjects: tuple[str, ...]
    """The same without their counts, so that those of several samples can be listed together."""
    untraced_hooks: tuple[str, ...]
    """The hooks that the original called, and that are not compared."""
    traced_hooks: tuple[str, ...]
    """The hooks that the trace has lines of."""
    valueless_hooks: tuple[str, ...]
    """Those of them that record values, and whose lines give none."""
    notes: tuple[str, ...]
    faults: tuple[str, ...]
    """Why a trace that does not depart still cannot be called equal."""
