"""Splits a save into items one frame at a time, so that a frame which nobody asks for costs nothing.

An *item* is a name followed by either a value, which makes it a *leaf*, or more items, which makes it a *frame*. Its
*head* is the name with the length before it. Here a head is given as its index in the arrays of `Save`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from twinrun.formats.base import escape
from twinrun.formats.words import mixed
from twinrun.sots.saves.heads import Offsets, Save, body_of, is_string

MAX_DEPTH = 64
_ID_NAME = re.compile(rb"(ID|Id|^id|_id)$")
_NO_ID = 1 << 32
_NO_HEAD = -1


class ItemKind(Enum):
    LEAF = "leaf"
    FRAME = "frame"
    UNPARSED = "unparsed"


class Contents(Sequence[Any]):
    """The items of a frame, each as its id and its bytes. Two slices are compared without making their items."""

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
        spans = map(slice, self._edges, self._edges[1:])
        return zip(self._ids, map(self._data.__getitem__, spans), strict=True)

    def __eq__(self, other: Any) -> bool:
        ours, theirs = self._edges, other._edges
        # `startswith` compares the bytes where they lie, without copying either side.
        return (
            ours[-1] - ours[0] == theirs[-1] - theirs[0]
            and self._data.startswith(memoryview(other._data)[theirs[0] : theirs[-1]], ours[0])
            and bytes(self._ids) == bytes(other._ids)
        )


class _NameIndex(NamedTuple):
    """Finds the items of a frame that share a name and an id."""

    keys: Offsets
    """A hash of each item's name and id."""
    sorted_keys: Offsets
    items: Offsets
    """The item that each of `sorted_keys` belongs to. Those with the same key are in the frame's order."""


class Frame:
    """The items directly in one frame, by their index. Their spans cover it exactly, so no byte escapes comparison."""

    def __init__(self, save: Save, body: range | None = None, depth: int = 0) -> None:
        """Without a `body`, the frame is the whole save."""
        self.save, self.depth = save, depth
        if body is None:
            body = range(len(save.data))
        heads, edges = _split(save, body, parse=depth < MAX_DEPTH)
        # A memoryview gives plain numbers, several times sooner than an array does.
        self._heads, self._edges = heads.data, edges.data
        self._ids = self._find_ids(heads, edges).data
        self.contents = Contents(save.data, self._edges, self._ids)

    def kind(self, index: int) -> ItemKind:
        head = self._heads[index]
        if head == _NO_HEAD:
            return ItemKind.UNPARSED
        return ItemKind.FRAME if self.save.ends[head] else ItemKind.LEAF

    def name(self, index: int) -> bytes:
        head = self._heads[index]
        return b"" if head == _NO_HEAD else self.save.data[self._edges[index] + 4 : self.save.values[head]]

    def id(self, index: int) -> int | None:
        return None if self._ids[index] == _NO_ID else self._ids[index]

    def span(self, index: int) -> range:
        """Return the offsets of the whole item."""
        return range(self._edges[index], self._edges[index + 1])

    def value(self, index: int) -> bytes:
        """Return a leaf's value with its padding."""
        return self.save.data[self.save.values[self._heads[index]] : self._edges[index + 1]]

    def body(self, index: int) -> range:
        """Return the offsets between the markers of an item that is a frame."""
        head = self._heads[index]
        return range(body_of(self.save.values[head]), min(self.save.ends[head], self._edges[index + 1]))

    def enter(self, index: int) -> "Frame":
        return Frame(self.save, self.body(index), self.depth + 1)

    def perhaps_named(self, name: bytes) -> Sequence[int]:
        """Return the items whose names are as long as this one, which is a quick first sieve. `*` is any name."""
        heads = np.asarray(self._heads)
        parsed = np.flatnonzero(heads != _NO_HEAD)
        if name == b"*":
            return list(parsed.data)
        lengths = self.save.values[heads[parsed]] - self.save.starts[heads[parsed]] - 4
        return list(parsed[lengths == len(name)].data)

    def identity(self, index: int) -> tuple[ItemKind, bytes, int | None]:
        """Return what an item has in common with its counterpart in another save, whatever its value."""
        return self.kind(index), self.name(index), self.id(index)

    def step(self, index: int) -> str:
        """Return the item's step in a path: `Name` or `Name[id]`, followed by `[#n]` if that repeats in the frame."""
        if self.kind(index) is ItemKind.UNPARSED:
            return f"(bytes at {self.span(index).start:#x})"
        step = escape(self.name(index).decode()).replace("[", "~2")
        if self.id(index) is not None:
            step += f"[{self.id(index)}]"
        keys, sorted_keys, items = self._name_index
        namesakes = items[
            sorted_keys.searchsorted(keys[index]) : sorted_keys.searchsorted(keys[index], "right")
        ]
        return step if len(namesakes) == 1 else f"{step}[#{namesakes.searchsorted(index)}]"

    @cached_property
    def _name_index(self) -> _NameIndex:
        heads = np.asarray(self._heads)
        names = np.where(heads == _NO_HEAD, np.uint64(0), self.save.names[heads])
        hashes = mixed(names + np.asarray(self._ids).view(np.uint64))
        # With the item's index in the low bits, a plain sort is stable, and several times quicker than `argsort`.
        index_bits = len(heads).bit_length()
        keys = hashes.view(np.int64) >> index_bits
        packed = np.sort((keys << index_bits) | np.arange(len(keys)))
        return _NameIndex(keys, packed >> index_bits, packed & ((1 << index_bits) - 1))

    def _find_ids(self, heads: Offsets, edges: Offsets) -> Offsets:
        """Return each item's id, which a leaf that holds one shares with the frame after it.

        A 32-bit leaf before a frame is its id if it is named like one, or if that frame's name
        repeats, always after such a leaf, and never with the same value.
        """
        save, ids = self.save, np.full(len(heads), _NO_ID)
        parsed = np.flatnonzero(heads != _NO_HEAD)
        frames = parsed[save.ends[heads[parsed]] > 0]
        if not len(frames):
            return ids
        repeats = Counter(save.names[heads[frames]].tolist())
        frames = _after_a_number(save, frames, heads, edges)
        leaves = heads[frames - 1]
        number_bytes = np.frombuffer(save.data, np.uint8)[save.values[leaves, None] + np.arange(4)]
        numbers = number_bytes.view("<i4")[:, 0]
        leaf_names, frame_names = save.names[leaves].tolist(), save.names[heads[frames]].tolist()
        by_names: dict[tuple[int, int], list[int]] = defaultdict(list)
        for at, names in enumerate(zip(leaf_names, frame_names, strict=True)):
            by_names[names].append(at)
        for (_, frame_name), group in by_names.items():
            namesakes, values = frames[group], numbers[group]
            named_like_an_id = _ID_NAME.search(self.name(namesakes[0] - 1))
            if named_like_an_id or 1 < repeats[frame_name] == len(set(values.tolist())):
                ids[namesakes - 1] = ids[namesakes] = values
        return ids


def _after_a_number(save: Save, frames: Offsets, heads: Offsets, edges: Offsets) -> Offsets:
    """Return those of these items that directly follow a 32-bit leaf which is no password."""
    frames = frames[(frames > 0) & (heads[frames - 1] != _NO_HEAD)]
    before = heads[frames - 1]
    has_32_bits = (edges[frames] - save.values[before]) // 4 == 1
    found: Offsets = frames[has_32_bits & (save.ends[before] == 0) & ~save.is_secret[before]]
    return found


def _split(save: Save, body: range, *, parse: bool) -> tuple[Offsets, Offsets]:
    """Return the head of each item directly in a body, and the offsets at which the items begin and end.

    Item `i` lies between offsets `i` and `i + 1`. Bytes that belong to no item become an item with `_NO_HEAD`.
    Without `parse`, the whole body is one such item.
    """
    first, last = save.starts.searchsorted((body.start, body.stop)) if parse else (0, 0)
    starts, ends = save.starts[first:last], save.ends[first:last]
    # A head lies directly in this body if every frame before it has ended.
    is_direct = np.ones(len(starts), bool)
    is_direct[1:] = starts[1:] >= np.maximum.accumulate(ends[:-1])
    heads = first + np.flatnonzero(is_direct)
    edges, ends = np.append(save.starts[heads], body.stop), save.ends[heads]
    for at in np.flatnonzero(save.is_secret[heads[:-1]]).tolist():
        # A damaged password could pass for the next name, so the rest of its frame stays unparsed.
        if not is_string(save.data[save.values[heads[at]] : edges[at + 1]]):
            heads, ends = np.append(heads[:at], _NO_HEAD), np.append(ends[:at], 0)
            edges = np.append(edges[: at + 1], body.stop)
            break
    # A leaf reaches up to the next item. Only the start of the body and the end of a frame can leave bytes over.
    reached = np.append(body.start, np.where(ends > 0, ends + 4, body.stop))
    left_over = np.flatnonzero(reached < edges)
    if len(left_over):
        return np.insert(heads, left_over, _NO_HEAD), np.insert(edges, left_over, reached[left_over])
    return heads, edges
