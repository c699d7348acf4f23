"""Reads the members of zip and tar archives in memory. No name in an archive is ever used as a path."""

import io
import struct
import tarfile
import zipfile
import zlib
from typing import NamedTuple

from twinrun.formats.room import Room

_DIRECTORY_ENTRY, _DIRECTORY_END = b"PK\x01\x02", b"PK\x05\x06"
_DIRECTORY_END_SIZE = 22
_ENCRYPTED, _HAS_DESCRIPTOR = 1, 8
_MEMBER_HEADER = struct.Struct("<26xHH")
"""What comes before a member in a zip ends with the sizes of its name and of its extra field, which follow."""
_DESCRIPTOR_SIZES = (12, 16, 20, 24)
"""A zip that was written as a stream has each member's checksum and sizes after it, in one of four forms."""


class UnreadableArchiveError(Exception):
    """The message says why an archive cannot be opened, and quotes nothing from it."""


class ArchiveMember(NamedTuple):
    name: str
    content: bytes


class Archive(NamedTuple):
    header: bytes
    members: list[ArchiveMember]
    trailer: bytes
    """What follows the archive, with a zip's comment."""
    unlisted: bytes = b""
    """What lies among a zip's members and belongs to none that its directory lists."""


def read_zip(data: bytes, room: Room) -> Archive:
    # The library would build the whole list of members before anything could count them.
    room.take_pieces(data.count(_DIRECTORY_ENTRY))
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            members = [
                ArchiveMember(entry.orig_filename, _zip_member(archive, entry, room)) for entry in entries
            ]
            unlisted = _unlisted(data, entries, archive.start_dir)
    except (
        zipfile.BadZipFile,
        zlib.error,
        struct.error,
        EOFError,
        ValueError,
        NotImplementedError,
        OverflowError,
    ):
        raise UnreadableArchiveError("is damaged or cut short") from None
    start = min((entry.header_offset for entry in entries), default=len(data))
    return Archive(data[:start], members, data[data.rfind(_DIRECTORY_END) + _DIRECTORY_END_SIZE :], unlisted)


def _unlisted(data: bytes, entries: list[zipfile.ZipInfo], directory_start: int) -> bytes:
    """Return the bytes between each member of a zip and the next member, or the directory."""
    in_order = sorted(entries, key=lambda entry: entry.header_offset)
    starts = [*(entry.header_offset for entry in in_order), directory_start]
    gaps = []
    for entry, next_start in zip(in_order, starts[1:], strict=True):
        name_size, extra_size = _MEMBER_HEADER.unpack_from(data, entry.header_offset)
        end = entry.header_offset + _MEMBER_HEADER.size + name_size + extra_size + entry.compress_size
        if not (entry.flag_bits & _HAS_DESCRIPTOR and next_start - end in _DESCRIPTOR_SIZES):
            gaps.append(data[end:next_start])
    return b"".join(gaps)


def _zip_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, room: Room) -> bytes:
    if entry.flag_bits & _ENCRYPTED:
        raise UnreadableArchiveError("is encrypted")
    # The library inflates other methods with no limit on the size.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadableArchiveError("uses a method other than deflate")
    room.take(entry.file_size)
    with archive.open(entry) as member:
        return member.read(entry.file_size + 1)


def read_tar(data: bytes, room: Room) -> Archive:
    """Read a tar archive."""
    members = []
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:", errors="backslashreplace") as archive:
            for entry in archive:
                room.take_pieces(1)
                room.take(abs(entry.size))
                members.append(_tar_member(archive, entry))
            # The library takes a damaged entry for the end, so what it leaves unread must still be compared.
            return Archive(b"", members, data[archive.offset :].rstrip(b"\0"))
    except (tarfile.TarError, ValueError, LookupError, OverflowError, RecursionError):
        raise UnreadableArchiveError("is damaged or cut short") from None


def _tar_member(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> ArchiveMember:
    """Read one member. The name of any but a file says what it is, and a link holds the path that it leads to."""
    if entry.issym() or entry.islnk():
        kind = "link" if entry.issym() else "hard link"
        return ArchiveMember(f"{entry.name} ({kind})", entry.linkname.encode(errors="backslashreplace"))
    if entry.isdir():
        return ArchiveMember(f"{entry.name}/", b"")
    file = archive.extractfile(entry)
    if file is None:
        return ArchiveMember(f"{entry.name} (device or pipe)", b"")
    return ArchiveMember(entry.name, file.read())
