"""Turns one name and value of an address file, of any shape, into an entry."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from twinrun.probe.places.addresses import Address, AddressEntry

NAME_KEYS = ("name", "label", "symbol", "function", "function name", "symbol name")
_ADDRESS_KEYS = ("address", "addr", "va", "ea", "location", "entry", "entry point", "start", "start address")
_RELATIVE_KEYS = ("rva", "rvas")
# An offset may count from the module, the file or a structure.
_UNCLEAR_KEYS = ("offset", "offsets", "file offset")
PLACE_KEYS = (*_ADDRESS_KEYS, *_RELATIVE_KEYS, *_UNCLEAR_KEYS)
HEX = re.compile(
    r"(?:(?P<module>[^+]++)\+|ram:|\.\w+:)?(?P<prefix>0x)?(?P<digits>[0-9a-f]{1,16})(?P<suffix>h)?", re.I
)
# A size with zeros before it is hex, as disassemblers write it. A spreadsheet may put `.0` after a decimal one.
_SIZE = re.compile(r"0[xX]?(?P<hex>[0-9a-fA-F]{1,16})|(?P<decimal>[0-9]{1,20})(\.0+)?")
_DIGIT = re.compile(r"\d")
_PERHAPS_DECIMAL = re.compile(r"[1-9]\d{6,}")
"""In decimal, a program's addresses have seven digits or more."""


def make_entry(
    name: str,
    group: str,
    source: str,
    value: Any,
    key: str = "address",
    *,
    size: int | None = None,
    module: str | None = None,
) -> AddressEntry:
    """Make an entry from the value that a file gives under `key`. If that is no clear address, the entry says why."""

    def faulty(fault: str) -> AddressEntry:
        return AddressEntry(name, group, source, None, fault)

    scopes = _scopes(group, key)
    relative = not scopes.isdisjoint(_RELATIVE_KEYS)
    found = HEX.fullmatch(value.strip()) if isinstance(value, str) else None
    if not relative and not scopes.isdisjoint(_UNCLEAR_KEYS):
        return faulty("is given as an offset, which does not say where it counts from")
    if type(value) is int and 0 <= value < 1 << 64:
        return AddressEntry(name, group, source, Address(value, relative, module, size))
    if not found or not _DIGIT.search(found[0]) or not _has_sound_module(found):
        return faulty(f"is {json.dumps(value)[:60]}, which is not an address")
    # Ghidra's Location is always hex.
    if key != "location" and _PERHAPS_DECIMAL.fullmatch(found[0]):
        return faulty(in_doubt_of_base(found[0]))
    own_module = found["module"]
    address = Address(int(found["digits"], 16), relative or bool(own_module), module or own_module, size)
    return AddressEntry(name, group, source, address)


@lru_cache(1 << 10)
def _scopes(group: str, key: str) -> frozenset[str]:
    """Return all the keys that a value stands under. Any of them may say what it counts from."""
    return frozenset(map(plain_key, (*group.split("::"), key)))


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
    for key in keys:
        if key in fields and fields[key] not in (None, ""):
            return key
    return None


def entry_from_fields(name: str, group: str, source: str, fields: Mapping[str, Any]) -> AddressEntry:
    """Make an entry from a JSON object or a CSV row that describes one name."""
    name = name.strip()
    key = first_key(fields, PLACE_KEYS) or "address"
    relative = fields.get("relative") is True or str(fields.get("type")).lower() == "rva"
    module = fields.get("module")
    return make_entry(
        name,
        group,
        source,
        fields.get(key),
        "rva" if relative else key,
        size=_size(fields.get("function size", fields.get("size"))),
        module=module if module and isinstance(module, str) else None,
    )


def _size(written: object) -> int | None:
    digits = _SIZE.fullmatch(str(written))
    if not digits:
        return None
    return int(digits["hex"], 16) if digits["hex"] else int(digits["decimal"])


def is_address(text: object) -> bool:
    """Return whether text can hardly be anything but an address. A name such as `facade` is also hexadecimal."""
    found = HEX.fullmatch(text) if isinstance(text, str) else None
    return bool(found and (found["prefix"] or (len(found["digits"]) >= 6 and not found["digits"].isalpha())))
