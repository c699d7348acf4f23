"""Finds where two walked values differ: named fields by their values, and everything else byte by byte."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from twinrun.captures.equality import same
from twinrun.captures.notes import Notes
from twinrun.captures.values import BEYOND, NOT_FOLLOWED, ByteRole, Gap, Pointer, Record, bare, jsonable
from twinrun.formats.base import Difference, shorten
from twinrun.wording import count

UNUSED, LOCAL = "unused slot", "heap pointer"
"""Two reasons for leaving a value out. The others are the gaps that a walk's settings ask for."""
DERIVED_KEYS = ("wire", "unnamed")
"""These keys of an element only repeat what its fields and its bytes hold."""
_ABSENT = object()


class WalkPath(NamedTuple):
    """Where a value lies in a capture's walks."""

    path: str
    pattern: str
    """The path with `*` for every index, which all elements of one kind share."""

    def field(self, name: str) -> "WalkPath":
        return WalkPath(f"{self.path}/{name}", f"{self.pattern}/{name}")

    def element(self, label: object) -> "WalkPath":
        return WalkPath(f"{self.path}[{label}]", f"{self.pattern}[*]")


class LooseBytes(NamedTuple):
    """The bytes of two elements that no field's value speaks for. Only these can be masked."""

    place: WalkPath
    a: Record
    b: Record
    roles: bytes
    """Each byte's `ByteRole`. It is `FIELD` for those that are not loose."""
    differing: frozenset[int]
    """The offsets of the loose bytes that differ."""

    def mask_key(self, role: int) -> str:
        """Return the place under which a mask lists these bytes, for those that have this role.

        Padding and noise are the same in all elements of a kind. Bytes with no name may be garbage in one element and
        data in the next, or data only while a flag is set, so their place is the exact one, with the flags that are set.
        """
        if role != ByteRole.UNNAMED:
            return self.place.pattern
        flags = [name for name, value in self.a.items() if bare(value) is True]
        return f"{self.place.path} with {', '.join(flags)}" if flags else self.place.path


@dataclass(frozen=True)
class Unproven:
    """Two values that look alike, of which at least part is missing by mishap."""

    path: str
    reason: str


WalkFinding = Difference | LooseBytes | Unproven


class Comparer:
    """Compares the walked values of two captures, whose notes say where their modules lay."""

    def __init__(self, a: Notes, b: Notes) -> None:
        self._notes = a, b
        self.pointer_size = a.pointer_size
        self.left_out: Counter[str] = Counter()
        """How many values were not compared, by the reason."""

    def values(self, a: Any, b: Any, place: WalkPath) -> Iterator[WalkFinding]:
        """Yield the differences within two values, what keeps them from being proven equal, and their loose bytes."""
        a, b = bare(a), bare(b)
        if isinstance(a, Gap) and isinstance(b, Gap) and a.reason == b.reason:
            if a.reason in (BEYOND, NOT_FOLLOWED):
                self.left_out[a.reason] += 1
            else:
                yield Unproven(place.path, a.reason)
            yield from self.values(a.part, b.part, place)
        elif isinstance(a, Record) and isinstance(b, Record) and a.unused == b.unused:
            yield from self._records(a, b, place)
        elif isinstance(a, list) and isinstance(b, list):
            labels = element_labels(a if len(a) >= len(b) else b)
            for label, ours, theirs in zip_longest(labels, a, b, fillvalue=_ABSENT):
                if not same(ours, theirs):
                    yield from self.values(ours, theirs, place.element(label))
        elif isinstance(a, Pointer) and isinstance(b, Pointer) and a.is_local and b.is_local:
            self.left_out[LOCAL] += 1
        elif not same(a, b):
            yield Difference(place.path, *shorten(_shown(a), _shown(b)))

    def _records(self, a: Record, b: Record, place: WalkPath) -> Iterator[WalkFinding]:
        if a.unused:
            self.left_out[UNUSED] += 1
            return
        for name in {**a, **b}:
            ours, theirs = a.get(name, _ABSENT), b.get(name, _ABSENT)
            if same(ours, theirs) or name in DERIVED_KEYS:
                continue
            # A field that is declared noise is compared among the loose bytes, where a mask can cover it.
            if name not in a.noise or name not in b.noise or isinstance(bare(ours), Gap):
                yield from self.values(ours, theirs, place.field(name))
        if len(a.data) != len(b.data):
            yield Difference(place.path, count(len(a.data), "byte"), count(len(b.data), "byte"))
        roles, loose = _common_roles(bytes(a.roles), bytes(b.roles))
        if loose:
            yield LooseBytes(place, a, b, roles, self._differing(a, b, loose))

    def _differing(self, a: Record, b: Record, offsets: frozenset[int]) -> frozenset[int]:
        """Return those of these offsets whose bytes differ. Two pointers to one place in a module do not differ."""
        ours, theirs = a.data, b.data
        differing = {at for at in offsets if ours[at] != theirs[at]}
        for word in self.words_holding(differing):
            if offsets.issuperset(word):
                left, right = self.pointers(a, b, word)
                if left and left == right:
                    differing.difference_update(word)
        return frozenset(differing)

    def words_holding(self, offsets: set[int]) -> list[range]:
        """Return, in order, the aligned words of a pointer's size in which these offsets lie."""
        size = self.pointer_size
        return [range(start, start + size) for start in sorted({at - at % size for at in offsets})]

    def pointers(self, a: Record, b: Record, word: range) -> list[str | None]:
        """Return each side's word as `module+0xRVA`, or None where it points into no module."""
        names = []
        for record, notes in zip((a, b), self._notes, strict=True):
            address = int.from_bytes(record.data[word.start : word.stop], "little")
            names.append(notes.name(address) if notes.module_at(address) else None)
        return names


@lru_cache(1 << 10)
def _common_roles(ours: bytes, theirs: bytes) -> tuple[bytes, frozenset[int]]:
    """Return the roles that two elements' bytes have in common, and the offsets of those that are no field in either."""
    roles = bytes(
        ByteRole.FIELD if ByteRole.FIELD in pair else min(pair) for pair in zip(ours, theirs, strict=False)
    )
    return roles, frozenset(at for at, role in enumerate(roles) if role != ByteRole.FIELD)


def element_labels(elements: list[Any]) -> list[object]:
    """Return what names each element in a path: its key where that tells it from the others, or else its index."""
    keys = [_key_label(element) for element in elements]
    uses = Counter(keys)
    return [key if key and uses[key] == 1 else index for index, key in enumerate(keys)]


def _key_label(element: Any) -> str | None:
    if isinstance(element, Record) and element.key:
        return f"{element.key}={bare(element[element.key])}"
    return None


def _shown(value: Any) -> str | None:
    if value is _ABSENT or value is None:
        return None
    if isinstance(value, Record) and value.unused:
        return f"({UNUSED})"
    if isinstance(value, Gap | Pointer):
        return str(value)
    return json.dumps(jsonable(value), ensure_ascii=False)
