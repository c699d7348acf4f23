"""Turns one name and value of an address file, of any shape, into an entry."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from twinrun.probe.places.addresses import Address, AddressEntry

NAME_KEYS = ("name", "label", "symbol", "function", "function name", "symbol name")
_ADDRESS_KEYS = ("address", "addr", "va", "ea", "location", "entry", "entry point", "start", "start address")
_RELATIVE_KEYS = ("rva", "rvas")
# An offset may count from the module, the file or a structure.
_UNCLEAR_KEYS = ("offset", "offsets", "file offset")
PLACE_KEYS = (*_ADDRESS_KEYS, *_RELATIVE_KEYS, *_UNCLEAR_KEYS)
HEX = re.compile(
    r"(?:(?P<module>[^+]+)\+|ram:|\.\w+:)?(?P<prefix>0x)?(?P<digits>[0-9a-f]{1,16})(?P<suffix>h)?", re.I
)
# A size with zeros before it is hex, as disassemblers write it. A spreadsheet may put `.0` after a decimal one.
_SIZE = re.compile(r"0[xX]?(?P<hex>[0-9a-fA-F]{1,16})|(?P<decimal>[0-9]{1,20})(\.0+)?")


def make_entry(name: str, group: str, source: str, value: Any, key: str = "address") -> AddressEntry:
    """Make an entry from the value that a file gives under `key`. If that is no clear address, the entry says why."""

    def faulty(fault: str) -> AddressEntry:
        return AddressEntry(name, group, source, None, fault)

    scopes = [plain_key(scope) for scope in (*group.split("::"), key)]
    relative = any(scope in _RELATIVE_KEYS for scope in scopes)
    found = HEX.fullmatch(value.strip()) if isinstance(value, str) else None
    if not relative and any(scope in _UNCLEAR_KEYS for scope in scopes):
        return faulty("is given as an offset, which does not say where it counts from")
    if type(value) is int and 0 <= value < 1 << 64:
        return AddressEntry(name, group, source, Address(value, relative))
    if not found or not re.search(r"\d", found[0]) or not _has_sound_module(found):
        return faulty(f"is {json.dumps(value)[:60]}, which is not an address")
    # In decimal, a program's addresses have seven digits or more. Ghidra's Location is always hex.
    if re.fullmatch(r"[1-9]\d{6,}", found[0]) and key != "location":
        return faulty(in_doubt_of_base(found[0]))
    address = Address(int(found["digits"], 16), relative or bool(found["module"]), found["module"])
    return AddressEntry(name, group, source, address)


def _has_sound_module(found: re.Match[str]) -> bool:
    """Return whether what stands before a plus, if anything, can be a module. A number or a section cannot."""
    module = found["module"]
    return not module or (bool(found["prefix"]) and not module.lower().startswith((".", "0x")))


def in_doubt_of_base(digits: str) -> str:
    return f"is {digits}, which could be decimal or hex"


def plain_key(key: str) -> str:
    """Return a key or a heading in the form in which this module's lists have it."""
    return key.strip().lower().replace("_", " ")


def first_key(fields: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    """Return the first of these keys that has a value."""
    return next((key for key in keys if fields.get(key) not in (None, "")), None)


def entry_from_fields(name: str, group: str, source: str, fields: Mapping[str, Any]) -> AddressEntry:
    """Make an entry from a JSON object or a CSV row that describes one name."""
    name = name.strip()
    key = first_key(fields, PLACE_KEYS) or "address"
    relative = fields.get("relative") is True or str(fields.get("type")).lower() == "rva"
    entry = make_entry(name, group, source, fields.get(key), "rva" if relative else key)
    size = str(fields.get("function size", fields.get("size")))
    if entry.address and (digits := _SIZE.fullmatch(size)):
        number = int(digits["hex"], 16) if digits["hex"] else int(digits["decimal"])
        entry = replace(entry, address=replace(entry.address, size=number))
    if entry.address and isinstance(module := fields.get("module"), str) and module:
        entry = replace(entry, address=replace(entry.address, module=module))
    return entry


def is_address(text: object) -> bool:
    """Return whether text can hardly be anything but an address. A name such as `facade` is also hexadecimal."""
    found = HEX.fullmatch(text) if isinstance(text, str) else None
    return bool(found and (found["prefix"] or (len(found["digits"]) >= 6 and not found["digits"].isalpha())))
