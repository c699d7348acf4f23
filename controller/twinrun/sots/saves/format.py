"""What marks a file as a save, and the `Format` that is published for saves.

Every comparison of files loads this module, so the reader, which needs NumPy, is imported only for a save.
"""

from collections.abc import Iterator, Sequence

from twinrun.formats.base import Blanked, Difference, Format, UnequalLeaf, Value

BEGIN = (0xBEEFBEEF).to_bytes(4, "little")
END = (0x41104110).to_bytes(4, "little")
"""These two markers enclose the body of a frame."""
MAX_NAME = 64
PASSWORD = "Pwd"
"""The name of the leaf that holds a player's password."""


def recognises(data: bytes) -> bool:
    """Return whether the data begins with an item's name and holds a frame."""
    size = int.from_bytes(data[:4], "little")
    return 0 < size <= MAX_NAME and all(32 <= byte < 127 for byte in data[4 : 4 + size]) and BEGIN in data


def _compare(a: bytes, b: bytes) -> Iterator[Difference | str]:
    from twinrun.sots.saves import leaves

    return leaves.compare(a, b)


def _unequal_leaves(a: bytes, b: bytes) -> Iterator[UnequalLeaf]:
    from twinrun.sots.saves import leaves

    return leaves.unequal_leaves(a, b)


def _read(data: bytes, path: str) -> dict[str, Value]:
    from twinrun.sots.saves import leaves

    return leaves.read(data, path)


def _without_leaves(data: bytes, paths: Sequence[str]) -> Blanked:
    from twinrun.sots.saves import leaves

    return leaves.without_leaves(data, paths)


FORMAT = Format(
    "save",
    recognises,
    _compare,
    _read,
    secrets=(PASSWORD,),
    untyped=True,
    unequal_leaves=_unequal_leaves,
    without_leaves=_without_leaves,
)
