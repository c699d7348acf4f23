"""Wildcards in the names of places, such as `Dice::*`."""

import re

from twinrun.probe.places.addresses import AddressEntry, Addresses

_TOKEN = re.compile(r"\boperator\b\s*(?:\(\)|->\*?|<=>|<<?=?|>>?=?|\*=?)|\s+|.")


def pieces(name: str) -> list[str]:
    """Split a name at its wildcards. A `*` that makes a pointer type or names an operator is none."""
    found = [""]
    brackets: list[str] = []
    for token in _TOKEN.findall(name):
        before = found[-1].rstrip()
        if token in ("(", "<"):
            brackets.append(token)
        elif token in (")", ">") and brackets:
            brackets.pop()
        elif token.isspace() and not brackets and len(found) > 1 and not found[-1]:
            # The star belonged to the type of the result, as in `char* name()`.
            found[-2:] = [found[-2] + "*"]
        if token == "*" and (not brackets or ("(" not in brackets and before.endswith(("<", ",")))):
            found.append("")
        else:
            found[-1] += token
    return found


def matches(wanted: list[str], name: str) -> bool:
    return re.fullmatch(".*".join(map(re.escape, wanted)), name) is not None


def matching_entries(wanted: list[str], addresses: Addresses) -> dict[AddressEntry, str]:
    """Return the entries of address files that match with or without their groups, and their whole names."""
    found = {}
    for entry in addresses.entries:
        names = entry.names()
        if any(matches(wanted, name) for name in names):
            found[entry] = names[0]
    return found
