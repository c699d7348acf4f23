"""Keeps the players' passwords out of sight, even in a damaged save."""

import re

from twinrun.sots.saves.format import PASSWORD
from twinrun.sots.saves.values import decode

_NAME = PASSWORD.encode()
_NAME_AND_LENGTH = re.compile(_NAME + rb"(?=([^\0])\0\0\0)")


class Passwords:
    """The passwords in some saves, found without the parser, so that no misreading can expose one."""

    def __init__(self, *saves: bytes) -> None:
        self._stored: set[bytes] = set()
        """Each password as a save holds it, after its 32-bit length."""
        for data in saves:
            for found in _NAME_AND_LENGTH.finditer(data):
                length = ord(found[1])
                self._stored.add(data[found.end() : found.end() + 4 + length])

    def within(self, name: bytes, value: bytes) -> bool:
        """Return whether an item is a password, has swallowed one, or is one whose name was damaged."""
        swallowed = _NAME in value and not isinstance(decode(value), str)
        return _NAME in name or swallowed or any(stored in value for stored in self._stored)

    def passes_for(self, name: bytes) -> bool:
        """Return whether a name may be a password whose own name is gone or misread. The two are stored alike."""
        return any(stored[4:] == name for stored in self._stored)
