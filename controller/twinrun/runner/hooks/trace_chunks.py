"""Empties the chunks of shared memory that traced threads fill, into one compressed file.

Each followed thread has a lane: a series of 32-bit words, one for each thing that it did in the program's own code.
A word's top four bits say what that was, and the rest is an offset in that code. A word whose top bit is set also has
a row, with the stack pointer, a clock that all lanes share, and some values. agent/tracing/lanes.c writes both.

The file is a series of frames, one for each chunk: a `FRAME` header, the compressed words, and the compressed rows.
"""

import os
import struct
import tempfile
import threading
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

TRACE_FILE, BLOCKS_FILE = "trace.bin", "trace-blocks.bin"
"""Both are private, since they hold the program's code and whatever values it passed around."""
FRAME = struct.Struct("<7I")
"""The lane, the frame's number in it, the process's hash, how many words and rows it has, and their compressed sizes."""
TOTALS = 0
"""The lane of a last, empty frame. Its next two fields count the threads that were turned away, and those lost."""
MOST_BYTES = 4 << 30
"""Once a trace has this size, the rest is thrown away and the run does not count."""

_CHUNKS, _MOST_HOLDERS = 80, 56
_SPAN = 1 << 16
_CHUNK_SIZE, _WORDS_AT, _ROWS_AT, _POOL_HEADER = 4 * _SPAN, 64, _SPAN + 96, 4096
POOL_SIZE = _POOL_HEADER + _CHUNKS * _CHUNK_SIZE
# The positions of the words in `Pool`, and the states of a `Chunk`.
_TURNED_AWAY, _LOST, _CHUNK_COUNT, _HOLDER_LIMIT = 3, 4, 5, 6
_FREE, _FILLING, _FULL = range(3)
_CHUNK_HEADER = struct.Struct("<4x3I")
_LARGEST_ROW = 48
_WITHOUT_ROW = bytes(range(0x80))
"""The top bytes of the words that have no row."""
_ZEROS = memoryview(bytes(_CHUNK_SIZE))
_BACKLOG = 256
"""How many chunks may wait in memory to be compressed."""
_LARGEST_SPOOL = 2 << 30
"""A program can fill chunks faster than they are compressed. It waits only once this much more lies on the disk."""


class _Content(NamedTuple):
    """What one chunk held."""

    header: tuple[int, ...]
    words: bytes
    rows: bytes


class _Spooled(NamedTuple):
    header: tuple[int, ...]
    words_size: int
    rows_size: int


class TraceChunks:
    """The pool of chunks of one traced run, and the file that they are written to."""

    def __init__(self, pool: memoryview, path: Path) -> None:
        self._pool, self._words = pool, pool.cast("I")
        self._words[_CHUNK_COUNT], self._words[_HOLDER_LIMIT] = _CHUNKS, _MOST_HOLDERS
        self._file = path.open("wb")
        self._spool = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115 (`close` closes it)
        self._spooled: list[_Spooled] = []
        # One core is left to the program for as long as it runs.
        self._compressors = ThreadPoolExecutor(max((os.cpu_count() or 1) - 1, 1))
        self._backlog = threading.Semaphore(_BACKLOG)
        self._lock = threading.Lock()
        self._error: BaseException | None = None
        self._size = 0
        self.is_too_large = False

    def copy_full(self) -> bool:
        """Empty the chunks that are full, and return whether there were any."""
        if self._error:
            raise self._error
        full = self._in_state(_FULL)
        for start in full:
            self._empty(start)
        return bool(full)

    def finish(self) -> None:
        """Write out all that is left. Call it when the program is dead."""
        for start in self._in_state(_FULL) + self._in_state(_FILLING):
            self._empty(start)
        self._spool.seek(0)
        with self._compressors, ThreadPoolExecutor(os.cpu_count()) as on_all_cores:
            for header, words_size, rows_size in self._spooled:
                self._backlog.acquire()
                self._compress(
                    on_all_cores, _Content(header, self._spool.read(words_size), self._spool.read(rows_size))
                )
        if self._error:
            raise self._error
        self._file.write(FRAME.pack(TOTALS, self._words[_TURNED_AWAY], self._words[_LOST], 0, 0, 0, 0))
        self._file.close()

    def close(self) -> None:
        self._compressors.shutdown(cancel_futures=True)
        self._spool.close()
        self._file.close()
        self._words.release()
        self._pool.release()

    def _in_state(self, state: int) -> list[int]:
        """Return where each chunk that is in this state starts."""
        starts = range(_POOL_HEADER, POOL_SIZE, _CHUNK_SIZE)
        return [start for start in starts if self._words[start // 4] == state]

    def _empty(self, start: int) -> None:
        """Hand a chunk's content to a compressor, and give the chunk back to the program, all zeros."""
        # No word has a top byte of zero, so the words themselves say where they end, even after a kill.
        words = bytes(self._pool[start + _WORDS_AT : start + _SPAN])
        top_bytes = words[3::4].rstrip(b"\0")
        row_count = len(top_bytes.translate(None, _WITHOUT_ROW))
        # The size of a row depends on the program's processor. Too many bytes are zeros, and cost next to nothing.
        rows_end = min(_ROWS_AT + row_count * _LARGEST_ROW, _CHUNK_SIZE)
        rows = bytes(self._pool[start + _ROWS_AT : start + rows_end])
        header = (*_CHUNK_HEADER.unpack_from(self._pool, start), len(top_bytes), row_count)
        self._pool[start + 4 : start + rows_end] = _ZEROS[4:rows_end]
        self._words[start // 4] = _FREE
        self.is_too_large = self._size > MOST_BYTES
        if top_bytes and not self.is_too_large:
            self._keep(_Content(header, words[: 4 * len(top_bytes)], rows))

    def _keep(self, content: _Content) -> None:
        if self._backlog.acquire(blocking=self._spool.tell() > _LARGEST_SPOOL):
            self._compress(self._compressors, content)
        else:
            self._spool.writelines((content.words, content.rows))
            self._spooled.append(_Spooled(content.header, len(content.words), len(content.rows)))

    def _compress(self, threads: ThreadPoolExecutor, content: _Content) -> None:
        """Have one of the threads write a frame. The caller has taken its place in the backlog."""
        threads.submit(self._write, content).add_done_callback(self._on_written)

    def _write(self, content: _Content) -> None:
        words, rows = zlib.compress(content.words, 1), zlib.compress(content.rows, 3)
        with self._lock:
            self._size += self._file.write(FRAME.pack(*content.header, len(words), len(rows)) + words + rows)

    def _on_written(self, written: Future[None]) -> None:
        self._backlog.release()
        if not written.cancelled():
            self._error = self._error or written.exception()
