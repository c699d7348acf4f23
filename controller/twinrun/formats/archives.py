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
_ENCRYPTED = 1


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


def read_zip(data: bytes, room: Room) -> Archive:
    # The library would build the whole list of members before anything could count them.
    room.take_pieces(data.count(_DIRECTORY_ENTRY))
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            members = [ArchiveMember(entry.filename, _zip_member(archive, entry, room)) for entry in entries]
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
    return Archive(data[:start], members, data[data.rfind(_DIRECTORY_END) + _DIRECTORY_END_SIZE :])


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
    """Read a tar archive. A link is read as the text that says where it leads."""
    members = []
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:", errors="backslashreplace") as archive:
            for entry in archive:
                room.take_pieces(1)
                room.take(abs(entry.size))
                file = archive.extractfile(entry) if entry.isfile() else None
                link = f"a link to {entry.linkname}" if entry.linkname else ""
                name = f"{entry.name}/" if entry.isdir() else entry.name
                members.append(ArchiveMember(name, file.read() if file else link.encode()))
            # The library takes a damaged entry for the end, so what it leaves unread must still be compared.
            return Archive(b"", members, data[archive.offset :].rstrip(b"\0"))
    except (tarfile.TarError, ValueError, LookupError, OverflowError, RecursionError):
        raise UnreadableArchiveError("is damaged or cut short") from None
