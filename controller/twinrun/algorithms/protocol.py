"""What the recorder and the ledger need to know of a generator's algorithm.

A *reading* is one look at a generator object, taken when a hooked function is entered or left. It holds the object's
counter, if the probe names one, and a few words of its state. The ledger asks the algorithm how many words were drawn
between one reading of an object and the next.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from twinrun.arrays import Flags, Indices, Rows

StateCheck = Literal["seeded", "twisted", "untwisted", "differs"]
"""How an object's state after its seeding compares with the state that the algorithm gives for that seed.

`seeded` means that they are equal. For MT19937 that is `twisted` or `untwisted`.
"""
Words = tuple[Any, ...]
"""The words of a small state. They are integers, or else arrays that stand for many states at once."""
Step = Callable[[Words], Words]
"""Returns the state after one more word has been drawn."""
PART_NAMES = ("mark", "far", "part2", "part3", "part4", "part5")
"""The fields that hold the parts of a state, in order. The `mark` is its first bytes, which change when it does."""


@dataclass(frozen=True)
class StatePart:
    """Some bytes of the state that every reading records."""

    name: str
    size: int
    offset: int
    """Its distance in bytes from the start of the state."""


class Seeded(NamedTuple):
    """An object as its seed function left it. What was not recorded or could not be read is None, or empty."""

    seed: int | None
    whole_state: bytes
    counter: int | None
    parts: Sequence[int] | None


class ResultForm(IntEnum):
    """How a draw returns the word that it took, as the type of its `result` says."""

    NONE = 0
    """It returns no word as it is, or its result was not recorded."""
    UNSIGNED = 1
    SIGNED = 2
    FRACTION = 3


class Results(NamedTuple):
    """What the draw of each reading returned, as columns."""

    value: "Rows"
    form: "Indices"
    is_exit: "Flags"


@dataclass(frozen=True)
class Readings:
    """Readings as columns. Those of one object lie together, in the order in which they were taken.

    A value that the probe does not record is 0.
    """

    account: "Indices"
    """The number of the object that was read."""
    site: "Indices"
    """The number of the call site at which it was read."""
    counter: "Indices"
    state: "Rows"
    """A row for each of the algorithm's `state_parts`, and at least one."""
    drawing: "Flags"
    """Whether a hooked draw was open on the object."""
    is_first: "Flags"
    """Whether the object had never been read before. The next two columns then mean nothing."""
    previous_state: "Rows"
    """The `state` of the object's previous reading."""
    counted: "Indices"
    """How far the counter has moved since the previous reading, in the direction in which draws move it."""
    results: Results | None
    """None unless the algorithm counts by them."""

    @property
    def mark_changed(self) -> "Flags":
        """Whether the first part of the state differs from that of the object's previous reading."""
        changed: Flags = self.state[0] != self.previous_state[0]
        return changed


@dataclass(frozen=True)
class RecoveredSeed:
    """The seed that a state gave away, and how many words have been drawn since that seeding."""

    seed: int
    position: int


@dataclass(frozen=True)
class Distances:
    """How far each reading is from the previous reading of the same object."""

    words: "Indices"
    exact: "Flags"
    """Where this is false, at least that many words were drawn."""
    replaced: "Flags"
    """Whether drawing cannot lead to this state, so that it was loaded, rewound, or seeded where no hook saw."""
    recovered: dict[int, RecoveredSeed] = field(default_factory=dict)
    """The seeds that first or replaced states gave away, by the index of the reading."""


@dataclass(frozen=True)
class Remarks:
    """What a follower has to say after a run. Each remark completes a sentence that starts with "In NAME, "."""

    doubts: dict[str, int] = field(default_factory=dict)
    """Why its counts cannot be relied on, and how often each reason came up."""
    notes: list[str] = field(default_factory=list)


class StateFollower(Protocol):
    """Follows all the objects of one generator through a run, and remembers what it needs of their states."""

    def start(self, account: int, as_seeded: Seeded) -> StateCheck | None:
        """Take note of an object as its seed function left it, and check its state if that is possible."""

    def distances(self, readings: Readings) -> Distances:
        """Measure the next readings. Each call continues where the previous one ended."""

    def remarks(self) -> Remarks:
        """Return what there is to say once all the readings are measured."""


class Algorithm(Protocol):
    """One way of generating random words."""

    @property
    def name(self) -> str:
        """The algorithm's name, as messages print it."""

    @property
    def counts_by(self) -> str:
        """What tells how many words were drawn: a `counter` if the probe names one, the `state`, or the `results`."""

    @property
    def per_thread(self) -> bool:
        """Whether each thread draws on an object of its own, though the functions take none."""

    @property
    def state_size(self) -> int | None:
        """The bytes of the whole state, which is recorded after each seeding. None if it is not to be recorded."""

    @property
    def state_parts(self) -> list[StatePart]:
        """The parts of the state that every reading records."""

    @property
    def highest_counter(self) -> int | None:
        """The highest value that the counter can have, or None if it may have any."""

    def follower(self, direction: int) -> StateFollower:
        """Return a new follower. `direction` is 1 for a counter that rises, -1 for one that falls, and 0 for none."""

    def outputs(self, seed: int, count: int) -> "Rows | None":
        """Return the first words that this seed gives, or None if they cannot be computed."""

    def replay(self, seed: int | None, state: Sequence[int] | None, count: int) -> "Rows | None":
        """Return what an object's first steps gave, from its seed or its first state's parts, or None if unknown.

        Each column is one step. It has the word, or else each word of the state after that step.
        """
