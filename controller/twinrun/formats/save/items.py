"""Splits an inflated save into items, one frame at a time, so that a frame nobody asks for costs nothing.

A value carries neither type nor size: it ends at the nearest aligned offset where an item begins.
"""

import re
from collections import Counter, defaultdict
from enum import Enum
from functools import cached_property

from twinrun.formats.base import SECRET, escape

BEGIN = (0xBEEFBEEF).to_bytes(4, "little")
END = (0x41104110).to_bytes(4, "little")
MAX_NAME = 64
MAX_DEPTH = 64

_SECRET = SECRET.encode()
_NAMES = b"|".join(rb"\x%02x\0\0\0[ -~]{%d}" % (size, size) for size in range(1, MAX_NAME + 1))
_HEAD = re.compile(_NAMES)
_OPENERS = [bytes(-offset % 4) + BEGIN for offset in range(4)]
_ID_NAME = re.compile(rb"(ID|Id|^id|_id)$")


class Kind(Enum):
    LEAF = "leaf"
    FRAME = "frame"
    UNPARSED = "unparsed"


def recognises(data: bytes) -> bool:
    return bool(_HEAD.match(data)) and BEGIN in data


class Save:
    """An inflated save, and where each of its frames ends."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.ends = _ends_by_markers(data) or _ends_by_walking(data)

    def top(self) -> "Frame":
        return Frame(self, 0, len(self.data), 0)


def _ends_by_markers(data: bytes) -> dict[int, int] | None:
    """Pairs up the markers without reading a leaf. None if they do not pair up."""
    opening, closing = ([found.start() for found in re.finditer(marker, data)] for marker in (BEGIN, END))
    ends: dict[int, int] = {}
    bodies: list[int] = []
    for at in sorted(opening + closing):
        if at % 4:
            continue
        if data[at] == BEGIN[0]:
            bodies.append(at + 4)
        elif bodies:
            ends[bodies.pop()] = at
        else:
            return None
    return None if bodies else ends


def _ends_by_walking(data: bytes) -> dict[int, int]:
    """The slow way, for a save that is damaged or has a value that looks like a marker."""
    search = re.compile(_NAMES + b"|" + END).search
    ends: dict[int, int] = {}
    bodies: list[int] = []
    at = 0
    while found := search(data, at):
        start, at = found.span()
        if start % 4:
            at = start + 1
        elif found[0] == END:
            if bodies:
                ends[bodies.pop()] = start
        elif data.startswith(_OPENERS[at % 4], at):
            at += len(_OPENERS[at % 4])
            bodies.append(at)
        else:
            at += 1
    return ends | dict.fromkeys(bodies, len(data))


class Frame:
    """The items directly in one frame. Their spans cover it exactly, so no byte escapes comparison."""

    def __init__(self, save: Save, start: int, stop: int, depth: int) -> None:
        self.save, self.depth = save, depth
        self.items = (
            _split(save, start, stop) if depth < MAX_DEPTH else [(Kind.UNPARSED, b"", start, start, stop)]
        )
        self.ids = self._ids()

    def kind(self, index: int) -> Kind:
        return self.items[index][0]

    def name(self, index: int) -> bytes:
        return self.items[index][1]

    def span(self, index: int) -> range:
        return range(self.items[index][2], self.items[index][4])

    def value(self, index: int) -> bytes:
        """A leaf's value with its padding."""
        return self.save.data[self.items[index][3] : self.items[index][4]]

    def body(self, index: int) -> range:
        start = self.items[index][3]
        return range(start, min(self.save.ends[start], self.items[index][4]))

    def enter(self, index: int) -> "Frame":
        body = self.body(index)
        return Frame(self.save, body.start, body.stop, self.depth + 1)

    def contents(self) -> list[tuple[int | None, bytes]]:
        data = self.save.data
        return [(owner, data[item[2] : item[4]]) for owner, item in zip(self.ids, self.items, strict=True)]

    def identity(self, index: int) -> tuple[Kind, bytes, int | None]:
        return self.kind(index), self.name(index), self.ids[index]

    def step(self, index: int) -> str:
        """The item's step in a path: `Name`, `Name[id]`, and `[#n]` after either if that repeats."""
        if self.kind(index) is Kind.UNPARSED:
            return f"(bytes at {self.span(index).start:#x})"
        step = escape(self.name(index).decode()).replace("[", "~2")
        if self.ids[index] is not None:
            step += f"[{self.ids[index]}]"
        return step if index not in self._ranks else f"{step}[#{self._ranks[index]}]"

    @cached_property
    def _ranks(self) -> dict[int, int]:
        keys = list(zip([item[1] for item in self.items], self.ids, strict=True))
        counts = Counter(keys)
        seen: Counter[tuple[bytes, int | None]] = Counter()
        ranks = {}
        for index, key in enumerate(keys if len(counts) < len(keys) else ()):
            if counts[key] > 1:
                ranks[index] = seen[key]
                seen[key] += 1
        return ranks

    def _ids(self) -> list[int | None]:
        """The id of each id leaf and of the frame after it.

        A 32-bit leaf before a frame is its id if it is named like one, or if that frame's name
        repeats, always after such a leaf, and never with the same value.
        """
        items, data = self.items, self.save.data
        frame, leaf = Kind.FRAME, Kind.LEAF
        pairs: dict[tuple[bytes, bytes], dict[int, int]] = defaultdict(dict)
        frames = [index for index, item in enumerate(items) if item[0] is frame]
        for index in filter(None, frames):
            kind, name, _, value, stop = items[index - 1]
            if kind is leaf and 4 <= stop - value < 8 and name != _SECRET:
                pairs[name, items[index][1]][index] = int.from_bytes(
                    data[value : value + 4], "little", signed=True
                )
        repeats = Counter(items[index][1] for index in frames)
        ids: list[int | None] = [None] * len(items)
        for (name, frame_name), values in pairs.items():
            if _ID_NAME.search(name) or 1 < repeats[frame_name] == len(set(values.values())):
                for index, number in values.items():
                    ids[index - 1] = ids[index] = number
        return ids


def _split(save: Save, at: int, stop: int) -> list[tuple[Kind, bytes, int, int, int]]:
    """Each item's kind, name, start, start of value or body, and end. Plain tuples: this is the hot loop."""
    data, ends, search = save.data, save.ends, _HEAD.search
    frame, leaf, unparsed = Kind.FRAME, Kind.LEAF, Kind.UNPARSED
    items = []
    kind, name, start, value = unparsed, b"", at, at
    while found := search(data, at, stop):
        head, at = found.span()
        if head % 4:
            at = head + 1
            continue
        if name == _SECRET and not _is_string(data[value:head]):
            break  # A damaged password could pass for the next name.
        if data[head - 3 : head] == _SECRET and not _is_string(data[value:head]):
            continue  # So could one that has slipped out of alignment.
        if head > start:
            items.append((kind, name, start, value, head))
        name = data[head + 4 : at]
        opener = _OPENERS[at % 4]
        body = at + len(opener)
        if body in ends and body <= stop and name != _SECRET and data.startswith(opener, at):
            at = min(ends[body] + 4, stop)
            items.append((frame, name, head, body, at))
            kind, name, start, value = unparsed, b"", at, at
        else:
            kind, start, value = leaf, head, at
            at += 4 - at % 4
    if stop > start:
        items.append((unparsed, b"", start, start, stop) if found else (kind, name, start, value, stop))
    return items


def _is_string(value: bytes) -> bool:
    return 0 <= len(value) - 4 - int.from_bytes(value[:4], "little") < 4
