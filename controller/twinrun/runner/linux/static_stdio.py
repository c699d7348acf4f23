"""Looks into a program that cannot be made to flush, such as a static one, for output that it still buffers."""

import re
import struct
from contextlib import suppress
from pathlib import Path

from twinrun.runner.linux import elf, proc

_GLIBC_STREAM = re.compile(rb"(?=..\xad\xfb)", re.S)
"""A `FILE` of the GNU C library starts with flags whose upper half is 0xFBAD."""
_STREAM_32, _STREAM_64 = struct.Struct("<16xII32xi"), struct.Struct("<32xQQ64xi")
"""Where a `FILE` keeps the start and the end of what is waiting to be written, and its descriptor."""
_BUFFERING_RUNTIME = re.compile(r"(?:lib)?(perl|python|stdc\+\+)")
"""The files of runtimes that keep buffers of their own, above the C library's, have names that begin so."""


def flush_obstacle(pid: int) -> str | None:
    """Return why a process cannot be made to flush, if it cannot."""
    try:
        paths = {mapped.path for mapped in proc.mapped_files(pid)}
        threads = {path.read_bytes() for path in Path(f"/proc/{pid}/task").glob("*/comm")}
    except OSError:
        return None
    if not any(".so" in path for path in paths):
        return "is static"  # It exports no function that could flush it.
    if any("frida-agent" in path for path in paths) and b"gum-js-loop\n" not in threads:
        return "was forked with hooks"  # It has a copy of Frida without its threads, and cannot load another.
    return None


def buffering_runtime(pid: int) -> str | None:
    """Return the name of a runtime in the process whose buffers cannot be seen from outside, if it has one."""
    with suppress(OSError):
        for mapped in proc.mapped_files(pid):
            if found := _BUFFERING_RUNTIME.match(Path(mapped.path).name):
                return found[1]
    return None


def buffered_bytes(pid: int, descriptor: int) -> int:
    """Return how much the GNU C library holds back for that standard stream. It is 0 for any other library."""
    with suppress(OSError), Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        layout = _STREAM_64 if elf.header(proc.executable(pid)).is_64_bit else _STREAM_32
        for mapped in _data_of_program(pid):
            memory.seek(mapped.start)
            data = memory.read(mapped.end - mapped.start)
            for match in _GLIBC_STREAM.finditer(data, 0, max(len(data) - layout.size, 0)):
                first, last, found = layout.unpack_from(data, match.start())
                if found == descriptor and 0 < first < last:
                    return int(last - first)
    return 0


def _data_of_program(pid: int) -> list[proc.MappedFile]:
    """Return the writable memory from the executable or the C library, where the standard streams lie."""
    executable = proc.image(pid)
    return [
        mapped
        for mapped in proc.mapped_files(pid)
        if "w" in mapped.access and (mapped.path == executable or "/libc.so" in mapped.path)
    ]
