"""Reads a file's content through its wrappings: compressions, archives, a short header before them, and UTF-16."""

import codecs
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from twinrun.errors import UsageError
from twinrun.formats import png, text
from twinrun.formats.compressions import (
    COMPRESSIONS,
    BrokenStreamError,
    Compression,
    TruncatedStreamError,
    inflate,
)
from twinrun.formats.plugged import plugged_formats
from twinrun.formats.room import MAX_BYTES, Room, too_large

BODY = ""
"""The name of the part that is a file's own content. An archive has none."""
HEADER, TRAILER, ENCODING, UNLISTED = "(header)", "(trailer)", "(encoding)", "(unlisted)"
MAX_HEADER = 4096
MAX_DEPTH = 4
_MOST_TRIES = 16
"""How many signatures of one compression are tried in a header."""
_MOST_FALSE_STARTS = 50_000
"""After so many signatures in one file have begun no stream, no more are looked for behind a header."""
_ZIP, _TAR, _TAR_AT = b"PK\x03\x04", b"ustar", 257
_UNMARKED_UTF_16 = re.compile(rb"(?:[\t\n\r -~]\0){8}")


@dataclass(frozen=True, repr=False)
class Content:
    """A file's bytes as they lie on disk, and what they hold."""

    file: str
    """What messages call the file."""
    stored: bytes
    parts: Mapping[str, bytes]
    """All that it holds, by name: its body or an archive's members, and any header, trailer and encoding.

    Files with equal parts differ only in how they were packed, such as in a level of compression or a time stamp.
    """
    wrappings: tuple[str, ...] = ()
    unopened: tuple[str, ...] = ()
    """A sentence on each archive or stream that had to be left as bytes."""

    @classmethod
    def unwrapped(cls, file: str, stored: bytes) -> Self:
        unwrapper = _Unwrapper(file)
        unwrapper.open(BODY, stored, depth=0)
        return cls(file, stored, unwrapper.parts, tuple(unwrapper.wrappings), tuple(unwrapper.unopened))

    @property
    def inflated(self) -> bytes:
        """The body alone."""
        return self.parts.get(BODY, b"")

    @property
    def payload(self) -> dict[str, bytes]:
        """The body or the members, without what only frames them."""
        return {name: part for name, part in self.parts.items() if not is_framing(name)}


def is_framing(part: str) -> bool:
    return part.endswith((HEADER, TRAILER, ENCODING, UNLISTED))


def within(part: str, path: str) -> str:
    """Return the path of something in a part, such as `map/units:line 7`. Paths in the body have no prefix."""
    return ":".join(filter(None, (part, path)))


def read_content(file: Path) -> Content:
    try:
        with file.open("rb") as stream:
            stored = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.", "Name an existing file.") from None
    if len(stored) > MAX_BYTES:
        raise too_large(f"{file} is")
    return Content.unwrapped(str(file), stored)


class _Unwrapper:
    """Gathers the parts of one file. Each of its `_as_` methods returns whether the data was of its kind."""

    def __init__(self, file: str) -> None:
        self._file, self._room = file, Room(file)
        self.parts: dict[str, bytes] = {}
        self.wrappings: dict[str, None] = {}  # A set that keeps its order.
        self.unopened: list[str] = []
        self._uses: Counter[str] = Counter()
        self._false_starts = 0

    def open(self, name: str, data: bytes, depth: int) -> None:
        """Add the parts that some data holds, or else the data itself as one part."""
        if depth == MAX_DEPTH or not self._as_wrapped(name, data, depth):
            self._add(name, data)

    def _as_wrapped(self, name: str, data: bytes, depth: int) -> bool:
        for compression in COMPRESSIONS:
            if compression.is_distinctive and compression.signature.match(data):
                return self._as_stream(name, data, depth, compression, 0)
        # A format that knows the data says more of it than its members would.
        if any(kind.recognises(data) for kind in (png.FORMAT, *plugged_formats())):
            return False
        if data.startswith(_TAR, _TAR_AT) and 0 in data[:_TAR_AT]:
            return self._as_archive(name, data, depth, "tar")
        starts = [
            (found.start(), compression)
            for compression in COMPRESSIONS
            for found in list(compression.signature.finditer(data, 0, MAX_HEADER + 16))[:_MOST_TRIES]
        ]
        zip_start = data.find(_ZIP, 0, MAX_HEADER + len(_ZIP))
        if zip_start >= 0 and all(zip_start < start for start, _ in starts):
            return self._as_archive(name, data, depth, "zip")
        for start, compression in sorted(starts, key=lambda found: found[0]):
            if start > MAX_HEADER or (start and self._false_starts >= _MOST_FALSE_STARTS):
                break
            if self._as_stream(name, data, depth, compression, start):
                return True
            self._false_starts += 1
        if zip_start >= 0:
            return self._as_archive(name, data, depth, "zip")
        return self._as_utf_16(name, data)

    def _as_stream(self, name: str, data: bytes, depth: int, compression: Compression, start: int) -> bool:
        is_certain = compression.is_distinctive and start == 0
        if is_certain:
            self._room.give_back(len(data))
        try:
            content, end = inflate(compression, data, start, self._room)
        except BrokenStreamError as error:
            if is_certain and depth == 0:
                raise self._refusal(compression, error) from None
            if is_certain:
                self._room.take(len(data))
                where = within(Path(self._file).name, name)
                self.unopened.append(f"The {compression.name} stream in {where} is damaged or cut short.")
            return False
        # A stream that is only a small piece of other data is no wrapping of it.
        if not is_certain and len(data) - end > MAX_HEADER:
            return False
        self.wrappings[compression.name] = None
        self._frame(name, HEADER, data[:start])
        self.open(name, content, depth + 1)
        self._frame(name, TRAILER, data[end:])
        return True

    def _refusal(self, compression: Compression, error: BrokenStreamError) -> UsageError:
        if isinstance(error, TruncatedStreamError):
            return UsageError(
                f"{self._file} is truncated: its {compression.name} stream stops before its end.",
                "Copy it again once the program has finished writing it.",
            )
        return UsageError(
            f"{self._file} is damaged: it begins as {compression.name}, but does not inflate cleanly.",
            "Copy it again, in binary mode.",
        )

    def _as_archive(self, name: str, data: bytes, depth: int, kind: str) -> bool:
        from twinrun.formats import archives  # Few files are archives, and a diff must start quickly.

        self._room.give_back(len(data))
        try:
            archive = (archives.read_zip if kind == "zip" else archives.read_tar)(data, self._room)
        except archives.UnreadableArchiveError as error:
            self._room.take(len(data))
            self.unopened.append(f"The {kind} archive {within(Path(self._file).name, name)} {error}.")
            return False
        self.wrappings[kind] = None
        self._frame(name, HEADER, archive.header)
        for member in archive.members:
            self.open(within(name, _printable(member.name)), member.content, depth + 1)
        self._frame(name, UNLISTED, archive.unlisted)
        self._frame(name, TRAILER, archive.trailer)
        return True

    def _as_utf_16(self, name: str, data: bytes) -> bool:
        is_marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        # Almost any bytes decode as UTF-16, but text has a space or a line's end, and so a zero byte.
        if not (0 in data if is_marked else _UNMARKED_UTF_16.match(data) and b"\n\0" in data):
            return False
        try:
            content = data.decode("utf-16" if is_marked else "utf-16-le").encode()
        except UnicodeError:
            return False
        if not text.recognises(content):
            return False
        encoding = "UTF-16BE" if data.startswith(codecs.BOM_UTF16_BE) else "UTF-16LE"
        self._frame(
            name, ENCODING, f"{encoding} {'with' if is_marked else 'without'} a byte-order mark".encode()
        )
        self._add(name, content)
        return True

    def _frame(self, name: str, kind: str, data: bytes) -> None:
        if data:
            self._add(within(name, kind), data)

    def _add(self, name: str, data: bytes) -> None:
        """Add a part. One whose name is taken is numbered, so that it hides no other."""
        unique = name
        while unique in self.parts:
            self._uses[name] += 1
            unique = f"[#{self._uses[name]}]{name}"
        self.parts[unique] = data


def _printable(name: str) -> str:
    """Return a member's name as a path shows it. It cannot pass for the body, a header or the like."""
    return name if name and name.isprintable() and not is_framing(name) else repr(name)
