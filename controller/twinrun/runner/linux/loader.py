"""Reads a new process from outside: its memory, its dynamic loader, and the libraries that the loader has mapped."""

import os
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# ruff: noqa: E402
assert sys.platform == "linux"

from twinrun.runner.linux.trace import EndedError

_AT_BASE, _AT_ENTRY = 7, 9
_SHT_DYNSYM = 11
_DT_INIT, _DT_INIT_ARRAY, _DT_INIT_ARRAYSZ = 12, 25, 27
_RT_CONSISTENT = 0


class Memory:
    """The memory of the program that a process runs now. Its code can be written too."""

    def __init__(self, pid: int) -> None:
        with Path(f"/proc/{pid}/exe").open("rb") as file:
            elf_class, self.machine = struct.unpack("<4xB13xH", file.read(20))
        self.word = "Q" if elf_class == 2 else "I"
        """A pointer, as `struct` names it."""
        self.word_size = struct.calcsize(self.word)
        self._file = Path(f"/proc/{pid}/mem").open("r+b", buffering=0)  # noqa: SIM115

    def read(self, address: int, size: int) -> bytes:
        if found := os.pread(self._file.fileno(), size, address):
            return found
        raise EndedError

    def words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}{self.word}", self.read(address, count * self.word_size))

    def swap(self, address: int, code: bytes) -> bytes:
        """Write these bytes, and return those that were there."""
        before = self.read(address, len(code))
        os.pwrite(self._file.fileno(), code, address)
        return before

    def close(self) -> None:
        self._file.close()


@dataclass(frozen=True)
class Library:
    name: str
    initialiser: int | None
    """The address of the first of its initialisers."""


@dataclass(frozen=True)
class _Exports:
    """What a loader's file says, as offsets from where it is mapped."""

    entry: int
    symbols: dict[bytes, int]


class Loader:
    """What the kernel and the dynamic loader have set up in a process that has only just called exec."""

    def __init__(self, pid: int, memory: Memory) -> None:
        self._memory = memory
        vector = dict(struct.iter_unpack(f"<2{memory.word}", Path(f"/proc/{pid}/auxv").read_bytes()))
        self.entry: int = vector[_AT_ENTRY]
        base = vector[_AT_BASE]
        # With no loader beside it, the program is either static or the loader itself, as in `ld.so ./game`.
        exports = _exports(_file_at(pid, base) if base else Path(f"/proc/{pid}/exe"))
        has_interface = {b"_dl_debug_state", b"_r_debug"} <= exports.symbols.keys()
        self.is_static = not base and not (has_interface and b"_rtld_global" in exports.symbols)
        base = base or self.entry - exports.entry
        self.breakpoint = base + exports.symbols[b"_dl_debug_state"] if has_interface else None
        """The function that glibc's loader calls for a debugger's sake whenever its list of libraries changes."""
        self._state = base + exports.symbols.get(b"_r_debug", 0)

    def has_finished(self) -> bool:
        """At the breakpoint, return whether every library is mapped."""
        _version, _first, _breakpoint, state = self._memory.words(self._state, 4)
        return state & 0xFFFFFFFF == _RT_CONSISTENT

    def libraries(self) -> Iterator[Library]:
        """The program is among them, with an empty name."""
        _version, link = self._memory.words(self._state, 2)
        while link:
            base, name, dynamic, link = self._memory.words(link, 4)
            path = self._memory.read(name, 4096).partition(b"\0")[0]
            yield Library(Path(os.fsdecode(path)).name, self._first_initialiser(base, dynamic))

    def _first_initialiser(self, base: int, dynamic: int) -> int | None:
        tags = {}
        # One read is quicker than many, and a read that runs off the mapping returns what there is.
        table, pair = self._memory.read(dynamic, 8192), struct.Struct(f"<2{self._memory.word}")
        for tag, value in pair.iter_unpack(table[: len(table) // pair.size * pair.size]):
            if tag == 0:
                break
            tags[tag] = value
        if _DT_INIT in tags:
            return int(base + tags[_DT_INIT])
        if tags.get(_DT_INIT_ARRAYSZ):
            return self._memory.words(base + tags[_DT_INIT_ARRAY], 1)[0]
        return None


def _file_at(pid: int, address: int) -> Path:
    for line in Path(f"/proc/{pid}/maps").read_bytes().splitlines():
        if int(line.partition(b"-")[0], 16) == address:
            return Path(f"/proc/{pid}/root{os.fsdecode(line.split(maxsplit=5)[5])}")
    raise EndedError


def _exports(path: Path) -> _Exports:
    status = path.stat()
    identity = (status.st_dev, status.st_ino, status.st_mtime_ns)
    if identity not in _known:
        _known[identity] = _read_exports(path.read_bytes())
    return _known[identity]


_known: dict[tuple[int, int, int], _Exports] = {}


def _read_exports(image: bytes) -> _Exports:
    if image[4] == 2:
        header, section, symbol = "<24xQ8xQ10xHH", "<4xI16xQQI", "<I4xQ8x"
    else:
        header, section, symbol = "<24xI4xI10xHH", "<4xI8xIII", "<II8x"
    entry, table, step, count = struct.unpack_from(header, image)
    symbols = {}
    try:
        sections = [struct.unpack_from(section, image, table + number * step) for number in range(count)]
        for kind, offset, size, link in sections:
            if kind == _SHT_DYNSYM:
                names = sections[link][1]
                for name, value in struct.iter_unpack(symbol, image[offset : offset + size]):
                    symbols[image[names + name : image.index(b"\0", names + name)]] = value
    except (struct.error, LookupError, ValueError):  # A packed program has nonsense for its sections.
        symbols = {}
    return _Exports(entry, symbols)
