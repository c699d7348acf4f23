"""The items of a save, one frame at a time, so that a frame nobody asks for costs nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from twinrun.formats.base import escape
from twinrun.formats.words import mixed
from twinrun.sots.saves.heads import Offsets, Save, body_of, is_string

MAX_DEPTH = 64
_ID_NAME = re.compile(rb"(ID|Id|^id|_id)$")
_NO_ID = 1 << 32
_NO_HEAD = -1


class Kind(Enum):
    LEAF = "leaf"
    FRAME = "frame"
    UNPARSED = "unparsed"


class Contents(Sequence[Any]):
    """Each item's id and bytes. Two slices are compared without making their items."""

    def __init__(self, data: bytes, edges: memoryview, ids: memoryview) -> None:
        self._data, self._edges, self._ids = data, edges, ids

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice):
            start, stop, _ = at.indices(len(self._ids))
            return Contents(self._data, self._edges[start : stop + 1], self._ids[start:stop])
        return self._ids[at], self._data[self._edges[at] : self._edges[at + 1]]

    def __iter__(self) -> Iterator[Any]:
        pieces = map(self._data.__getitem__, map(slice, self._edges, self._edges[1:]))
        return zip(self._ids, pieces, strict=True)

    def __eq__(self, other: Any) -> bool:
        ours, theirs = self._edges, other._edges
        return (
            ours[-1] - ours[0] == theirs[-1] - theirs[0]
            and self._data.startswith(memoryview(other._data)[theirs[0] : theirs[-1]], ours[0])
            and bytes(self._ids) == bytes(other._ids)
        )


class Frame:
    """The items directly in one frame. Their spans cover it exactly, so no byte escapes comparison."""

    def __init__(self, save: Save, body: range | None = None, depth: int = 0) -> None:
        """By default the whole save."""
        self.save, self.depth = save, depth
        heads, edges = _split(save, range(len(save.data)) if body is None else body, depth < MAX_DEPTH)
        # A memoryview gives plain numbers, several times sooner than an array does.
        self._heads, self._edges = heads.data, edges.data
        self._ids = self._find_ids(heads, edges).data
        self.contents = Contents(save.data, self._edges, self._ids)

    def kind(self, index: int) -> Kind:
        head = self._heads[index]
        return Kind.UNPARSED if head == _NO_HEAD else Kind.FRAME if self.save.ends[head] else Kind.LEAF

    def name(self, index: int) -> bytes:
        head = self._heads[index]
        return b"" if head == _NO_HEAD else self.save.data[self._edges[index] + 4 : self.save.values[head]]

    def id(self, index: int) -> int | None:
        return None if self._ids[index] == _NO_ID else self._ids[index]

    def span(self, index: int) -> range:
        return range(self._edges[index], self._edges[index + 1])

    def value(self, index: int) -> bytes:
        """A leaf's value with its padding."""
        return self.save.data[self.save.values[self._heads[index]] : self._edges[index + 1]]

    def body(self, index: int) -> range:
        head = self._heads[index]
        return range(body_of(self.save.values[head]), min(self.save.ends[head], self._edges[index + 1]))

    def enter(self, index: int) -> "Frame":
        return Frame(self.save, self.body(index), self.depth + 1)

    def perhaps_named(self, name: bytes) -> Sequence[int]:
        """The items whose names are as long as this one. `*` is any name."""
        heads = np.asarray(self._heads)
        known = np.flatnonzero(heads != _NO_HEAD)
        sizes = self.save.values[heads[known]] - self.save.starts[heads[known]] - 4
        return list(known[(sizes == len(name)) | (name == b"*")].data)

    def identity(self, index: int) -> tuple[Kind, bytes, int | None]:
        return self.kind(index), self.name(index), self.id(index)

    def step(self, index: int) -> str:
        """The item's step in a path: `Name`, `Name[id]`, and `[#n]` after either if that repeats."""
        if self.kind(index) is Kind.UNPARSED:
            return f"(bytes at {self.span(index).start:#x})"
        step = escape(self.name(index).decode()).replace("[", "~2")
        if self.id(index) is not None:
            step += f"[{self.id(index)}]"
        keys, order, ordered = self._keys
        twins = order[ordered.searchsorted(keys[index]) : ordered.searchsorted(keys[index], "right")]
        return step if len(twins) == 1 else f"{step}[#{twins.searchsorted(index)}]"

    @cached_property
    def _keys(self) -> tuple[Offsets, Offsets, Offsets]:
        """A hash of each item's name and id; the items in the order of those; and the hashes in that order."""
        heads, room = np.asarray(self._heads), len(self._heads).bit_length()
        hashes = mixed(self.save.names[heads] * (heads != _NO_HEAD) + np.asarray(self._ids).view(np.uint64))
        keys = hashes.view(np.int64) >> room
        # With the index in its low bits, a plain sort is stable, and several times quicker than `argsort`.
        both = np.sort(keys << room | np.arange(len(keys)))
        return keys, both & (1 << room) - 1, both >> room

    def _find_ids(self, heads: Offsets, edges: Offsets) -> Offsets:
        """The id of each id leaf and of the frame after it.

        A 32-bit leaf before a frame is its id if it is named like one, or if that frame's name
        repeats, always after such a leaf, and never with the same value.
        """
        save, ids = self.save, np.full(len(heads), _NO_ID)
        known = np.flatnonzero(heads != _NO_HEAD)
        frames = known[save.ends[heads[known]] > 0]
        if not len(frames):
            return ids
        repeats = Counter(save.names[heads[frames]].tolist())
        frames = frames[(frames > 0) & (heads[frames - 1] != _NO_HEAD)]
        leaves = heads[frames - 1]
        fits = (
            ((edges[frames] - save.values[leaves]) // 4 == 1)
            & (save.ends[leaves] == 0)
            & ~save.is_secret[leaves]
        )
        frames, leaves = frames[fits], leaves[fits]
        numbers = np.frombuffer(save.data, np.uint8)[save.values[leaves, None] + np.arange(4)].view("<i4")[
            :, 0
        ]
        pairs: dict[tuple[int, int], list[int]] = defaultdict(list)
        for at, names in enumerate(
            zip(save.names[leaves].tolist(), save.names[heads[frames]].tolist(), strict=True)
        ):
            pairs[names].append(at)
        for (_, name), found in pairs.items():
            own, values = frames[found], numbers[found]
            if _ID_NAME.search(self.name(own[0] - 1)) or 1 < repeats[name] == len(set(values.tolist())):
                ids[own - 1] = ids[own] = values
        return ids


def _split(save: Save, body: range, parse: bool) -> tuple[Offsets, Offsets]:
    """Each item's head, and the offsets between the items."""
    first, last = save.starts.searchsorted((body.start, body.stop)) if parse else (0, 0)
    starts, ends = save.starts[first:last], save.ends[first:last]
    own = np.ones(len(starts), bool)
    own[1:] = starts[1:] >= np.maximum.accumulate(ends[:-1])
    heads = first + np.flatnonzero(own)
    edges, ends = np.append(save.starts[heads], body.stop), save.ends[heads]
    for at in np.flatnonzero(save.is_secret[heads[:-1]]).tolist():
        # A damaged password could pass for the next name, so the rest of its frame stays unparsed.
        if not is_string(save.data[save.values[heads[at]] : edges[at + 1]]):
            heads, ends = np.append(heads[:at], _NO_HEAD), np.append(ends[:at], 0)
            edges = np.append(edges[: at + 1], body.stop)
            break
    # Where the items before it leave off, if that is not at an item's start.
    reached = np.append(body.start, np.where(ends > 0, ends + 4, body.stop))
    if len(loose := np.flatnonzero(reached < edges)):
        return np.insert(heads, loose, _NO_HEAD), np.insert(edges, loose, reached[loose])
    return heads, edges
