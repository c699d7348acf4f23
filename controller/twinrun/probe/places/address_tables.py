"""Reads named addresses from tables: CSV with any usual separator, and plain lists, with or without headings."""

import re
from collections.abc import Iterator

from twinrun.probe.places.address_columns import IDA_HEADINGS, Record, records_of
from twinrun.probe.places.address_entries import (
    NAME_KEYS,
    PLACE_KEYS,
    entry_from_fields,
    first_key,
    in_doubt_of_base,
)
from twinrun.probe.places.address_rows import split_table
from twinrun.probe.places.addresses import AddressEntry
from twinrun.symbol_spelling import as_in_source, without_parameters

_PLAINLY_HEX = re.compile(r"0[0-9a-f]+|\d+[a-f][0-9a-f]*", re.I)
_DIGITS = re.compile(r"[1-9][0-9]*")
_NEAR_THE_USUAL_BASE = re.compile(r"[4-9][0-9]{5}")
"""Programs that are not moved begin at 0x400000, and people often leave out the zeros before that."""
_TOO_MANY_WITHOUT_A_LETTER = 10
"""Among so many different hexadecimal addresses, one would have a letter."""


def table_entries(text: str, source: str) -> Iterator[AddressEntry]:
    table = split_table(text)
    for number, fields, doubt in _with_their_base(records_of(table), table.separator):
        name_key = first_key(fields, NAME_KEYS)
        if not name_key or _is_outside_the_image(fields):
            continue
        namespace = fields.get("namespace", "")
        group = "" if namespace == "Global" else namespace
        line = f"{source}, line {number}"
        if doubt:
            for name in _spellings(fields[name_key], fields):
                yield AddressEntry(name, group, line, None, doubt)
        else:
            entry = entry_from_fields(fields[name_key], group, line, fields)
            for name in _spellings(fields[name_key], fields):
                yield AddressEntry(name.strip(), group, line, entry.address, entry.fault)


def _is_outside_the_image(fields: dict[str, str]) -> bool:
    """Return whether a row is one of Ghidra's imports or local variables, which share names with functions."""
    location = fields.get("location", "").lower()
    return fields.get("type") in ("Parameter", "Local Var") or location.startswith(("external", "stack["))


def _spellings(name: str, fields: dict[str, str]) -> list[str]:
    """Return the names by which a row is known. reccmp gives the linker's name for a function beside its own."""
    names = [fields.get("symbol"), name]
    # Ghidra has a row of its own for the source's spelling, and a piece such as `.cold` is not its function.
    if "location" not in fields and "." not in name.partition("(")[0]:
        names.append(without_parameters(name) if "(" in name else as_in_source(name))
    return list(dict.fromkeys(filter(None, names)))


def _with_their_base(records: list[Record], separator: str) -> Iterator[Record]:
    """Put `0x` before addresses that have only digits where the table shows them to be hex, and doubt the rest."""
    keys = [first_key(record.fields, PLACE_KEYS) for record in records]
    values = {record.fields[key] for record, key in zip(records, keys, strict=True) if key}
    hex_widths = {len(value) for value in values if _PLAINLY_HEX.fullmatch(value)}
    are_few = sum(map(str.isdecimal, values)) < _TOO_MANY_WITHOUT_A_LETTER
    ida_headings = set(IDA_HEADINGS)
    for record, key in zip(records, keys, strict=True):
        fields = record.fields
        is_ida = fields.keys() >= ida_headings
        if is_ida:
            fields["size"] = f"0x{fields['length']}"
        if key and _DIGITS.fullmatch(digits := fields[key]):
            is_reccmp = separator == "|" and key == "address"
            # A spreadsheet drops the zeros before a number, so a short one is as good as its longer neighbours.
            is_like_the_rest = len(digits) in hex_widths or (len(digits) < 7 and bool(hex_widths))
            is_usual = key != "rva" and are_few and _NEAR_THE_USUAL_BASE.fullmatch(digits)
            if key == "location" or is_ida or is_reccmp or is_like_the_rest or is_usual:
                fields[key] = f"0x{digits}"
            elif not record.doubt:
                record = record._replace(doubt=in_doubt_of_base(digits))
        yield record
