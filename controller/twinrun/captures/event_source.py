"""What the readers of events need from wherever the events are kept.

Decoding, the comparison of events and the ledger all read an `EventLog`, which reads an `EventSource` and nothing
else. A capture's ring files are one source (ring_source.py). Anything else that can give its calls as rows can be
decoded, compared with a capture and accounted for in the same way.
"""

from collections.abc import Callable
from typing import Any, Protocol

from twinrun.arrays import Rows
from twinrun.captures.address_space import AddressSpace
from twinrun.captures.notes import Notes
from twinrun.errors import UsageError
from twinrun.runner.job import Field, Hook, Place


class EventSource(Protocol):
    """The recorded calls of one run. Readers ask for a stretch at a time, so a source need not fit in memory."""

    name: str
    """What messages call the source, such as a capture's folder."""
    system: str
    """The operating system and processor that the run had, or an empty string if that is not known."""
    hooks: list[Hook]
    """The hooks whose calls it has, each with the fields of its entry and of its exit."""
    places: list[Place]
    """The places that the hooks and the notes refer to by number."""
    generators: dict[str, Any]
    """The generators that those hooks record, as a probe declares them."""
    notes: Notes
    """The processes and modules, by which addresses get their names."""

    def count(self, ring: int) -> int:
        """Return how many rows a hook's entry or exit has. `ring` is the number that the hook gives that phase."""

    def rows(self, ring: int, start: int, stop: int) -> Rows:
        """Return the rows from `start` up to `stop`, all of which exist. docs/captures.md describes their words."""

    def field_bytes(self, ring: int, start: int, size: int) -> bytes:
        """Return a part of the bytes that a buffer, string or walk had in all calls, laid end to end.

        `ring` is the number that the field has. Raise the error of `damaged` if the part does not exist.
        """

    def walk_reader(self, field: Field, space: AddressSpace) -> Callable[[bytes], Any]:
        """Return a function that decodes the bytes of this walk, as a process with this address space recorded it."""

    def damaged(self, cause: str) -> UsageError:
        """Return the error to raise when the rows or bytes make no sense."""
