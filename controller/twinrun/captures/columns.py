"""One field of many calls, typed. Each way of converting it works on the whole column, or once for each distinct value."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from twinrun.arrays import Indices, Rows
from twinrun.captures.address_space import AddressSpace
from twinrun.captures.notes import Notes
from twinrun.captures.values import CODES, Gap
from twinrun.runner.job import Field

T = TypeVar("T")


@dataclass(frozen=True)
class TypedColumn:
    """The values that one field has in a stretch of calls. Iterating it gives one Python value for each call."""

    values: NDArray[Any] | Iterable[Any]
    """Numbers, and lists of numbers that have one length, are an array. Any other values are an iterable.

    An iterable without `codes` makes its values one by one, and has its gaps among them.
    """
    codes: Indices | None = None
    """If there are any, `values` are the distinct ones, and these say which one each call has."""
    gaps: Sequence[tuple[Gap, Indices]] = ()
    """The calls that have a gap in place of their value."""

    def converted(self, one: Callable[[Any], T], numbers: Callable[[NDArray[Any]], list[T]]) -> Iterable[T]:
        """Return each call's value in another form. `numbers` converts a whole array, and `one` anything else."""
        if isinstance(self.values, np.ndarray):
            found = numbers(self.values)
        elif self.codes is None:
            return map(one, self.values)
        else:
            found = np.fromiter(map(one, self.values), object)[self.codes].tolist()
        for gap, calls in self.gaps:
            value = one(gap)
            for at in calls.tolist():
                found[at] = value
        return found

    def __iter__(self) -> Iterator[Any]:
        return iter(self.converted(lambda value: value, np.ndarray.tolist))


def repeating(raw: Rows, meaning: Callable[[int], Any]) -> TypedColumn:
    """Return the column of words that mostly repeat, asking for the meaning of each distinct one once."""
    if raw.min() == raw.max():
        return TypedColumn([meaning(int(raw[0]))], np.zeros(len(raw), np.int64))
    distinct, codes = np.unique(raw, return_inverse=True)
    return TypedColumn(list(map(meaning, distinct.tolist())), codes)


def by_space(notes: Notes, threads: Rows) -> list[tuple[AddressSpace, Indices | slice]]:
    """Group calls by the address space that their threads ran in. Each group comes with its positions."""
    if not notes.has_later_processes or threads.min() == threads.max():
        return [(notes.space_of(int(threads[0])), slice(None))]
    members: dict[AddressSpace, list[int]] = defaultdict(list)
    for thread in np.unique(threads).tolist():
        members[notes.space_of(thread)].append(thread)
    return [(space, np.flatnonzero(np.isin(threads, numbers))) for space, numbers in members.items()]


def of_pointers(
    raw: Rows, threads: Rows, notes: Notes, spell: Callable[[AddressSpace, int], str] = AddressSpace.name
) -> TypedColumn:
    """Return the column of these pointers, each named by the modules of its own thread's process."""
    groups = by_space(notes, threads)
    if len(groups) == 1:
        return repeating(raw, partial(spell, groups[0][0]))
    names: list[str] = []
    codes = np.zeros(len(raw), np.int64)
    for space, positions in groups:
        distinct, found = np.unique(raw[positions], return_inverse=True)
        codes[positions] = found + len(names)
        names += [spell(space, address) for address in distinct.tolist()]
    return TypedColumn(names, codes)


def of_words(raw: Rows, kind: str, notes: AddressSpace) -> TypedColumn:
    """Return the column of these words, read as values of the type `kind`."""
    if kind == "ptr":
        return repeating(raw, notes.name)
    wanted = np.dtype("u1" if kind == "bool" else CODES[kind])
    values = raw.astype(f"u{wanted.itemsize}").view(wanted)
    return TypedColumn(values != 0 if kind == "bool" else values)


def of_arrays(blobs: list[bytes], whole: Indices, kind: str) -> TypedColumn | None:
    """Return these buffers as one array of numbers, or None unless those that are `whole` have one length.

    The other calls get zeros, for the caller to replace with gaps.
    """
    whole_blobs = list(map(blobs.__getitem__, whole.tolist()))
    sizes = set(map(len, whole_blobs))
    if len(sizes) != 1:
        return None
    (size,) = sizes
    if size == 0 or size % struct.calcsize(CODES[kind]):
        return None
    data = np.zeros((len(blobs), size), np.uint8)
    data[whole] = np.frombuffer(b"".join(whole_blobs), np.uint8).reshape(-1, size)
    return TypedColumn(data != 0 if kind == "bool" else data.view(CODES[kind]))


def typed(field: Field, raw: int | bytes, notes: Notes) -> Any:
    """Return the value of one call's word or bytes, for any field but a walk."""
    kind = field["type"]
    if isinstance(raw, int):
        return next(iter(of_words(np.array([raw], np.uint64), kind, notes)))
    if field["kind"] == "string":
        return raw.decode(kind, "backslashreplace")
    if kind not in CODES:
        return raw
    count, rest = divmod(len(raw), struct.calcsize(CODES[kind]))
    return raw if rest else list(struct.unpack(f"<{count}{CODES[kind]}", raw))
