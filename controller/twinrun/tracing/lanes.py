"""Reads a trace's file piece by piece, so that one of any length takes little memory."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from isal import igzip_lib
from numpy.typing import NDArray

from twinrun.captures.capture import damaged
from twinrun.runner.hooks.trace_chunks import FRAME, TOTALS
from twinrun.tracing.words import CALL, FIRST_WITH_ROW, KIND, MARK, Positions, Words

_ROW_TYPES = {
    8: np.dtype([("sp", "<i4"), ("clock", "<u4"), ("values", "<u8", 5)]),
    4: np.dtype([("sp", "<i4"), ("clock", "<u4"), ("values", "<u4", 6)]),
}
"""A row, by the size of the program's pointers."""
_LARGEST_PART = 1 << 18
_FRAMES_KEPT, _MOST_FRAMES_ADDED = 6, 64
_READ_AHEAD = 1 << 17
_LOWEST_SP = -(1 << 31)


class _Frame(NamedTuple):
    """One frame's header, and where its data starts in the file."""

    lane: int
    number: int
    process: int
    words: int
    rows: int
    words_size: int
    rows_size: int
    start: int


class Stretch(NamedTuple):
    """Some consecutive words of a lane, with the rows of those that have one."""

    start: int
    words: Words
    rows: NDArray[Any]
    row_positions: Positions

    def between(self, start: int, stop: int) -> "Stretch":
        """Return the part from one position of the lane up to another."""
        if start <= self.start and stop >= self.start + len(self.words):
            return self
        start = max(start, self.start)
        first, last = self.row_positions.searchsorted((start, stop))
        words = self.words[start - self.start : max(stop - self.start, 0)]
        return Stretch(start, words, self.rows[first:last], self.row_positions[first:last])

    @property
    def row_words(self) -> Words:
        return self.words[self.row_positions - self.start]


class Mark(NamedTuple):
    position: int
    word: int
    clock: int
    calls: int
    """How many hooked calls had begun."""


class Lane:
    """All that one thread did in the program's own code."""

    def __init__(self, path: Path, frames: list[_Frame], pointer_size: int) -> None:
        self._path, self._frames, self._row_type = path, frames, _ROW_TYPES[pointer_size]
        self._starts = [0, *accumulate(frame.words for frame in frames)]
        self.length = self._starts[-1]
        self.process = frames[0].process
        """A hash of its process's name, which is 0 for the one that the run began with."""
        self._frame = lru_cache(_FRAMES_KEPT)(self._read)
        self._ahead, self._ahead_start = memoryview(b""), 0
        self._highest_sp: dict[int, int] = {}
        """For each frame that has been read, a height that none of its rows is above."""
        self._marks: dict[int, list[Mark]] = {}

    @contextmanager
    def keeping(self, words: int) -> Iterator[None]:
        """Keep enough frames in memory during the block that so many words can be read again at no cost."""
        fewest = min((frame.words for frame in self._frames[:-1]), default=words)
        usual = self._frame
        self._frame = lru_cache(_FRAMES_KEPT + min(words // max(fewest, 1), _MOST_FRAMES_ADDED))(self._read)
        try:
            yield
        finally:
            self._frame = usual

    def from_(self, start: int) -> Stretch:
        """Return the words from a position onwards, as far as they can be had without a copy."""
        return self._frame(self._index_of(start)).between(start, self.length)

    def words(self, start: int, stop: int) -> Words:
        """Return the words from one position up to another, as far as the lane goes."""
        start, stop = max(start, 0), min(stop, self.length)
        parts = [np.zeros(0, np.uint32)]
        while start < stop:
            frame = self._frame(self._index_of(start))
            parts.append(frame.words[start - frame.start : stop - frame.start])
            start += len(parts[-1])
        return parts[1] if len(parts) == 2 else np.concatenate(parts)

    def word(self, position: int) -> int:
        return int(self.words(position, position + 1)[0])

    def clock_at(self, position: int) -> int:
        """Return the clock of the last row up to this position. A lane begins with a mark, so there is one."""
        for index in range(self._index_of(position), -1, -1):
            rows = self._frame(index).between(0, position + 1).rows
            if len(rows):
                return int(rows["clock"][-1])
        return 0

    def marks(self) -> Iterator[Mark]:
        for index in range(len(self._frames)):
            yield from self._marks_of(index)

    def marks_back_from(self, position: int) -> Iterator[Mark]:
        for index in range(self._index_of(position), -1, -1):
            yield from (mark for mark in reversed(self._marks_of(index)) if mark.position <= position)

    def open_calls(self, position: int, since: int) -> list[int]:
        """Return the positions of the calls that were made after `since` and are under way, the innermost first.

        A call is over once a later row has its stack pointer or a higher one, which holds after an exception too.
        """
        calls, floor = [], -(1 << 62)
        for index in range(self._index_of(position), self._index_of(since) - 1, -1):
            if self._highest_sp.get(index, floor + 1) <= floor:
                continue
            stretch = self._frame(index).between(since, position + 1)
            kinds, heights = stretch.row_words[::-1] & KIND, self._heights(stretch)[::-1]
            floors = np.maximum.accumulate(np.concatenate([[floor], heights]))
            calls += stretch.row_positions[::-1][(kinds == CALL) & (heights > floors[:-1])].tolist()
            floor = int(floors[-1])
        return calls

    def _heights(self, stretch: Stretch) -> Positions:
        """Return each row's stack pointer, counted from the lane's first. Those of marks are lower than any."""
        heights = (stretch.rows["sp"] - self._first_sp).astype(np.int64)
        return np.where(stretch.row_words >= MARK, -(1 << 62), heights)

    def _index_of(self, position: int) -> int:
        return min(bisect_right(self._starts, position), len(self._frames)) - 1

    def _marks_of(self, index: int) -> list[Mark]:
        if index not in self._marks:
            stretch = self._frame(index)
            words = stretch.row_words
            chosen = words >= MARK
            rows = stretch.rows[chosen]
            columns = (stretch.row_positions[chosen], words[chosen], rows["clock"], rows["values"][:, 0])
            self._marks[index] = [
                Mark(*mark) for mark in zip(*(column.tolist() for column in columns), strict=True)
            ]
        return self._marks[index]

    def _packed(self, frame: _Frame) -> memoryview:
        """Return a frame's compressed data. The file is read ahead, since opening it for each frame is slow."""
        size = frame.words_size + frame.rows_size
        if not 0 <= frame.start - self._ahead_start <= len(self._ahead) - size:
            with self._path.open("rb", buffering=0) as file:
                self._ahead_start = file.seek(frame.start)
                self._ahead = memoryview(file.read(max(size, _READ_AHEAD)))
        offset = frame.start - self._ahead_start
        return self._ahead[offset : offset + size]

    def _read(self, index: int) -> Stretch:
        frame, start = self._frames[index], self._starts[index]
        packed = self._packed(frame)
        try:
            words = np.frombuffer(_inflated(packed[: frame.words_size]), "<u4", frame.words)
            rows = np.frombuffer(_inflated(packed[frame.words_size :]), self._row_type, frame.rows)
            stretch = Stretch(start, words, rows, np.flatnonzero(words >= FIRST_WITH_ROW) + start)
            if len(stretch.row_positions) != len(rows):
                raise ValueError
            if index == 0:
                self._first_sp = rows["sp"][0]
        except (igzip_lib.IsalError, ValueError, IndexError):  # type: ignore[misc]
            raise damaged(self._path.parents[1], "its trace cannot be read") from None
        if index not in self._highest_sp:
            if index and 0 not in self._highest_sp:
                self._frame(0)
            self._highest_sp[index] = int((rows["sp"] - self._first_sp).max(initial=_LOWEST_SP))
            if words.max() < MARK:
                self._marks[index] = []
        return stretch


def _inflated(packed: memoryview) -> bytes:
    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB).decompress(packed, _LARGEST_PART)


class LaneFile(NamedTuple):
    lanes: list[Lane]
    """In the order in which their threads were first followed."""
    turned_away: int
    """How often a thread could not be followed, since there were too many."""
    lost: int
    """How many marks say that a thread was lost."""


def read_lanes(path: Path, pointer_size: int) -> LaneFile:
    """Read the headers of a trace's frames. Their data is read only when it is needed."""
    frames = defaultdict(list)
    with path.open("rb") as file:
        while len(header := file.read(FRAME.size)) == FRAME.size:
            frame = _Frame._make((*FRAME.unpack(header), file.tell()))
            frames[frame.lane].append(frame)
            file.seek(frame.words_size + frame.rows_size, 1)
    last = frames.pop(TOTALS, None)
    if not last:
        raise damaged(path.parents[1], "its trace is cut short")
    lanes = [Lane(path, sorted(frames[lane]), pointer_size) for lane in sorted(frames)]
    return LaneFile(lanes, turned_away=last[0].number, lost=last[0].process)
