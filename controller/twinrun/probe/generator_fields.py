"""What the hooks that record a generator and the ledger that reads them must agree on."""

WORDS = 624
"""In MT19937's state. A twist makes as many."""
FAR = 227
"""The word of the state that, with the first two, gives the seed away."""
AFTER = "_after"
"""Ends the name of a field that is read again at exit."""


def hook_name(generator: str, function: str) -> str:
    return f"{generator}.{function}"


def address_field(name: str) -> str:
    return f"address_of_{name}"


def behind_state(state: int, word_size: int) -> dict[str, int]:
    """The fields, of two words each, in which `index: find` looks, and their offsets."""
    end = state + WORDS * word_size
    return {"behind0": end, "behind8": end + 8}


def is_reading(field: str) -> bool:
    """Such a field tells the ledger where the generator stands, and a person little."""
    return field.removesuffix(AFTER) in ("state", "counter", "mark", "far")


def is_guess(field: str) -> bool:
    """Such a field may hold anything, addresses too."""
    return field.removesuffix(AFTER) in behind_state(0, 4)
