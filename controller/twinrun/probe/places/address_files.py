"""Reads named addresses from the user's own files: JSON in the shapes that people write, or Ghidra's CSV."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from twinrun.errors import UsageError
from twinrun.probe.places.addresses import Address, AddressEntry, Addresses, refuse_conflict

MAX_BYTES = 64 << 20
_NAME_KEYS = ("name", "label", "symbol", "function", "function name")
_ADDRESS_KEYS = ("address", "addr", "va", "ea", "location", "entry", "entry point", "start")
_RELATIVE_KEYS = ("rva", "rvas")
# An offset may count from the module, the file or a structure.
_UNCLEAR_KEYS = ("offset", "offsets", "file offset")
_PLACE_KEYS = (*_ADDRESS_KEYS, *_RELATIVE_KEYS, *_UNCLEAR_KEYS)
_COMMENT = re.compile(r"//|#|\$|_*(comment|note|description|doc|meta|metadata)s?[_\d]*$", re.IGNORECASE)
_HEX = re.compile(
    r"(?:(?P<module>[^+]+)\+|ram:|\.\w+:)?(?P<prefix>0x)?(?P<digits>[0-9a-f]{1,16})(?P<suffix>h)?", re.I
)


def read_addresses(paths: list[Path]) -> Addresses:
    """Read address files, and folders of *.json. JSON files that contradict each other are refused at once."""
    files: list[Path] = []
    for path in paths:
        files += sorted(path.glob("*.json")) if path.is_dir() else [path]
    written: list[AddressEntry] = []
    exported: list[AddressEntry] = []
    for file in files:
        if _is_table(file):
            exported += _read_file(file)
        else:
            written += _read_file(file)
    _refuse_contradictions(written)
    return Addresses(written + exported)


def _is_table(file: Path) -> bool:
    return file.suffix.lower() in (".csv", ".tsv")


def _read_file(file: Path) -> list[AddressEntry]:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        return list(_read_csv(file)) if _is_table(file) else _read_json(file)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.", "Name an address file.") from None
    except (ValueError, csv.Error, RecursionError) as error:
        raise UsageError(
            f"{file} is not an address file: {error}.", "Give JSON, or Ghidra's export as *.csv, in UTF-8."
        ) from None


def _refuse_contradictions(entries: list[AddressEntry]) -> None:
    """Refuse a name that has two addresses in one group. Two classes may each have a method of one name."""
    by_name = defaultdict(list)
    for entry in entries:
        if entry.address:
            by_name[entry.name].append(entry)
    for name, namesakes in by_name.items():
        for group in dict.fromkeys(entry.group for entry in namesakes):
            refuse_conflict(name, [entry for entry in namesakes if entry.group in (group, "")])


def _entry(name: str, group: str, source: str, value: Any, key: str = "address") -> AddressEntry:
    """Make an entry from the value that a file gives under `key`. If that is no clear address, the entry says why."""

    def faulty(fault: str) -> AddressEntry:
        return AddressEntry(name, group, source, None, fault)

    scopes = [_plain(scope) for scope in (*group.split("::"), key)]
    relative = any(scope in _RELATIVE_KEYS for scope in scopes)
    found = _HEX.fullmatch(value.strip()) if isinstance(value, str) else None
    if not relative and any(scope in _UNCLEAR_KEYS for scope in scopes):
        return faulty("is given as an offset, which does not say where it counts from")
    if type(value) is int and 0 <= value < 1 << 64:
        return AddressEntry(name, group, source, Address(value, relative))
    if not found or not re.search(r"\d", found[0]) or (found["module"] and not found["prefix"]):
        return faulty(f"is {json.dumps(value)[:60]}, which is not an address")
    # In decimal, a program's addresses have seven digits or more. Ghidra's Location is always hex.
    if re.fullmatch(r"[1-9]\d{6,}", found[0]) and key != "location":
        return faulty(f"is {found[0]}, which could be decimal or hex")
    address = Address(int(found["digits"], 16), relative or bool(found["module"]), found["module"])
    return AddressEntry(name, group, source, address)


def _plain(key: str) -> str:
    """Return a key or a heading in the form in which this module's lists have it."""
    return key.strip().lower().replace("_", " ")


def _first(fields: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    """Return the first of these keys that has a value."""
    return next((key for key in keys if fields.get(key) not in (None, "")), None)


def _record(name: str, group: str, source: str, fields: Mapping[str, Any]) -> AddressEntry:
    """Make an entry from a JSON object or a CSV row that describes one name."""
    name = name.strip()
    key = _first(fields, _PLACE_KEYS) or "address"
    relative = fields.get("relative") is True or str(fields.get("type")).lower() == "rva"
    entry = _entry(name, group, source, fields.get(key), "rva" if relative else key)
    size = str(fields.get("function size", fields.get("size")))
    if entry.address and size.isdecimal():
        entry = replace(entry, address=replace(entry.address, size=int(size)))
    if entry.address and isinstance(module := fields.get("module"), str) and module:
        entry = replace(entry, address=replace(entry.address, module=module))
    return entry


def _read_json(file: Path) -> list[AddressEntry]:
    # Objects stay tuples of pairs, since a dict would silently keep the last of a repeated key.
    document = json.loads(file.read_bytes(), object_pairs_hook=tuple)
    entries = list(_walk(document, "", "", str(file)))
    if document and not entries and not isinstance(document, tuple):
        raise ValueError("it holds no name with an address")
    return entries


def _is_address(text: object) -> bool:
    """Return whether text can hardly be anything but an address. A name such as `facade` is also hexadecimal."""
    found = _HEX.fullmatch(text) if isinstance(text, str) else None
    return bool(found and (found["prefix"] or (len(found["digits"]) >= 6 and not found["digits"].isalpha())))


def _walk(node: Any, key: str, group: str, source: str) -> Iterator[AddressEntry]:
    """Yield the entries in a part of a JSON file. `key` is the key that it stands under, or "" in a list."""
    if isinstance(node, list):
        yield from _walk_list(node, key, group, source)
    elif isinstance(node, tuple):
        yield from _walk_object(node, key, group, source)
    elif _is_address(key) and isinstance(node, str) and not _is_address(node):  # "0x401000": "name"
        yield _entry(node.strip(), group, source, key)
    elif key:  # "name": "0x401000"
        yield _entry(key.strip(), group, source, node)


def _subgroup(group: str, key: str) -> str:
    return "::".join(part for part in (group, key) if part)


def _walk_list(items: list[Any], key: str, group: str, source: str) -> Iterator[AddressEntry]:
    is_pair = len(items) == 2 and isinstance(items[0], str) and isinstance(items[1], str | int)
    if is_pair and not key:  # ["name", "0x401000"]
        yield from _walk(items[1], items[0], group, source)
    elif key and items and all(isinstance(item, str | int) for item in items):
        yield _entry(key, group, source, items)  # Its fault is reported if the name is ever used.
    else:
        for item in items:
            yield from _walk(item, "", _subgroup(group, key), source)


def _walk_object(
    pairs: tuple[tuple[str, Any], ...], key: str, group: str, source: str
) -> Iterator[AddressEntry]:
    """Yield the entries of an object, which either describes one name or is a group of several."""
    scalars = [(_plain(name), value) for name, value in pairs if not isinstance(value, tuple | list)]
    fields = dict(scalars)
    name_key = _first(fields, _NAME_KEYS)
    own_name = str(fields[name_key]) if name_key else ""
    if own_name and _is_address(key):  # "0x401000": {"name": ...}
        yield _record(own_name, group, source, {"address": key} | fields)
    elif (key or own_name) and _describes_one_name(fields):
        # An address that is given twice makes an entry for each value, so that the conflict is found.
        variants = [fields]
        for label, value in scalars:
            if label in _PLACE_KEYS and value != fields[label]:
                variants.append(fields | {label: value})
        names = dict.fromkeys(name for name in (key, own_name) if name)
        for variant in variants:
            for name in names:
                yield _record(name, group, source, variant)
    else:
        for name, value in pairs:
            if not _COMMENT.match(name):
                yield from _walk(value, name, _subgroup(group, key), source)


def _describes_one_name(fields: Mapping[str, Any]) -> bool:
    """Return whether an object gives one name's address, and is not a group with a function called `entry` or `start`."""
    keys = set(fields).intersection(_PLACE_KEYS)
    if not keys:
        return False
    others = [value for key, value in fields.items() if key not in (*keys, "end", "size")]
    return not (keys <= {"entry", "start"} and any(map(_is_address, others)))


def _is_header(cells: list[str]) -> bool:
    return any(cell in _NAME_KEYS for cell in cells) and any(cell in _PLACE_KEYS for cell in cells)


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row below the headings with its line number. The delimiter is the one that shows headings."""
    for delimiter in ",;\t":
        # Ghidra puts a backslash before a comma or a quote in a field.
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, escapechar="\\", skipinitialspace=True)
        header: list[str] = []
        for row in rows:
            if header:
                yield rows.line_num, dict(zip(header, map(str.strip, row), strict=False))
            elif _is_header(cells := [_plain(cell) for cell in row]):
                header = cells
        if header:
            return
    raise ValueError("no row has the headings Name and Location")


def _read_csv(file: Path) -> Iterator[AddressEntry]:
    for line, fields in _rows(file.read_text("utf-8-sig")):
        name_key = _first(fields, _NAME_KEYS)
        location = fields.get("location", "").lower()
        # Imports and local variables share names with functions, but are not places in the image.
        is_variable = fields.get("type") in ("Parameter", "Local Var")
        if name_key and not is_variable and not location.startswith(("external", "stack[")):
            namespace = fields.get("namespace", "")
            group = "" if namespace == "Global" else namespace
            yield _record(fields[name_key], group, f"{file}, line {line}", fields)
