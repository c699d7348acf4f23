"""Looks into a program that cannot be made to flush, such as a static one, for output that it still buffers."""

import re
import struct
from contextlib import suppress
from pathlib import Path

_GLIBC_STREAM = re.compile(rb"(?=..\xad\xfb)", re.S)
"""A `FILE` of the GNU C library starts with flags whose upper half is 0xFBAD."""
_STREAM_32, _STREAM_64 = struct.Struct("<16xII32xi"), struct.Struct("<32xQQ64xi")
"""Where a `FILE` keeps the start and the end of what is waiting to be written, and its descriptor."""


def buffered_bytes(pid: int, descriptor: int) -> int:
    """How much the GNU C library holds back for that standard stream. It is 0 for any other library."""
    process = Path(f"/proc/{pid}")
    with (
        suppress(OSError),
        (process / "exe").open("rb") as program,
        (process / "mem").open("rb", buffering=0) as memory,
    ):
        layout = _STREAM_64 if program.read(5)[4] == 2 else _STREAM_32
        for start, end in _data_of_program(process):
            memory.seek(start)
            data = memory.read(end - start)
            for match in _GLIBC_STREAM.finditer(data, 0, max(len(data) - layout.size, 0)):
                first, last, found = layout.unpack_from(data, match.start())
                if found == descriptor and 0 < first < last:
                    return int(last - first)
    return 0


def _data_of_program(process: Path) -> list[tuple[int, int]]:
    """The writable memory that comes from the executable or the C library, where the standard streams lie."""
    executable = str((process / "exe").readlink())
    ranges = []
    for line in (process / "maps").read_text(errors="surrogateescape").splitlines():
        span, access, _ = line.split(" ", 2)
        if "w" in access and (line.endswith(executable) or "/libc.so" in line):
            start, end = span.split("-")
            ranges.append((int(start, 16), int(end, 16)))
    return ranges
