"""Says where two recorded buffers differ, and in how many bytes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from twinrun.captures.log import EventLog
from twinrun.compare.events import EventDiff
from twinrun.compare.fields import Spot, SpotPair
from twinrun.formats.base import Difference
from twinrun.generators.calls import hooks_of
from twinrun.wording import count

_SHOWN_BYTES = 16
_SHOWN_WHOLE = 64
"""The most bytes of a buffer that a table of differences shows whole."""


@dataclass(frozen=True)
class BufferDifference:
    """How one buffer differs in the first call in which it does."""

    path: str
    offset: int
    """The first byte that differs, or that only the longer buffer has."""
    last_offset: int
    count: int
    """How many bytes differ, with those that only the longer buffer has."""
    size_a: int
    size_b: int
    a: str
    """A few of its bytes from `offset` on, in hexadecimal."""
    b: str

    def __str__(self) -> str:
        sizes = count(self.size_a, "byte")
        if self.size_a != self.size_b:
            sizes = (
                f"{count(max(self.size_a, self.size_b), 'byte')} ({self.size_a:,} in a, {self.size_b:,} in b)"
            )
        where = f"at offset {self.offset:#x}"
        if self.count > 1:
            where = f"from offset {self.offset:#x} to {self.last_offset:#x}"
        return f"{self.path} differs in {self.count:,} of {sizes}, {where}."


def buffer_differences(logs: tuple[EventLog, EventLog], found: EventDiff) -> list[BufferDifference]:
    """Return how each buffer of the probe's own hooks first differs."""
    generator_hooks = hooks_of(logs[0].source)
    differing = (
        _buffer_difference(logs, tally.first, name)
        for (hook, name), tally in found.fields.items()
        if tally.first and hook not in generator_hooks
    )
    return list(filter(None, differing))


def with_offsets(
    differences: Iterable[Difference], buffers: list[BufferDifference]
) -> tuple[Difference, ...]:
    """Return the differences with each long buffer shown from the offset at which it differs."""
    shown = {
        buffer.path: Difference(
            buffer.path,
            f"at {buffer.offset:#x}: {buffer.a or 'its end'}",
            f"at {buffer.offset:#x}: {buffer.b or 'its end'}",
        )
        for buffer in buffers
        if max(buffer.size_a, buffer.size_b) > _SHOWN_WHOLE
    }
    return tuple(shown.get(difference.path, difference) for difference in differences)


def _buffer_difference(
    logs: tuple[EventLog, EventLog], spots: SpotPair, name: str
) -> BufferDifference | None:
    """Return how a field differs in a pair of calls, or None unless it is a buffer whose bytes differ."""
    a, b = _bytes_of(logs[0], spots.a, name), _bytes_of(logs[1], spots.b, name)
    if not a or not b or a == b:
        return None
    shorter, longer = sorted((len(a), len(b)))
    unequal = np.flatnonzero(np.frombuffer(a, np.uint8, shorter) != np.frombuffer(b, np.uint8, shorter))
    first = int(unequal[0]) if len(unequal) else shorter
    return BufferDifference(
        path=f"events/{spots.a.hook}[{spots.a.row}]/{name}",
        offset=first,
        last_offset=longer - 1 if longer > shorter else int(unequal[-1]),
        count=len(unequal) + longer - shorter,
        size_a=len(a),
        size_b=len(b),
        a=a[first : first + _SHOWN_BYTES].hex(" "),
        b=b[first : first + _SHOWN_BYTES].hex(" "),
    )


def _bytes_of(log: EventLog, spot: Spot, name: str) -> bytes | None:
    hook = log.hooks[spot.hook]
    found = hook.locate(name)
    if not found or hook.fields[name]["kind"] != "bytes":
        return None
    table, column = found
    _, rows = hook.span(spot.row, spot.row + 1).rows_at(entry=table is hook.entries)
    return table.blob(column, int(rows[0]))
