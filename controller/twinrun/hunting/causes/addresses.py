"""Names addresses as a cause: by holding them still where the system can, and otherwise by finding them in outputs."""

import re
from collections.abc import Sequence

from twinrun.captures.address_space import AddressSpace
from twinrun.compare.files import Difference
from twinrun.hunting.finding import Cause

_HEXADECIMAL = re.compile(r"\b(?:0x)?([0-9a-f]{6,16})\b", re.IGNORECASE)


def held_addresses(differences: Sequence[Difference]) -> Cause:
    """Return the cause for differences that went away once addresses were held still."""
    seen = "Addresses: runs differ while those are random, and agree once they are held still."
    return Cause.at(differences, "addresses", seen, "Keep `fixed_addresses: true` in the probe.")


def printed_addresses(differences: Sequence[Difference], a: AddressSpace, b: AddressSpace) -> list[Cause]:
    """Return a cause if two runs print one place of a module, which each of them had loaded elsewhere."""
    found = {}
    for difference in differences:
        ours, theirs = _pointers(difference.a, a), _pointers(difference.b, b)
        for name in ours.keys() & theirs.keys():
            if ours[name] != theirs[name]:
                found[difference] = name
    if not found:
        return []
    seen = f"The outputs hold the address of {min(found.values())}, whose module each run loaded elsewhere."
    return [Cause.at(list(found), "addresses", seen, "Name those places under `leave_out`.")]


def _pointers(text: str | None, space: AddressSpace) -> dict[str, int]:
    """Return the numbers in a text that point into a module, by their names."""
    numbers = (int(digits, 16) for digits in _HEXADECIMAL.findall(text or ""))
    return {space.name(number): number for number in numbers if space.module_at(number)}
