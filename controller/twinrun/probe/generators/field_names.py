"""The names on which the hooks that record a generator and the ledger that reads them must agree."""

from twinrun.algorithms.protocol import PART_NAMES

AFTER = "_after"
"""This ends the name of a field that is read again when the call returns."""
READINGS = ("counter", *PART_NAMES)
"""The fields that make up one reading of an object. algorithms/protocol.py explains them."""
BEHIND_STATE = {"behind0": 0, "behind8": 8}
"""The fields in which `index: find` looks for a counter, with their offsets from the end of the state."""


def hook_name(generator: str, function: str) -> str:
    """Return the name of the hook on one of a generator's functions."""
    return f"{generator}.{function}"


def address_field(name: str) -> str:
    """Return the name of the field that holds the address of one of the generator's `objects`."""
    return f"address_of_{name}"


def is_reading(field: str) -> bool:
    """Return whether a field only tells the ledger where the generator stands, and so means little to a person."""
    return field.removesuffix(AFTER) in ("state", *READINGS)


def is_guess(field: str) -> bool:
    """Return whether a field was read in search of a counter. It may then hold anything, even an address."""
    return field.removesuffix(AFTER) in BEHIND_STATE
