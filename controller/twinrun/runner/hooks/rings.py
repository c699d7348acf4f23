"""The memory that the recorder writes, and the thread that copies it into the capture.

The runner owns it, so what was recorded survives the program. agent/recorder/recorder.c has the layout.
"""

import hashlib
import math
import mmap
import os
import shutil
import struct
import sys
import tempfile
import threading
import time
from pathlib import Path

from twinrun.runner.hooks.dead_threads import thread_has_ended
from twinrun.runner.hooks.trace_chunks import BLOCKS_FILE, MOST_BYTES, POOL_SIZE, TRACE_FILE, TraceChunks
from twinrun.runner.job import NOTES, PRIVATE, ROW_HEADER, Digest, Instrument, Ring
from twinrun.runner.record import PinTally, Recording

_SLOT = 16
"""How many 32-bit words the header has, and each ring's description."""
# The positions of the words in a ring's description, which is `Ring` in recorder.c.
_HEAD, _PUBLISHED, _TAIL, _MASK, _UNIT, _OFFSET = range(6)
_LAST = 8
# The positions of the words in the header, which is `Shared` there.
_LOCK, _APPENDING_FOR, _ENDED, _COUNTS_SIZE, _FINAL_COUNTS = 0, 1, 7, 8, 9
_COUNTS = struct.Struct("<8xQQ")
"""Reads the header's counts of entries and exits."""
_TALLY = struct.Struct("<4I")
"""Reads a `Tally` of pins.c, whose fields are those of `PinTally`."""
_CACHE_LINE, _PAGE = 64, 4096
_TOTAL = 32 << 20
"""A 32-bit program has little address space to spare."""
_LARGEST = 4 << 20
_WRAP = 0xFFFFFFFF
_SHARED = Path("/dev/shm")
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.1
_PAUSE_PER_QUIET = 0.02
"""A burst of calls can fill a ring during a pause. So it waits for at most this share of the quiet before it."""
_LOCK_PATIENCE = 0.1
"""Seconds for which the header must stand still before the runner asks whether the lock's holder lives."""


def _prefix(runner: int) -> str:
    return f"twinrun-{runner}-"


def remove_leftovers(runner: int) -> None:
    """Remove the memory that a killed runner left on Linux, where it keeps its name for later programs."""
    for path in _SHARED.glob(f"{_prefix(runner)}*"):
        path.unlink(missing_ok=True)


def _power_of_two_within(number: int) -> int:
    return 1 << (number.bit_length() - 1)


class _Drain:
    """One ring, and the file that it empties into."""

    def __init__(self, ring: Ring, words: memoryview, data: memoryview, folder: Path) -> None:
        self.ring, self.words, self.data = ring, words, data
        self.path = folder / ring["file"]
        self.path.touch()
        self.hash = hashlib.sha256()
        self.units = 0

    def copy(self, limit: int) -> bool:
        """Copy some of the units before `limit`, and return whether to come back at once."""
        unit, capacity = self.ring["unit"], self.words[_MASK] + 1
        waiting = (limit - self.units) & _WRAP
        if not 0 < waiting <= capacity:
            return False
        start = self.units % capacity
        count = min(waiting, capacity - start)
        with self.data[start * unit : (start + count) * unit] as part, self.path.open("ab") as file:
            file.write(part)
            self.hash.update(part)
        self.units += count
        self.words[_TAIL] = self.units & _WRAP
        return count < waiting or waiting > capacity // 8


class Rings:
    """The shared memory of one run. Each ring is emptied into its file in `folder` while the program runs."""

    def __init__(self, instrument: Instrument, folder: Path, user: str | None) -> None:
        rings = list(instrument["rings"])
        is_traced, private = "trace" in instrument, folder.with_name(PRIVATE)
        if is_traced:
            rings.append({"file": BLOCKS_FILE, "unit": 1})
        rules = [rule for hook in instrument["hooks"] if hook["pin"] for rule in hook["pin"]["rules"]]
        self._rules = len(rules)
        # The memory holds the counts, room for a copy of them, a cursor for each queue, and then the rings.
        self.tallies = 4 * _SLOT * (1 + len(rings))
        self._counts_size = self.tallies + _TALLY.size * self._rules
        self.cursors = 2 * self._counts_size
        cursors_end = self.cursors + 4 * sum(len(rule["queues"]) for rule in rules)
        start = math.ceil(cursors_end / _CACHE_LINE) * _CACHE_LINE
        share = min(_LARGEST, _TOTAL // len(rings)) // _CACHE_LINE * _CACHE_LINE
        self.size = start + share * len(rings)
        self.chunks = math.ceil(self.size / _PAGE) * _PAGE
        """Where the chunks of a traced run start."""
        if is_traced:
            self.size = self.chunks + POOL_SIZE
        self._map = self._share(user)
        self._view = memoryview(self._map)
        self._words = self._view.cast("I")
        self._words[_COUNTS_SIZE] = self._words[_FINAL_COUNTS] = self._counts_size
        folder.mkdir()
        self._drains = []
        for index, ring in enumerate(rings):
            words = self._words[_SLOT * (1 + index) : _SLOT * (2 + index)]
            offset = start + index * share
            words[_MASK] = _power_of_two_within(share // ring["unit"]) - 1
            words[_UNIT], words[_OFFSET] = ring["unit"], offset
            home = private if ring["file"] == BLOCKS_FILE else folder
            self._drains.append(_Drain(ring, words, self._view[offset : offset + share], home))
        self._trace = TraceChunks(self._view[self.chunks :], private / TRACE_FILE) if is_traced else None
        self._exit_rings = [hook["exit"]["ring"] for hook in instrument["hooks"] if hook["exit"]]
        self._header, self._header_since, self._traced_at = b"", 0.0, 0.0
        self._heads_at_tear: list[int] | None = None
        self.error: OSError | None = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def _share(self, user: str | None) -> mmap.mmap:
        """Create the memory, under a `name` by which the agent can map it too."""
        if sys.platform == "win32":
            self.name = f"twinrun-{os.urandom(16).hex()}"
            return mmap.mmap(-1, self.size, tagname=self.name)
        descriptor, self.name = tempfile.mkstemp(prefix=_prefix(os.getpid()), dir=_SHARED)
        with os.fdopen(descriptor, "r+b") as file:
            file.truncate(self.size)
            if user:
                shutil.chown(self.name, user)
            return mmap.mmap(descriptor, self.size)

    def unlink(self) -> None:
        """Remove the memory's name, once no further program can need it."""
        if sys.platform != "win32":
            Path(self.name).unlink(missing_ok=True)

    def _drain(self) -> None:
        try:
            while True:
                busy = [self._copy(ring, _PUBLISHED) for ring in range(len(self._drains))]
                if self._trace and self._trace.copy_full():
                    self._traced_at = time.monotonic()
                if self._is_lock_abandoned():
                    self._free_lock()
                if self._done.wait(0 if any(busy) else self._pause()):
                    return
        except OSError as error:
            self.error = error

    def _pause(self) -> float:
        """Return how long to rest between two looks. A program that has long made no call is looked at less often."""
        quiet_since = max(self._header_since, self._traced_at)
        return min(max(_PAUSE_PER_QUIET * (time.monotonic() - quiet_since), _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def _is_lock_abandoned(self) -> bool:
        """A thread can die in the recorder: it is killed, or another thread ends its process."""
        header = bytes(self._view[: _COUNTS.size])
        if header != self._header:
            self._header, self._header_since = header, time.monotonic()
            return False
        holder = self._words[_LOCK]
        if not holder or time.monotonic() - self._header_since < _LOCK_PATIENCE:
            return False
        return thread_has_ended(holder) and self._words[_LOCK] == holder

    def _free_lock(self) -> None:
        """Put right what a dead thread left half done, and let the other threads go on."""
        # It may have finished a row without counting it.
        rows = sum(drain.words[_HEAD] for drain in self._drains if drain.ring["unit"] >= ROW_HEADER)
        exits = sum(self.rows(ring) for ring in self._exit_rings)
        struct.pack_into("<QQ", self._view, 8, rows - exits, exits)
        if self._words[_APPENDING_FOR] == (rows + 1) & _WRAP and not self._words[_ENDED]:
            # Bytes that belong to no row would be read as part of the next one, so the recording ends here.
            self._view[self._counts_size : 2 * self._counts_size] = self._view[: self._counts_size]
            self._words[_ENDED] = 1
            self._heads_at_tear = self._heads()
        self._words[_LOCK] = 0

    def _heads(self) -> list[int]:
        return [drain.words[_HEAD] for drain in self._drains]

    def faults(self) -> list[str]:
        """Return why the recording is not whole. Call it when every process is dead."""
        if self._trace and self._trace.is_too_large:
            return [
                f"its trace is larger than {MOST_BYTES >> 30} GB: trace less of the program with --within"
            ]
        if self._heads_at_tear in (None, self._heads()):
            return []
        return [
            "a thread was killed while a hook copied its text or bytes, so the calls after that are not recorded: "
            "run it again, or keep that hook to numbers or out of that process"
        ]

    def _copy(self, ring: int, limit_word: int) -> bool:
        """Copy part of a ring into its file, and return whether to come back at once."""
        drain = self._drains[ring]
        # Read before the flag, so that a limit which lies beyond the recording's end is never used.
        limit = drain.words[limit_word]
        if not self._words[_ENDED] or drain.ring["file"] in (NOTES, BLOCKS_FILE):
            return drain.copy(limit)
        end = self._words[self._counts_size // 4 + _SLOT * (1 + ring) + _HEAD]
        if drain.units & _WRAP != end:
            return drain.copy(end)
        # The program must not wait for room, so its later rows are dropped.
        dropped = (limit - drain.words[_TAIL]) & _WRAP
        if dropped > drain.words[_MASK] + 1:
            return False
        drain.words[_TAIL] = limit
        return dropped > drain.words[_MASK] // 8

    def end_at(self, ring: int, rows: int) -> None:
        """Have the whole recording end as soon as this ring has so many rows. Call it before any program runs."""
        self._drains[ring].words[_LAST] = rows & _WRAP

    def rows(self, ring: int) -> int:
        """Return how many rows the program has written to the ring so far."""
        return self._drains[ring].words[_HEAD]

    def finish(self) -> tuple[Recording, dict[str, Digest]]:
        """Copy what is left, and return the totals and each file's digest. Call it when the program is dead."""
        self._stop()
        if self.error:
            raise self.error
        if self._trace:
            self._trace.finish()
        for ring in range(len(self._drains)):
            while self._copy(ring, _HEAD):
                pass
        # A recording that ended early has its totals in the copy of the counts.
        counts = self._counts_size if self._words[_ENDED] else 0
        count = sum(_COUNTS.unpack_from(self._view, counts))
        rows = sum(drain.units for drain in self._drains if drain.ring["unit"] >= ROW_HEADER)
        if self._words[_LOCK] and rows == count + 1:
            count = rows  # The program died between finishing a row and counting it.
        tallies = [
            PinTally(*_TALLY.unpack_from(self._view, counts + self.tallies + rule * _TALLY.size))
            for rule in range(self._rules)
        ]
        files = {
            drain.ring["file"]: Digest(sha256=drain.hash.hexdigest(), size=drain.units * drain.ring["unit"])
            for drain in self._drains
            if drain.ring["file"] != BLOCKS_FILE
        }
        return Recording(count, tallies), files

    def _stop(self) -> None:
        self._done.set()
        self._thread.join()

    def close(self) -> None:
        self._stop()
        self.unlink()
        if self._trace:
            self._trace.close()
        # The memory cannot be closed while there is any view of it.
        for drain in self._drains:
            drain.words.release()
            drain.data.release()
        self._words.release()
        self._view.release()
        self._map.close()
