"""Reads named addresses from JSON: the shapes that people write, and x64dbg's database."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from twinrun.probe.places.address_entries import (
    HEX,
    NAME_KEYS,
    PLACE_KEYS,
    entry_from_fields,
    first_key,
    is_address,
    make_entry,
    plain_key,
)
from twinrun.probe.places.addresses import AddressEntry

_COMMENT = re.compile(r"//|#|\$|_*(comment|note|description|doc|meta|metadata)s?[_\d]*$", re.IGNORECASE)


def parse_json(text: str) -> Any:
    """Parse JSON. Objects stay tuples of pairs, since a dict would silently keep the last of a repeated key."""
    return json.loads(text, object_pairs_hook=tuple)


def json_entries(document: Any, source: str) -> list[AddressEntry]:
    entries = list(_walk(document, "", "", source))
    if document and not entries and not isinstance(document, tuple):
        raise ValueError("it holds no name with an address")
    return entries


def is_x64dbg(document: Any) -> bool:
    if isinstance(document, tuple) and dict(document).get("hashAlgorithm") == "murmurhash":
        return True
    return any({"module", "address", "text"} <= label.keys() for label in _x64dbg_list(document, "labels"))


def x64dbg_entries(document: Any, source: str) -> Iterator[AddressEntry]:
    """Yield x64dbg's labels, with the sizes of its functions. An address counts from its module, if it has one."""
    ends = {
        (str(function.get("module")), _hex(function.get("start"))): _hex(function.get("end"))
        for function in _x64dbg_list(document, "functions")
    }
    for label in _x64dbg_list(document, "labels"):
        module = label.get("module")
        fields = {"rva" if module else "address": label.get("address"), "module": module}
        start = _hex(label.get("address"))
        end = ends.get((str(module), start))
        if start is not None and end is not None and end >= start:
            fields["size"] = end - start + 1  # The end is the last instruction, and not what follows it.
        if label.get("text"):
            yield entry_from_fields(str(label["text"]), "", source, fields)


def _x64dbg_list(document: Any, key: str) -> list[dict[str, Any]]:
    items = dict(document).get(key) if isinstance(document, tuple) else None
    return [dict(item) for item in items if isinstance(item, tuple)] if isinstance(items, list) else []


def _hex(value: object) -> int | None:
    found = HEX.fullmatch(value) if isinstance(value, str) else None
    return int(found["digits"], 16) if found else None


def _walk(node: Any, key: str, group: str, source: str) -> Iterator[AddressEntry]:
    """Yield the entries in a part of a JSON file. `key` is the key that it stands under, or "" in a list."""
    if isinstance(node, list):
        yield from _walk_list(node, key, group, source)
    elif isinstance(node, tuple):
        yield from _walk_object(node, key, group, source)
    elif is_address(key) and isinstance(node, str) and not is_address(node):  # "0x401000": "name"
        yield make_entry(node.strip(), group, source, key)
    elif key:  # "name": "0x401000"
        yield make_entry(key.strip(), group, source, node)


def _subgroup(group: str, key: str) -> str:
    return "::".join(part for part in (group, key) if part)


def _walk_list(items: list[Any], key: str, group: str, source: str) -> Iterator[AddressEntry]:
    is_pair = len(items) == 2 and isinstance(items[0], str) and isinstance(items[1], str | int)
    if is_pair and not key:  # ["name", "0x401000"]
        yield from _walk(items[1], items[0], group, source)
    elif key and items and all(isinstance(item, str | int) for item in items):
        yield make_entry(key, group, source, items)  # Its fault is reported if the name is ever used.
    else:
        for item in items:
            yield from _walk(item, "", _subgroup(group, key), source)


def _walk_object(
    pairs: tuple[tuple[str, Any], ...], key: str, group: str, source: str
) -> Iterator[AddressEntry]:
    """Yield the entries of an object, which either describes one name or is a group of several."""
    scalars = [(plain_key(name), value) for name, value in pairs if not isinstance(value, tuple | list)]
    fields = dict(scalars)
    name_key = first_key(fields, NAME_KEYS)
    own_name = str(fields[name_key]) if name_key else ""
    if own_name and is_address(key):  # "0x401000": {"name": ...}
        yield entry_from_fields(own_name, group, source, {"address": key} | fields)
    elif (key or own_name) and _describes_one_name(fields):
        # An address that is given twice makes an entry for each value, so that the conflict is found.
        variants = [fields]
        for label, value in scalars:
            if label in PLACE_KEYS and value != fields[label]:
                variants.append(fields | {label: value})
        names = dict.fromkeys(name for name in (key, own_name) if name)
        for variant in variants:
            for name in names:
                yield entry_from_fields(name, group, source, variant)
    else:
        for name, value in pairs:
            if not _COMMENT.match(name):
                yield from _walk(value, name, _subgroup(group, key), source)


def _describes_one_name(fields: Mapping[str, Any]) -> bool:
    """Return whether an object gives one name's address, and is not a group with a function called `entry` or `start`."""
    keys = set(fields).intersection(PLACE_KEYS)
    if not keys:
        return False
    others = [value for key, value in fields.items() if key not in (*keys, "end", "size")]
    return not (keys <= {"entry", "start"} and any(map(is_address, others)))
