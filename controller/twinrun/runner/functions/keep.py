"""Stores with a hooked run the functions of the modules that its addresses lie in."""

import gzip
import json
import os
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from twinrun.runner import digests
from twinrun.runner.functions.elf_functions import elf_functions
from twinrun.runner.functions.pe_functions import pe_functions
from twinrun.runner.job import FUNCTIONS, NOTES, ROW_HEADER, Instrument
from twinrun.runner.system import libraries

_ROWS_LOOKED_AT = 1 << 14
"""How many of a hook's first calls, and of its last, decide which libraries are of interest."""
_CALLER_WORD = 2
_LARGEST_FILE = 512 << 20


def keep_functions(
    folder: Path, instrument: Instrument, programs: Collection[Path], loaded: Collection[Path]
) -> None:
    """Write the tables of the hooked programs, and of the `loaded` libraries that were met, into the events' folder."""
    # A kill can cut the last line short.
    *lines, _ = (folder / NOTES).read_bytes().split(b"\n")
    try:
        notes = [json.loads(line) for line in lines]
    except ValueError:
        return  # The program has overwritten its notes, which the controller will report.
    met = _addresses_met(folder, instrument, notes)
    program_names = {os.path.normcase(path.resolve().name) for path in programs}
    files: dict[str, set[Path]] = {}
    for path in {*programs, *loaded}:
        real_path = path.resolve()
        for name in (path.name, real_path.name):
            files.setdefault(os.path.normcase(name), set()).add(real_path)
    tables = {}
    for module in (note for note in notes if note["note"] == "module"):
        name, base = os.path.normcase(module["name"]), int(module["base"], 16)
        is_wanted = name in program_names or any(0 <= address - base < module["size"] for address in met)
        # Addresses are known by their module's name alone, so two files of one name get no table.
        if is_wanted and len(files.get(name, ())) == 1:
            (path,) = files[name]
            tables[name] = _stored_table(module["name"], path)
    if content := b"".join(tables.values()):
        (folder / FUNCTIONS).write_bytes(content)


def _addresses_met(folder: Path, instrument: Instrument, notes: list[dict[str, Any]]) -> set[int]:
    """Return an address in each page with a place, an exception, traced code, a caller or a pointer field's target."""
    met = {int(note["address"], 16) for note in notes if note["note"] in ("place", "exception")}
    met |= {int(note["base"], 16) for note in notes if note["note"] == "traced"}
    for hook in instrument["hooks"]:
        for phase in filter(None, (hook["entry"], hook["exit"])):
            ring = instrument["rings"][phase["ring"]]
            columns = [
                ROW_HEADER // 8 + n for n, field in enumerate(phase["fields"]) if field["type"] == "ptr"
            ]
            if phase is hook["entry"]:
                columns.append(_CALLER_WORD)
            for words in _first_and_last_rows(folder / ring["file"], ring["unit"]):
                for column in columns:
                    met.update(words[column :: ring["unit"] // 8])
    return {address >> 12 << 12 for address in met}


def _first_and_last_rows(path: Path, row_size: int) -> Iterator[memoryview]:
    rows = path.stat().st_size // row_size
    with path.open("rb") as file:
        for first in {0, max(rows - _ROWS_LOOKED_AT, 0)}:
            file.seek(first * row_size)
            yield memoryview(file.read(min(rows, _ROWS_LOOKED_AT) * row_size)).cast("Q")


def _stored_table(module: str, path: Path) -> bytes:
    """Return a module's table as one line of JSON in a gzip member, or nothing if its file gives none."""
    try:
        status = path.stat()
        # Windows' own libraries name few of their functions, and are slow to search for the rest.
        if status.st_size > _LARGEST_FILE or (os.name == "nt" and libraries.is_the_systems(path)):
            return b""
        return _encoded_table(module, _Image(digests.current(path), path))
    except (OSError, struct.error, LookupError, ValueError):  # A packed program has nonsense for its tables.
        return b""


@dataclass(frozen=True)
class _Image:
    """A module's file, known by its digest, since a program that is an input is laid anew for every run."""

    sha256: str | None
    path: Path = field(compare=False)


@lru_cache(64)
def _encoded_table(module: str, file: _Image) -> bytes:
    image = file.path.read_bytes()
    table = pe_functions(module, image) if image.startswith(b"MZ") else elf_functions(module, image)
    line = json.dumps(vars(table), separators=(",", ":")) + "\n"
    return gzip.compress(line.encode(), compresslevel=3, mtime=0)
