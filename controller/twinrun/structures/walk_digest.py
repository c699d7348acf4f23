"""Reduces a walk to a digest. Two walks with one digest have no difference under the mask."""

import hashlib
import struct
from typing import Any

from twinrun.captures.notes import Notes
from twinrun.captures.values import ByteRole, Gap, Garbled, Pointer, Record, bare
from twinrun.structures.compare_walks import masked_offsets
from twinrun.structures.elements import DERIVED_KEYS, Comparer, LooseBytes, Unproven, WalkPath
from twinrun.structures.masks import Mask


class WalkDigester:
    """Digests the walks of one run, and counts what it could not look at."""

    def __init__(self, notes: Notes, mask: Mask) -> None:
        self._comparer, self._mask = Comparer(notes, notes), mask
        self.masked_bytes = 0
        self.unproven: Unproven | None = None
        """The first value of which a part is missing by mishap."""

    def digest(self, value: Any, place: WalkPath) -> bytes:
        digest = hashlib.sha256(ascii(_compared_fields(value)).encode())
        # Comparing a walk with itself goes through its loose bytes, by the very places that a mask has for them.
        for found in self._comparer.values(value, value, place):
            if isinstance(found, LooseBytes):
                digest.update(ascii(self._compared_bytes(found)).encode())
            elif isinstance(found, Unproven):
                self.unproven = self.unproven or found
        return digest.digest()

    def _compared_bytes(self, loose: LooseBytes) -> list[object]:
        """Return the loose bytes that the mask does not cover, with each pointer into a module as its name."""
        masked, _ = masked_offsets(loose, self._mask)
        self.masked_bytes += len(masked)
        offsets = {at for at, role in enumerate(loose.roles) if role != ByteRole.FIELD}
        compared: list[object] = []
        for word in self._comparer.words_holding(offsets - masked):
            pointer = self._comparer.pointers(loose.a, loose.a, word)[0] if offsets.issuperset(word) else None
            own_bytes = [loose.a.data[at] for at in word if at in offsets and at not in masked]
            compared.append((word.start, pointer or own_bytes))
        return compared


def _compared_fields(value: Any) -> object:
    """Return all of a walked value that is compared as values, in a form whose text tells any two apart."""
    value = bare(value)
    if isinstance(value, Gap):
        return "gap", value.reason, _compared_fields(value.part)
    if isinstance(value, Record):
        if value.unused:
            return ("unused",)
        fields = {
            name: _compared_fields(member)
            for name, member in value.items()
            if name not in DERIVED_KEYS and (name not in value.noise or isinstance(bare(member), Gap))
        }
        return len(value.data), fields
    if isinstance(value, list):
        return list(map(_compared_fields, value))
    if isinstance(value, Pointer):
        return "pointer", None if value.is_local else str(value)
    if isinstance(value, Garbled):
        return "garbled", value.data
    if isinstance(value, float):
        return "float", struct.pack("<d", value)
    return value
