"""Reads named addresses from the user's own files, whose shape is told from their content."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from twinrun.errors import UsageError
from twinrun.formats.wrapping import BODY, Content
from twinrun.probe.places.address_json import is_x64dbg, json_entries, parse_json, x64dbg_entries
from twinrun.probe.places.address_maps import is_linker_map, map_entries
from twinrun.probe.places.address_tables import table_entries
from twinrun.probe.places.addresses import AddressEntry, Addresses, refuse_conflict

MAX_BYTES = 64 << 20
MAX_LINES = 1_000_000
"""A table or a map may have so many lines."""
_X64DBG_SUFFIXES = (".dd32", ".dd64")


class _StoredFile(NamedTuple):
    path: Path
    content: bytes


class _FileEntries(NamedTuple):
    entries: list[AddressEntry]
    may_repeat_names: bool
    """Whether the file is a list, as tools export them. Those repeat the names of overloads and static functions."""


def read_addresses(paths: list[Path]) -> Addresses:
    """Read address files, and folders of *.json. JSON files that contradict each other are refused at once."""
    files: list[Path] = []
    for path in paths:
        files += sorted(path.glob("*.json")) if path.is_dir() else [path]
    return _parse_all(tuple(map(_read_file, files)))


@lru_cache(2)
def _parse_all(files: tuple[_StoredFile, ...]) -> Addresses:
    """Parse the files, unless they were just parsed with the same contents. A hunt plans dozens of probes with them."""
    written: list[AddressEntry] = []
    exported: list[AddressEntry] = []
    for file in files:
        entries, may_repeat_names = _parse_file(file)
        if may_repeat_names:
            exported += entries
        else:
            written += entries
    _refuse_contradictions(written)
    return Addresses(written + exported)


def _read_file(file: Path) -> _StoredFile:
    try:
        with file.open("rb") as stream:
            return _StoredFile(file, stream.read(MAX_BYTES + 1))
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.", "Name an address file.") from None


def _parse_file(file: _StoredFile) -> _FileEntries:
    try:
        return _entries(file.path, _text_of(file))
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{file.path} is not an address file: {error}.",
            "Give JSON, a table with the headings Name and Address, a linker's map, or x64dbg's database.",
        ) from None


def _text_of(file: _StoredFile) -> str:
    """Return a file's text. It may be compressed, as x64dbg's database is, or be in UTF-16."""
    content = file.content
    if len(content) <= MAX_BYTES:
        unwrapped = Content.unwrapped(str(file.path), content)
        if BODY not in unwrapped.parts:
            raise ValueError("it is an archive or a workbook. Unpack it, or save it as CSV")
        content = unwrapped.inflated
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
    if 0 in content:
        raise ValueError("it is not text")
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def _entries(file: Path, text: str) -> _FileEntries:
    suffix = file.suffix.lower()
    if suffix == ".json" or text.lstrip().startswith(("{", "[")):
        document = parse_json(text)
        if suffix in _X64DBG_SUFFIXES or is_x64dbg(document):
            return _FileEntries(list(x64dbg_entries(document, str(file))), may_repeat_names=True)
        return _FileEntries(json_entries(document, str(file)), may_repeat_names=False)
    if text.count("\n") > MAX_LINES:
        raise ValueError(f"it has more than {MAX_LINES:,} lines")
    read = map_entries if is_linker_map(text) else table_entries
    return _FileEntries(list(read(text, str(file))), may_repeat_names=True)


def _refuse_contradictions(entries: list[AddressEntry]) -> None:
    """Refuse a name that has two addresses in one group. Two classes may each have a method of one name."""
    by_whole_name = defaultdict(list)
    for entry in entries:
        if entry.address:
            by_whole_name[entry.group, entry.name].append(entry)
    for (_, name), namesakes in by_whole_name.items():
        first_without_group = by_whole_name.get(("", name), [])[:1]
        refuse_conflict(name, [*first_without_group, *namesakes])
