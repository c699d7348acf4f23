"""Finds where every item of an inflated save begins, and where every frame ends.

A value carries neither type nor size: it ends at the nearest aligned offset where an item begins. So this looks for
everything that has the shape of a *head*, which is a 32-bit length and a name of that length, in the whole save at
once, and then drops what cannot be one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinrun.arrays import Flags
from twinrun.formats.words import KEPT, Words64, mixed
from twinrun.sots.saves.format import BEGIN, END, MAX_NAME, PASSWORD

Offsets = NDArray[np.int64]
_PASSWORD = PASSWORD.encode()
_ONES, _SPACES, _HIGH_BITS = (np.uint64(byte * 0x0101010101010101) for byte in (1, 0x20, 0x80))
_AT_ONCE = 1 << 17
"""How many 32-bit words are searched at a time. So few stay in the processor's cache."""


class _Candidates(NamedTuple):
    """The places that have the shape of a head. Each array has one entry for each of them."""

    starts: Offsets
    values: Offsets
    """Where the name ends."""
    names: Words64
    """A hash of the name."""
    opens_frame: Flags
    follows_password_name: Flags


class Save:
    """A save with the positions of its items. Each array has one entry for each head."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        words = np.frombuffer(data, "<u4", len(data) // 4)
        parts = [_candidates(data, 4 * first) for first in range(0, len(words) + 1, _AT_ONCE)]
        found = _Candidates(*map(np.concatenate, zip(*parts, strict=True)))
        is_item = _are_items(data, found)
        self.starts: Offsets = found.starts[is_item]
        self.values: Offsets = found.values[is_item]
        """Where the name ends."""
        self.names: Words64 = found.names[is_item]
        """A hash of the name."""
        self.is_secret: Flags = self.names == _PASSWORD_HASH
        frames = np.flatnonzero(found.opens_frame[is_item] & ~self.is_secret)
        bodies = body_of(self.values[frames])
        ends = self._frame_ends(words, bodies)
        self.ends: Offsets = np.zeros(len(self.starts), np.int64)
        """Where a frame's body ends, and 0 for a leaf."""
        self.ends[frames] = list(map(ends.__getitem__, bodies.tolist()))
        self.is_cut_short = len(data) in ends.values()

    def _frame_ends(self, words: NDArray[np.uint32], bodies: Offsets) -> dict[int, int]:
        """Return where each frame's body ends, by where it begins. One that is never closed ends with the save."""
        opening = 4 * np.flatnonzero(words == int.from_bytes(BEGIN, "little"))
        closing = 4 * np.flatnonzero(words == int.from_bytes(END, "little"))
        ends = _pair_markers(opening + 4, closing)
        if len(opening) == len(ends) == len(closing):
            return ends
        # The save is damaged, or has a value that looks like a marker. Only the markers of real frames count then.
        ends = _pair_markers(bodies, closing[~np.isin(closing, self.values)])
        return dict.fromkeys(bodies.tolist(), len(self.data)) | ends


def body_of(value: Offsets) -> Offsets:
    """Return where a frame's body begins, given where its name ends: after the padding and the opening marker."""
    return (value + 7) & ~3


def is_string(value: bytes) -> bool:
    """Return whether a value is a length, that many bytes, and nothing more than padding."""
    return 0 <= len(value) - 4 - int.from_bytes(value[:4], "little") < 4


def _candidates(data: bytes, offset: int) -> _Candidates:
    """Find all that has the shape of a head in the `_AT_ONCE` words from `offset` on."""
    size = min(4 * _AT_ONCE, len(data) - offset)
    # The part has one word before these, and after them room for the longest name and a marker.
    part = data[max(offset - 4, 0) : offset + size + MAX_NAME + 16]
    if offset == 0:
        part = bytes(4) + part
    part = part.ljust(size + MAX_NAME + 24, b"\0")
    words = np.frombuffer(part, "<u4", len(part) // 4)
    # A length is from 1 to MAX_NAME. Subtracting 1 wraps 0 around, so one comparison tests both ends.
    at = 1 + np.flatnonzero(words[1 : 1 + size // 4] - np.uint32(1) < MAX_NAME)
    lengths = words[at].astype(np.int64)
    names, printable = _hash_names(part, at, lengths)
    at, lengths = at[printable], lengths[printable]
    starts = offset + 4 * (at - 1)
    return _Candidates(
        starts,
        starts + 4 + lengths,
        names[printable],
        _open_frames(words, at, lengths),
        words[at - 1] >> 8 == int.from_bytes(_PASSWORD, "little"),
    )


def _hash_names(part: bytes, at: Offsets, lengths: Offsets) -> tuple[Words64, Flags]:
    """Return a hash of the name after each of these words, and whether it is printable, eight characters at a time."""
    eight_bytes: Words64 = np.ndarray(len(part) // 4 - 1, "<u8", part, strides=4)
    names, printable = np.zeros(len(at), np.uint64), np.ones(len(at), bool)
    unfinished = np.arange(len(at))
    for done in range(0, MAX_NAME, 8):
        rest = lengths[unfinished] - done
        kept = KEPT[np.minimum(rest, 8)]
        text = eight_bytes[at[unfinished] + (1 + done // 4)] & kept
        names[unfinished] = mixed(names[unfinished] ^ text)
        text |= _SPACES & ~kept
        # A character above a tilde has the high bit, or gets it by adding 1. One below a space gets it by borrowing.
        sound = (text | (text + _ONES) | (text - _SPACES)) & _HIGH_BITS == 0
        printable[unfinished] = sound
        unfinished = unfinished[sound & (rest > 8)]
        if not len(unfinished):
            break
    return names, printable


def _open_frames(words: NDArray[np.uint32], at: Offsets, lengths: Offsets) -> Flags:
    """Return whether the name after each of these words is padded with zeros and followed by an opening marker."""
    opens: Flags = words[at + 1 + (lengths + 3) // 4] == int.from_bytes(BEGIN, "little")
    marked = np.flatnonzero(opens)
    in_last_word = lengths[marked] % 4
    padding = words[at[marked] + 1 + lengths[marked] // 4] >> (8 * in_last_word).astype(np.uint32)
    opens[marked] = (in_last_word == 0) | (padding == 0)
    return opens


(_PASSWORD_HASH,) = _candidates(len(_PASSWORD).to_bytes(4, "little") + _PASSWORD, 0).names


def _are_items(data: bytes, found: _Candidates) -> Flags:
    """Return which candidates begin an item, and are not part of the name or the value before them."""
    starts, values = found.starts, found.values
    is_item = np.ones(len(starts), bool)
    after_password = set(np.flatnonzero(found.follows_password_name).tolist())
    overlapping = (1 + np.flatnonzero(starts[1:] <= values[:-1])).tolist()
    for head in sorted(after_password.union(overlapping)):
        previous = head - 1
        while previous >= 0 and not is_item[previous]:
            previous -= 1
        value_start = values[previous] if previous >= 0 else 0
        if starts[head] <= value_start:
            is_item[head] = False
        elif head in after_password:
            # A password that has slipped out of alignment could pass for the next name.
            is_item[head] = is_string(data[value_start : starts[head]])
    return is_item


def _pair_markers(bodies: Offsets, closing: Offsets) -> dict[int, int]:
    """Pair the starts of bodies with closing markers, as brackets are paired. Those with no partner are left out."""
    ends: dict[int, int] = {}
    still_open: list[int] = []
    # Both kinds are sorted together. Each is its offset doubled, with the lowest bit set if it closes.
    for mark in np.sort(np.concatenate([2 * bodies, 2 * closing + 1])).tolist():
        if not mark & 1:
            still_open.append(mark >> 1)
        elif still_open:
            ends[still_open.pop()] = mark >> 1
    return ends
