"""A capture's ring files as a source of events. Each file is checked against its hash before it is first read."""

import mmap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from twinrun.arrays import Rows
from twinrun.captures.address_space import AddressSpace
from twinrun.captures.capture import Capture, damaged
from twinrun.captures.notes import read_notes
from twinrun.errors import UsageError
from twinrun.runner.job import Field

_MAPPED = 1 << 17
"""From this size on, mapping is several times cheaper than copying. A map holds a descriptor, so less is copied."""


class RingSource:
    """The `EventSource` of a capture. That of a run without hooks is empty."""

    def __init__(self, capture: Capture) -> None:
        instrument = capture.request.instrument
        self.name = str(capture.folder)
        self.system = capture.run.system
        self.hooks = instrument["hooks"] if instrument else []
        self.places = instrument["places"] if instrument else []
        self.generators = capture.generators
        self.notes = read_notes(capture)
        self._capture = capture
        self._rings = instrument["rings"] if instrument else []
        self._checked_paths: dict[int, Path] = {}

    def count(self, ring: int) -> int:
        return self._capture.rows(ring)

    def rows(self, ring: int, start: int, stop: int) -> Rows:
        row_size = self._rings[ring]["unit"]
        data = self._part(ring, row_size * start, row_size * (stop - start))
        return np.frombuffer(data, "<u8").reshape(-1, row_size // 8)

    def field_bytes(self, ring: int, start: int, size: int) -> bytes:
        return bytes(self._part(ring, start, size))

    def walk_reader(self, field: Field, space: AddressSpace) -> Callable[[bytes], Any]:
        from twinrun.captures.walks import WalkReader  # Its schemas are slow to import.

        return WalkReader(self._capture, field, space)

    def damaged(self, cause: str) -> UsageError:
        return damaged(self._capture.folder, cause)

    def _part(self, ring: int, start: int, size: int) -> bytes | memoryview:
        """Return exactly these bytes of a ring's file."""
        name = f"events/{self._rings[ring]['file']}"
        if ring not in self._checked_paths:
            self._checked_paths[ring] = self._capture.file(name)
        if 0 <= size <= self._capture.run.files[name]["size"] - start:
            try:
                data = _read(self._checked_paths[ring], start, size)
            except OSError as error:
                raise self.damaged(f"{name}: {error.strerror}") from None
            if len(data) == size:
                return data
        raise self.damaged(f"{name} lacks bytes that its events refer to")


def _read(path: Path, start: int, size: int) -> bytes | memoryview:
    """Return a part of a file, or fewer bytes if the file is too short."""
    with path.open("rb", buffering=0) as file:
        try:
            if size < _MAPPED:
                file.seek(start)
                return file.read(size)
            skip = start % mmap.ALLOCATIONGRANULARITY
            mapped = mmap.mmap(file.fileno(), skip + size, access=mmap.ACCESS_READ, offset=start - skip)
        except ValueError:
            return b""
    return memoryview(mapped)[skip:]
