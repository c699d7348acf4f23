"""Finds where every item of an inflated save begins, and where every frame ends.

A value carries neither type nor size: it ends at the nearest aligned offset where an item begins.
"""

import numpy as np
from numpy.typing import NDArray

from twinrun.formats.base import SECRET
from twinrun.formats.words import KEPT, Words, mixed
from twinrun.sots.saves.format import BEGIN, END, MAX_NAME

Offsets = NDArray[np.int64]
_SECRET = SECRET.encode()
_ONES, _SPACES, _HIGH = (np.uint64(byte * 0x0101010101010101) for byte in (1, 0x20, 0x80))
_AT_ONCE = 1 << 17
"""Words. So few stay in the processor's cache."""


class Save:
    """Each array has one entry for each head: a name's size, and that many printable characters."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        words = np.frombuffer(data, "<u4", len(data) // 4)
        found = [_heads(data, 4 * first) for first in range(0, len(words) + 1, _AT_ONCE)]
        starts, values, names, opens, after_secret = map(np.concatenate, zip(*found, strict=True))
        is_secret = names == _SECRET_NAME
        live = _live(data, starts, values, np.flatnonzero(after_secret))
        self.starts: Offsets = starts[live]
        self.values: Offsets = values[live]
        """Where the name ends."""
        self.names: Words = names[live]
        """A hash of the name."""
        self.is_secret: NDArray[np.bool] = is_secret[live]
        frames = np.flatnonzero((opens & ~is_secret)[live])
        bodies = body_of(self.values[frames])
        ends = self._ends(words, bodies)
        self.ends: Offsets = np.zeros(len(self.starts), np.int64)
        """Where a frame's body ends, and 0 for a leaf."""
        self.ends[frames] = list(map(ends.__getitem__, bodies.tolist()))
        self.is_cut_short = len(data) in ends.values()

    def _ends(self, words: NDArray[np.uint32], bodies: Offsets) -> dict[int, int]:
        """By where each body begins."""
        opening, closing = (
            4 * np.flatnonzero(words == int.from_bytes(marker, "little")) for marker in (BEGIN, END)
        )
        ends, whole = _paired(opening + 4, closing, len(self.data))
        if whole:
            return ends
        # The save is damaged, or has a value that looks like a marker.
        return _paired(bodies, closing[~np.isin(closing, self.values)], len(self.data))[0]


def body_of(value: Offsets) -> Offsets:
    """A frame's name is padded, and followed by its marker."""
    return (value + 7) & ~3


def is_string(value: bytes) -> bool:
    return 0 <= len(value) - 4 - int.from_bytes(value[:4], "little") < 4


def _heads(data: bytes, offset: int) -> tuple[Offsets, Offsets, Words, NDArray[np.bool], NDArray[np.bool]]:
    """In one part of the save: each head's start, end and hash, whether it opens a frame, and follows `Pwd`."""
    size = min(4 * _AT_ONCE, len(data) - offset)
    part = data[max(offset - 4, 0) : offset + size + MAX_NAME + 16]
    part = (bytes(4 * (offset == 0)) + part).ljust(size + MAX_NAME + 24, b"\0")
    words = np.frombuffer(part, "<u4", len(part) // 4)
    pairs: Words = np.ndarray(len(words) - 1, "<u8", part, strides=4)
    at = 1 + np.flatnonzero(words[1 : 1 + size // 4] - np.uint32(1) < MAX_NAME)
    sizes = words[at].astype(np.int64)
    names, left = np.zeros(len(at), np.uint64), np.arange(len(at))
    printable = np.ones(len(at), bool)
    for done in range(0, MAX_NAME, 8):
        rest = sizes[left] - done
        kept = KEPT[np.minimum(rest, 8)]
        text = pairs[at[left] + (1 + done // 4)] & kept
        names[left] = mixed(names[left] ^ text)
        # Eight characters at once: one below a space borrows, and one above a tilde has or gets the high bit.
        text |= _SPACES & ~kept
        printable[left] = sound = (text | text + _ONES | text - _SPACES) & _HIGH == 0
        if not len(left := left[sound & (rest > 8)]):
            break
    at, sizes = at[printable], sizes[printable]
    opens = words[at + 1 + (sizes + 3) // 4] == int.from_bytes(BEGIN, "little")
    maybe = np.flatnonzero(opens)
    padding = words[at[maybe] + 1 + sizes[maybe] // 4] >> (8 * (sizes[maybe] % 4)).astype(np.uint32)
    opens[maybe] = (sizes[maybe] % 4 == 0) | (padding == 0)
    starts = offset + 4 * (at - 1)
    after_secret = words[at - 1] >> 8 == int.from_bytes(_SECRET, "little")
    return starts, starts + 4 + sizes, names[printable], opens, after_secret


(_SECRET_NAME,) = _heads(len(_SECRET).to_bytes(4, "little") + _SECRET, 0)[2]


def _live(data: bytes, starts: Offsets, values: Offsets, after_secret: Offsets) -> NDArray[np.bool]:
    """Which heads are items, and not part of the name or the value before them."""
    live, suspect = np.ones(len(starts), bool), set(after_secret.tolist())
    for head in sorted(suspect.union((1 + np.flatnonzero(starts[1:] <= values[:-1])).tolist())):
        before = head - 1
        while before >= 0 and not live[before]:
            before -= 1
        value, start = values[before] if before >= 0 else 0, starts[head]
        # A password that has slipped out of alignment could pass for the next name.
        live[head] = start > value and (head not in suspect or is_string(data[value:start]))
    return live


def _paired(bodies: Offsets, closing: Offsets, size: int) -> tuple[dict[int, int], bool]:
    """Where each body ends, and whether the markers paired up."""
    ends: dict[int, int] = {}
    waiting: list[int] = []
    for mark in np.sort(np.concatenate([2 * bodies, 2 * closing + 1])).tolist():
        if not mark & 1:
            waiting.append(mark >> 1)
        elif waiting:
            ends[waiting.pop()] = mark >> 1
    return ends | dict.fromkeys(waiting, size), len(bodies) == len(ends) == len(closing)
