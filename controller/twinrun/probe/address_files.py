"""Named addresses from the user's own files: JSON in the shapes that people write, or Ghidra's CSV."""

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
from twinrun.probe.addresses import Address, Addresses, Entry, refuse_conflict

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
    """Reads files, and folders of *.json. JSON files that contradict each other are refused at once."""
    written: list[Entry] = []
    exported: list[Entry] = []
    for file in (
        file for path in paths for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])
    ):
        try:
            if file.stat().st_size > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
            if file.suffix.lower() in (".csv", ".tsv"):
                exported += _read_csv(file)
            else:
                written += _read_json(file)
        except OSError as error:
            raise UsageError(f"Cannot read {file}: {error.strerror}.", "Name an address file.") from None
        except (ValueError, csv.Error, RecursionError) as error:
            raise UsageError(
                f"{file} is not an address file: {error}.",
                "Give JSON, or Ghidra's export as *.csv, in UTF-8.",
            ) from None
    by_name = defaultdict(list)
    for entry in written:
        if entry.address:
            by_name[entry.name].append(entry)
    for name, entries in by_name.items():
        # Two classes may each have a method of one name.
        for group in dict.fromkeys(entry.group for entry in entries):
            refuse_conflict(name, [entry for entry in entries if entry.group in (group, "")])
    return Addresses(written + exported)


def _entry(name: str, group: str, source: str, value: Any, key: str = "address") -> Entry:
    def faulty(fault: str) -> Entry:
        return Entry(name, group, source, None, fault)

    scopes = [_plain(scope) for scope in (*group.split("::"), key)]
    relative = any(scope in _RELATIVE_KEYS for scope in scopes)
    found = _HEX.fullmatch(value.strip()) if isinstance(value, str) else None
    if not relative and any(scope in _UNCLEAR_KEYS for scope in scopes):
        return faulty("is given as an offset, which does not say where it counts from")
    if type(value) is int and 0 <= value < 1 << 64:
        return Entry(name, group, source, Address(value, relative))
    if not found or not re.search(r"\d", found[0]) or (found["module"] and not found["prefix"]):
        return faulty(f"is {json.dumps(value)[:60]}, which is not an address")
    # In decimal, a program's addresses have seven digits or more. Ghidra's Location is always hex.
    if re.fullmatch(r"[1-9]\d{6,}", found[0]) and key != "location":
        return faulty(f"is {found[0]}, which could be decimal or hex")
    address = Address(int(found["digits"], 16), relative or bool(found["module"]), found["module"])
    return Entry(name, group, source, address)


def _plain(key: str) -> str:
    return key.strip().lower().replace("_", " ")


def _first(fields: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if fields.get(key) not in (None, "")), None)


def _record(name: str, group: str, source: str, fields: Mapping[str, Any]) -> Entry:
    """An object or a row that describes one name."""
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


def _read_json(file: Path) -> list[Entry]:
    # Objects stay tuples of pairs, since a dict would silently keep the last of a repeated key.
    document = json.loads(file.read_bytes(), object_pairs_hook=tuple)
    entries = list(_walk(document, "", "", str(file)))
    if document and not entries and not isinstance(document, tuple):
        raise ValueError("it holds no name with an address")
    return entries


def _is_address(text: object) -> bool:
    found = _HEX.fullmatch(text) if isinstance(text, str) else None
    return bool(found and (found["prefix"] or (len(found["digits"]) >= 6 and not found["digits"].isalpha())))


def _walk(node: Any, key: str, group: str, source: str) -> Iterator[Entry]:
    """The entries in `node`, which stands under `key`, or under none in a list."""
    inner = "::".join(filter(None, (group, key)))
    if isinstance(node, list):
        if len(node) == 2 and isinstance(node[0], str) and isinstance(node[1], str | int) and not key:
            yield from _walk(node[1], node[0], group, source)
        elif key and node and all(isinstance(item, str | int) for item in node):
            yield _entry(key, group, source, node)
        else:
            for item in node:
                yield from _walk(item, "", inner, source)
    elif isinstance(node, tuple):
        scalars = [(_plain(name), value) for name, value in node if not isinstance(value, tuple | list)]
        fields = dict(scalars)
        named = _first(fields, _NAME_KEYS)
        if named and _is_address(key):
            yield _record(str(fields[named]), group, source, {"address": key} | fields)
        elif _describes_one_name(fields, bool(key or named)):
            names = dict.fromkeys(filter(None, (key, named and str(fields[named]))))
            repeats = [pair for pair in scalars if pair[0] in _PLACE_KEYS and pair[1] != fields[pair[0]]]
            for variant in (fields, *(fields | dict([pair]) for pair in repeats)):
                yield from (_record(name, group, source, variant) for name in names)
        else:
            for name, value in node:
                if not _COMMENT.match(name):
                    yield from _walk(value, name, inner, source)
    elif _is_address(key) and isinstance(node, str) and not _is_address(node):
        yield _entry(node.strip(), group, source, key)
    elif key:
        yield _entry(key.strip(), group, source, node)


def _describes_one_name(fields: Mapping[str, Any], has_name: bool) -> bool:
    """Not so a group that holds functions called `entry` or `start` among others."""
    keys = set(fields).intersection(_PLACE_KEYS)
    others = any(_is_address(value) for key, value in fields.items() if key not in (*keys, "end", "size"))
    return has_name and bool(keys) and not (others and keys <= {"entry", "start"})


def _read_csv(file: Path) -> Iterator[Entry]:
    text = file.read_text("utf-8-sig")
    for delimiter in ",;\t":
        # Ghidra puts a backslash before a comma or a quote in a field.
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, escapechar="\\", skipinitialspace=True)
        headings = ([_plain(cell) for cell in row] for row in rows)
        if header := next(
            (row for row in headings if {*row} & {*_NAME_KEYS} and {*row} & {*_PLACE_KEYS}), None
        ):
            break
    else:
        raise ValueError("no row has the headings Name and Location")
    for row in rows:
        fields = dict(zip(header, map(str.strip, row), strict=False))
        named = _first(fields, _NAME_KEYS)
        location = fields.get("location", "").lower()
        # Imports and local variables share names with functions, but are not places in the image.
        variable = fields.get("type") in ("Parameter", "Local Var")
        if named and not variable and not location.startswith(("external", "stack[")):
            group = fields.get("namespace", "")
            yield _record(
                fields[named], "" if group == "Global" else group, f"{file}, line {rows.line_num}", fields
            )
