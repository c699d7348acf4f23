"""What the recorder and the ledger need to know of a generator's algorithm.

A *reading* is one look at a generator object, taken when a hooked function is entered or left. It holds the object's
counter, if the probe names one, and a few words of its state. The ledger asks the algorithm how many words were drawn
between one reading of an object and the next.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from twinrun.arrays import Flags, Indices, Rows

StateCheck = Literal["twisted", "untwisted", "differs"]
"""How an object's state after its seeding compares with the state that the algorithm gives for that seed."""


@dataclass(frozen=True)
class StateWord:
    """A part of the state that every reading records."""

    type: str
    offset: int
    """Its distance in bytes from the start of the state."""


@dataclass(frozen=True)
class Readings:
    """Readings as columns. Those of one object lie together, in the order in which they were taken.

    A value that the probe does not record is 0.
    """

    account: "Indices"
    """The number of the object that was read."""
    counter: "Indices"
    mark: "Rows"
    """The first bytes of the state, which change when the state does."""
    far: "Rows"
    """A further word of the state, for an algorithm that needs one to work out a seed."""
    drawing: "Flags"
    """Whether a hooked draw was open on the object."""
    is_first: "Flags"
    """Whether the object had never been read before. The next two columns then mean nothing."""
    mark_changed: "Flags"
    """Whether the mark differs from that of the object's previous reading."""
    counted: "Indices"
    """How far the counter has moved since the previous reading, in the direction in which draws move it."""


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


class StateFollower(Protocol):
    """Follows all the objects of one generator through a run, and remembers what it needs of their states."""

    def start(self, account: int, seed: int | None, state: bytes, counter: int | None) -> StateCheck | None:
        """Take note of an object as its seed function left it, and check its state if that is possible."""

    def distances(self, readings: Readings) -> Distances:
        """Measure the next readings. Each call continues where the previous one ended."""


class Algorithm(Protocol):
    """One way of generating random words."""

    @property
    def name(self) -> str:
        """The algorithm's name, as messages print it."""

    @property
    def state_size(self) -> int | None:
        """The bytes of the whole state, which is recorded after each seeding. None if it is not to be recorded."""

    @property
    def state_words(self) -> dict[str, StateWord]:
        """The parts of the state that every reading records, under the names `mark` and `far`."""

    @property
    def highest_counter(self) -> int | None:
        """The highest value that the counter can have, or None if it may have any."""

    def follower(self, direction: int) -> StateFollower:
        """Return a new follower. `direction` is 1 for a counter that rises, -1 for one that falls, and 0 for none."""

    def outputs(self, seed: int, count: int) -> "Rows | None":
        """Return the first words that this seed gives, or None if they cannot be computed."""
