"""Reads a new process from outside: its memory, its dynamic loader, and the libraries that the loader has mapped."""

import os
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# ruff: noqa: E402
assert sys.platform == "linux"

from twinrun.runner.linux import elf, proc
from twinrun.runner.linux.trace import EndedError

_AT_BASE, _AT_ENTRY = 7, 9
_DT_INIT, _DT_INIT_ARRAY, _DT_INIT_ARRAYSZ = 12, 25, 27
_RT_CONSISTENT = 0


class Memory:
    """The memory of the program that a process runs now. Its code can be written too."""

    def __init__(self, pid: int) -> None:
        header = elf.header(proc.executable(pid))
        self.machine = header.machine
        self.word = "Q" if header.is_64_bit else "I"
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


class Loader:
    """What the kernel and the dynamic loader have set up in a process that has only just called exec."""

    def __init__(self, pid: int, memory: Memory) -> None:
        self._memory = memory
        vector = dict(struct.iter_unpack(f"<2{memory.word}", Path(f"/proc/{pid}/auxv").read_bytes()))
        self.entry: int = vector[_AT_ENTRY]
        base = vector[_AT_BASE]
        # With no loader beside it, the program is either static or the loader itself, as in `ld.so ./game`.
        exports = elf.exports(_file_at(pid, base) if base else proc.executable(pid))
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
        """Yield the libraries that are mapped. The program is among them, with an empty name."""
        _version, link = self._memory.words(self._state, 2)
        while link:
            base, name, dynamic, link = self._memory.words(link, 4)
            path = self._memory.read(name, 4096).partition(b"\0")[0]
            yield Library(Path(os.fsdecode(path)).name, self._first_initialiser(base, dynamic))

    def _first_initialiser(self, base: int, dynamic: int) -> int | None:
        """Return the first code that a library runs, by its table of dynamic tags at the address `dynamic`."""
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
    """Return the file that is mapped at this address, by a path that holds even if the process has another root."""
    for mapped in proc.mapped_files(pid):
        if mapped.start == address:
            return Path(f"/proc/{pid}/root{mapped.path}")
    raise EndedError
