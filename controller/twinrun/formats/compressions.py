"""Recognises the usual compressions, and inflates them in memory."""

import re
from collections.abc import Callable
from typing import NamedTuple, Protocol

from isal import isal_zlib

from twinrun.formats.room import Room

_CHUNK = 1 << 16
_WITH_GZIP_HEADER = 16 + isal_zlib.MAX_WBITS
_ISAL_ERROR: type[Exception] = isal_zlib.error  # type: ignore[assignment]
_LEGACY_LZ4_BLOCK = 8 << 20
_MOST_MEMORY = 1 << 29
"""The size of xz's dictionary is the file's to choose."""


class BrokenStreamError(Exception):
    """A stream does not inflate. The libraries' own messages are not passed on, since they quote bytes of the file."""


class TruncatedStreamError(BrokenStreamError):
    """A stream stops before its end."""


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes | None: ...

    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Library(NamedTuple):
    """What a library gives for one compression. Each is imported only when a file needs it."""

    start: Callable[[], _Decompressor]
    error: type[Exception]


def _gzip() -> _Library:
    return _Library(lambda: isal_zlib.decompressobj(_WITH_GZIP_HEADER), _ISAL_ERROR)


def _zlib() -> _Library:
    return _Library(isal_zlib.decompressobj, _ISAL_ERROR)


def _lzma() -> _Library:
    import lzma

    return _Library(lambda: lzma.LZMADecompressor(memlimit=_MOST_MEMORY), lzma.LZMAError)


def _bzip2() -> _Library:
    import bz2

    return _Library(bz2.BZ2Decompressor, OSError)


def _zstd() -> _Library:
    import pyzstd

    return _Library(pyzstd.ZstdDecompressor, pyzstd.ZstdError)


def _lz4() -> _Library:
    import lz4.frame  # type: ignore[import-untyped]

    return _Library(lz4.frame.LZ4FrameDecompressor, RuntimeError)


class _LegacyLz4:
    """Reads LZ4's older format, in which x64dbg writes: a signature, and then blocks that each follow their size.

    The library reads only the blocks. Nothing marks the end, so it is after the first block that is not full.
    """

    def __init__(self) -> None:
        self.eof = False
        self.unused_data = b""
        self._pending = bytearray()
        self._block_start = 4

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        import lz4.block  # type: ignore[import-untyped]

        self._pending += data
        content = bytearray()
        while not self.eof and len(content) < max_length:
            start = self._block_start + 4
            end = start + int.from_bytes(self._pending[self._block_start : start], "little")
            if end > len(self._pending):
                break
            block = lz4.block.decompress(self._pending[start:end], _LEGACY_LZ4_BLOCK)
            content += block
            del self._pending[:end]
            self._block_start = 0
            self.eof = len(block) < _LEGACY_LZ4_BLOCK
        if self.eof:
            self.unused_data = bytes(self._pending)
        return bytes(content)

    def is_between_blocks(self) -> bool:
        """Return whether the data may end here, as it does if the last block is full."""
        return not self._pending


def _legacy_lz4() -> _Library:
    import lz4.block

    return _Library(_LegacyLz4, lz4.block.LZ4BlockError)


class Compression(NamedTuple):
    name: str
    signature: re.Pattern[bytes]
    library: Callable[[], _Library]
    is_distinctive: bool = True
    """Whether a file that begins with the signature can hardly be anything else."""


COMPRESSIONS = (
    Compression("gzip", re.compile(rb"\x1f\x8b\x08"), _gzip),
    Compression("xz", re.compile(rb"\xfd7zXZ\x00"), _lzma),
    Compression("bzip2", re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"), _bzip2),
    Compression("zstd", re.compile(rb"\x28\xb5\x2f\xfd"), _zstd),
    Compression("lz4", re.compile(rb"\x04\x22\x4d\x18"), _lz4),
    Compression("lz4", re.compile(rb"\x02\x21\x4c\x18"), _legacy_lz4),
    Compression("zlib", re.compile(rb"\x78[\x01\x5e\x9c\xda]"), _zlib, is_distinctive=False),
    Compression("lzma", re.compile(rb"\x5d\0\0[\0-\xff]{6}(?:\0{4}|\xff{4})\0"), _lzma, is_distinctive=False),
)


class Inflated(NamedTuple):
    content: bytes
    end: int
    """Where the compressed data ends."""


def inflate(compression: Compression, data: bytes, start: int, room: Room) -> Inflated:
    """Inflate the stream at `start`, and any of its kind that follow directly."""
    library, chunks, at = compression.library(), [], start
    while compression.signature.match(data, at):
        decompressor = library.start()
        while not decompressor.eof:
            compressed = data[at : at + _CHUNK]
            if not compressed:
                if isinstance(decompressor, _LegacyLz4) and decompressor.is_between_blocks():
                    break
                raise TruncatedStreamError
            at += len(compressed)
            try:
                chunks.append(decompressor.decompress(compressed, room.bytes_left + 1))
            except library.error:
                raise BrokenStreamError from None
            room.take(len(chunks[-1]))
        room.take_pieces(1)
        at -= len(decompressor.unused_data or b"")
    return Inflated(b"".join(chunks), at)
