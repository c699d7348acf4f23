"""The rows of command_features.py that compare files: scores, and `diff` through each kind of wrapping."""

import bz2
import gzip
import io
import json
import lzma
import random
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyzstd
import timing  # noqa: F401  It puts tests/ on the path.
from cells import FeatureRow, both

import twinrun
from support import saves  # type: ignore[import-not-found]

_HEADER = b"GAME0001"
_MEMBER_SIZE = 10_000
_CHANGED_BY_THE_TURN, _WRONG_IN_THE_ENGINE = 10, 100
"""Of so many units, one is changed."""


def units(size: int) -> list[dict[str, Any]]:
    """Return so many units that they take about `size` bytes as JSON."""
    draw = random.Random(1)
    return [
        {"id": n, "name": f"Unit {n}", "place": [draw.random(), draw.random()]} for n in range(size // 90)
    ]


def _json(size: int, changed: Callable[[int], bool]) -> bytes:
    listed = [unit | {"name": "Ship"} if changed(unit["id"]) else unit for unit in units(size)]
    return json.dumps({"units": listed}).encode()


def _text(size: int, changed: Callable[[int], bool]) -> bytes:
    draw = random.Random(1)
    return b"".join(b"Unit %d is at %r\n" % (n, draw.random() + changed(n)) for n in range(size // 35))


def _save(size: int, changed: Callable[[int], bool]) -> bytes:
    systems = saves.systems(size // 550, 25)
    for number, (_, fields) in enumerate(systems[1::2]):
        if changed(number):
            fields[0] = (fields[0][0], -1)
    packed: bytes = saves.pack(saves.game(extra=systems))
    return packed


def _each_file(read: Callable[[bytes], object], *files: Path) -> None:
    for file in files:
        read(file.read_bytes())


def scores(size: int) -> Iterator[FeatureRow]:
    """Score an engine that gets a tenth of a turn's changes wrong."""
    files = oracle, mine, start = Path("oracle"), Path("mine"), Path("start")
    kinds: list[tuple[str, Callable[[int, Callable[[int], bool]], bytes], str, Callable[[bytes], object]]] = [
        ("JSON", _json, "`json.loads` of all three", json.loads),
        ("text", _text, "split all three into lines", bytes.splitlines),
        ("a save", _save, "gunzip all three", gzip.decompress),
    ]
    for kind, content, floor_name, read in kinds:
        start.write_bytes(content(size, lambda _: False))
        oracle.write_bytes(content(size, lambda n: n % _CHANGED_BY_THE_TURN == 0))
        mine.write_bytes(
            content(size, lambda n: n % _CHANGED_BY_THE_TURN == 0 and n % _WRONG_IN_THE_ENGINE > 0)
        )
        cell = both(
            ["diff", oracle, mine, "--from", start], partial(twinrun.diff, oracle, mine, start=start), 1
        )
        yield FeatureRow(
            f"`diff --from` of {kind}: 1 kB, 10 MB", cell, floor_name, partial(_each_file, read, *files)
        )


def _members(content: bytes) -> Iterator[tuple[str, bytes]]:
    for start in range(0, len(content), _MEMBER_SIZE):
        yield f"part-{start}", content[start : start + _MEMBER_SIZE]


def _zip(content: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, member in _members(content):
            archive.writestr(name, member)
    return packed.getvalue()


def _unzip(packed: bytes) -> list[bytes]:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        return [archive.read(entry) for entry in archive.infolist()]


def _tar(content: bytes) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, member in _members(content):
            entry = tarfile.TarInfo(name)
            entry.size = len(member)
            archive.addfile(entry, io.BytesIO(member))
    return packed.getvalue()


class _Wrapping(NamedTuple):
    wrap: Callable[[bytes], bytes]
    unwrap: Callable[[bytes], object]


_WRAPPINGS = {
    "gzip": _Wrapping(partial(gzip.compress, compresslevel=1), gzip.decompress),
    "bzip2": _Wrapping(partial(bz2.compress, compresslevel=1), bz2.decompress),
    "zstd": _Wrapping(pyzstd.compress, pyzstd.decompress),
    "xz behind a header": _Wrapping(
        lambda content: _HEADER + lzma.compress(content, preset=0),
        lambda packed: lzma.decompress(packed.removeprefix(_HEADER)),
    ),
    "zip": _Wrapping(_zip, _unzip),
    "tar and gzip": _Wrapping(_tar, gzip.decompress),
    "UTF-16": _Wrapping(
        lambda content: content.decode().encode("utf-16"), lambda data: data.decode("utf-16")
    ),
}


def wrappings(size: int) -> Iterator[FeatureRow]:
    """Compare two texts that differ in one place. An archive has a member for each 10 kB."""
    text = _text(size, lambda _: False)
    at = text.index(b"Unit", 2 * len(text) // 3)
    a, b = Path("a"), Path("b")
    for name, (wrap, unwrap) in _WRAPPINGS.items():
        a.write_bytes(wrap(text))
        b.write_bytes(wrap(text[:at] + b"Ship" + text[at + 4 :]))
        cell = both(["diff", a, b], partial(twinrun.diff, a, b), 1)
        yield FeatureRow(
            f"`diff` through {name}: 1 kB, 10 MB", cell, "unwrap both", partial(_each_file, unwrap, a, b)
        )
