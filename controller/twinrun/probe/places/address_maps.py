"""Reads named addresses from the `.map` file that Visual C++'s linker writes."""

import re
from collections.abc import Iterator

from twinrun.probe.places.addresses import Address, AddressEntry
from twinrun.symbol_spelling import as_in_source

_HEADINGS = re.compile(r"^[ \t]*Address[ \t]+Publics by (Value|Name)", re.MULTILINE)
_SYMBOL = re.compile(
    r"\s*(?P<section>[0-9a-f]{4}):[0-9a-f]{8,16}\s+(?P<name>\S+)\s+(?P<address>[0-9a-f]{8}|[0-9a-f]{16})(\s|$)",
    re.I,
)
_DECORATED_C = re.compile(r"[_@]([^@]+)(@\d+)?")
"""A 32-bit compiler writes `_name`, or `_name@8` and `@name@8` with the size of the arguments."""


def is_linker_map(text: str) -> bool:
    return bool(_HEADINGS.search(text))


def map_entries(text: str, source: str) -> Iterator[AddressEntry]:
    """Yield each public or static symbol, as the linker spells it and as the source does."""
    if "Rva+Base" not in text:
        raise ValueError(
            "this map has no column Rva+Base, so its addresses count from sections that it does not place"
        )
    for number, line in enumerate(text.split("\n"), 1):
        found = _SYMBOL.match(line)
        # Section 0 has numbers that the linker defines, which are no places.
        if found and int(found["section"], 16):
            symbol, address = found["name"], Address(int(found["address"], 16), is_as_linked=True)
            decorated = _DECORATED_C.fullmatch(symbol) if len(found["address"]) == 8 else None
            for name in dict.fromkeys((symbol, decorated[1] if decorated else as_in_source(symbol))):
                yield AddressEntry(name, "", f"{source}, line {number}", address)
